#include <sys/prctl.h>

#include <deque>
#include <thread>

#include "coordination/base/units.hpp"
#include "tests/bench/peers/tally.hpp"
#include "tests/bench/peers/waiting.hpp"

namespace tanist::bench {
namespace {

constexpr std::size_t max_flood_bytes = 1024_MiB;

/// Once nothing has come for so long, the rest is lost.
constexpr Duration max_silence = 10s;

constexpr Duration failover_pace = 1ms;

/// A started system whose subscribers have had a message on every topic.
class Trial {
 public:
  Trial(const BrokerFactory& start, const Load& load, std::uint64_t max_messages,
        Duration pace = {})
      : load_(load), pace_(pace), payload_(load.message_bytes), broker_(start(load)) {
    version_ = broker_->version();
    while (tallies_.size() < load.subscribers) {
      Tally& tally = tallies_.emplace_back(load, max_messages);
      broker_->subscribe([&tally](std::string_view payload) { tally.count(payload); });
    }
    for (std::size_t topic = 0; topic < load.topics; ++topic)
      broker_->publish(topic, payload_.numbered(Tally::greeting));
    broker_->flush();
    await("the first messages", [&] { return least(&Tally::greetings) >= load.topics; });
    ::sync();  // What starting up has written must not go to the disk during the run.
    ::prctl(PR_SET_TIMERSLACK, 1);  // Only now, so that the system does not inherit it.
    began_ = Clock::now();
  }

  Broker& broker() { return *broker_; }
  Clock::duration elapsed() const { return Clock::now() - began_; }
  std::uint64_t sent() const { return sent_; }
  std::uint64_t received() const { return least(&Tally::received); }
  Clock::time_point due(std::uint64_t number) const {
    return began_ + std::int64_t(number) * pace_;
  }

  void send() {
    broker_->publish(next_topic_, payload_.numbered(sent_++));
    if (++next_topic_ == load_.topics) next_topic_ = 0;
  }

  void send_when_due() {
    throw_if_interrupted();
    std::this_thread::sleep_until(due(sent_));
    send();
  }

  /// Returns how long it took until the last confirmation or delivery.
  Clock::duration drain() {
    broker_->flush();
    Clock::duration last_progress = elapsed();
    for (std::uint64_t seen = 0; seen < sent_ && elapsed() - last_progress < max_silence;) {
      throw_if_interrupted();
      if (std::exchange(seen, received()) != seen) last_progress = elapsed();
      std::this_thread::sleep_for(1ms);
    }
    return last_progress;
  }

  /// Ends the system.
  Outcome finish() {
    broker_.reset();
    return {version_, sent_, received(), most(&Tally::repeated), most(&Tally::reordered)};
  }

  /// Only after `finish`.
  const std::vector<Tally::Arrival>& arrivals() const { return tallies_.front().arrivals(); }

 private:
  using Count = std::uint64_t (Tally::*)() const;
  std::uint64_t least(Count count) const {
    return std::invoke(count, *std::ranges::min_element(tallies_, {}, count));
  }
  std::uint64_t most(Count count) const {
    return std::invoke(count, *std::ranges::max_element(tallies_, {}, count));
  }

  Load load_;
  Duration pace_;
  Payload payload_;
  std::deque<Tally> tallies_;  // They outlive the broker, whose threads write to them.
  std::unique_ptr<Broker> broker_;
  std::string version_;
  Clock::time_point began_;
  std::uint64_t sent_ = 0;
  std::size_t next_topic_ = 0;
};

}  // namespace

Outcome measure_throughput(const BrokerFactory& start, const Load& load, Duration sending) {
  const std::uint64_t max_messages = max_flood_bytes / load.message_bytes;
  const std::uint64_t between_looks = std::max<std::size_t>(1, 16_KiB / load.message_bytes);

  Trial trial(start, load, max_messages);
  const std::uint64_t max_lead = trial.broker().max_lead_bytes() / load.message_bytes;
  while (trial.elapsed() < sending && trial.sent() + between_looks <= max_messages) {
    throw_if_interrupted();
    if (trial.sent() - trial.received() >= max_lead) {
      std::this_thread::sleep_for(1ms);
      continue;
    }
    for (std::uint64_t done = 0; done < between_looks; ++done) trial.send();
  }
  const double taken = seconds(trial.drain());

  Outcome outcome = trial.finish();
  outcome.figures = {{"seconds", taken}, {"messages_per_s", double(outcome.received) / taken}};
  return outcome;
}

Outcome measure_latency(const BrokerFactory& start, Duration pace, Duration sending) {
  const auto messages = std::uint64_t(sending / pace);
  Trial trial(start, {.aim = Aim::latency}, messages, pace);
  while (trial.sent() < messages) trial.send_when_due();
  trial.drain();

  Outcome outcome = trial.finish();
  std::vector<Clock::duration> latencies;
  for (const auto& [number, at] : trial.arrivals()) latencies.push_back(at - trial.due(number));
  outcome.figures = percentiles(std::move(latencies));
  return outcome;
}

Outcome measure_failover(const BrokerFactory& start, int signal) {
  constexpr std::uint64_t on_each_side = 500;
  constexpr auto max_messages = std::uint64_t(patience / failover_pace);
  Trial trial(start, {.aim = Aim::failover}, max_messages, failover_pace);
  std::optional<deploy::Process> leader = trial.broker().leader();
  if (!leader) throw std::runtime_error("this system does not replace a leader");

  while (trial.sent() < on_each_side) trial.send_when_due();
  leader->signal(signal);
  while (trial.received() < 2 * on_each_side) {
    if (trial.sent() == max_messages) throw std::runtime_error("deliveries did not resume");
    trial.send_when_due();
  }
  trial.drain();
  if (leader->is_running() && !leader->is_paused())
    throw std::runtime_error("the leader was not hit");
  must(leader->kill());  // Or closing a connection might wait for it.

  Outcome outcome = trial.finish();
  const std::vector<Tally::Arrival>& arrivals = trial.arrivals();
  Clock::duration longest{};
  for (std::size_t next = 1; next < arrivals.size(); ++next)
    longest = std::max(longest, arrivals[next].at - arrivals[next - 1].at);
  outcome.figures = {{"gap_ms", seconds(longest) * 1e3}};
  return outcome;
}

}  // namespace tanist::bench
