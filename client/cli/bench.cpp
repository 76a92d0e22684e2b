#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <list>

#include "client/cli/render.hpp"
#include "client/cli/topic_flags.hpp"
#include "coordination/base/random.hpp"
#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"

namespace tanist::cli {
namespace {

/// Each delivery is kept as a sample of 24 bytes.
constexpr std::uint64_t max_deliveries = 100'000'000;

/// A smaller one cannot be told from a stall between the readings of two clocks.
constexpr Duration smallest_clock_step = 100ms;

struct BenchFlags {
  std::uint64_t messages = 1'000'000;
  std::size_t size = 100;
  std::uint64_t rate = 0;
  std::uint64_t subscribers = 1;
  bool relay = false;
  ReadFrom read_from;
  std::string csv;
};

/// A payload begins with its number, as far as that fits.
void stamp(std::string& payload, std::uint64_t number) {
  std::memcpy(payload.data(), &number, std::min(payload.size(), sizeof number));
}

/// For a payload that has room for all of it.
std::uint64_t stamp_of(std::string_view payload) {
  std::uint64_t number = 0;
  std::memcpy(&number, payload.data(), sizeof number);
  return number;
}

struct Sample {
  std::uint64_t number;
  WallTime sent_at;
  Instant received_at;
};

/// A subscriber with a client of its own. It takes only the message that is due, so any loss,
/// repeat or reordering shows as too few received. On a relayed topic any later message is due,
/// provided that gaps have told of every offset before it.
class Receiver {
 public:
  Receiver(const CommonFlags& common, const std::string& topic, const BenchFlags& flags)
      : size_(flags.size),
        is_relayed_(flags.relay),
        head_(std::min(size_, sizeof(std::uint64_t)), '\0'),
        client_(common.zookeeper, {.timeout = common.timeout_or(ClientOptions{}.timeout),
                                   .key_file = common.key_file.value_or("")}),
        subscription_(client_.subscribe(topic,
                                        {.on_gap = [this](const Gap& gap) { on(gap); },
                                         .on_deleted = [](const std::string&) {},
                                         .read_from = flags.read_from},
                                        [this](const Message& m) { on(m); })) {}

  std::uint64_t received() const { return received_; }

  /// Every offset below it has come in order, or has been told as a gap of a relayed topic.
  std::uint64_t next_offset() const { return next_offset_; }

  const std::deque<Sample>& finish() {
    subscription_.close();
    return samples_;
  }

 private:
  void on(const Message& message) {
    in_order_ = in_order_ && message.payload().size() == size_ && message.offset() == next_offset_;
    if (!in_order_) return;
    const std::uint64_t due = samples_.empty() ? 0 : samples_.back().number + 1;
    const std::uint64_t number = is_relayed_ ? std::max(due, stamp_of(message.payload())) : due;
    stamp(head_, number);
    in_order_ = message.payload().starts_with(head_);
    if (!in_order_) return;
    samples_.push_back(
        {number, std::chrono::time_point_cast<Duration>(message.sent_at()), steady_now()});
    received_.store(samples_.size(), std::memory_order_relaxed);
    next_offset_.store(message.offset() + 1, std::memory_order_relaxed);
  }

  void on(const Gap& gap) {
    in_order_ = in_order_ && is_relayed_ && gap.from == next_offset_;
    if (in_order_) next_offset_ = gap.to;
  }

  std::size_t size_;
  bool is_relayed_;
  std::string head_;
  bool in_order_ = true;
  std::deque<Sample> samples_;
  std::atomic<std::uint64_t> received_ = 0;
  std::atomic<std::uint64_t> next_offset_ = 0;
  Client client_;
  Subscription subscription_;
};

class Bench {
 public:
  Bench(Invocation& invocation, const BenchFlags& flags) : invocation_(invocation), flags_(flags) {}

  Exit run() {
    if (flags_.messages * flags_.subscribers > max_deliveries) {
      return report(
          fail(Errc::invalid, "--messages times --subscribers is over {}", max_deliveries));
    }
    if (flags_.relay && flags_.size < sizeof(std::uint64_t))
      return report(fail(Errc::invalid, "--relay needs a --size of at least 8, for the number"));
    if (!flags_.csv.empty()) csv_.open(flags_.csv);
    if (!csv_) return csv_failure();

    invocation_.run_until_stopped();
    const std::string topic = fmt::format("bench/{:016x}", fresh_random());
    Publisher publisher = invocation_.client().publisher(
        topic, {.name = "bench", .timeout = timeout(), .relay = flags_.relay});
    for (std::uint64_t made = 0; made < flags_.subscribers; ++made) {
      receivers_.emplace_back(invocation_.flags(), topic, flags_);
    }
    invocation_.keep_client_on_stop();
    send(publisher);
    // Relayed messages that were dropped took no offset, and a failover may have skipped some.
    const bool asks_for_end = flags_.relay && !failed_ && !invocation_.stop().is_raised();
    end_offset_ = asks_for_end ? invocation_.client().subscribe(topic).live_offset() : sent_;
    await_deliveries();
    const Exit exit = conclude();
    if (exit != Exit::unreachable) invocation_.client().delete_topic(topic);
    return exit;
  }

 private:
  std::chrono::milliseconds timeout() const { return invocation_.flags().timeout_or(10s); }

  /// At a fixed rate, latency counts from when a message was due, so a stall is not hidden.
  Instant due_time(std::uint64_t number) const {
    return start_ + Duration(number * 1'000'000 / flags_.rate);
  }

  static bool is_failure(Status status) {
    return status != Status::committed && status != Status::sent && status != Status::dropped;
  }

  void send(Publisher& publisher) {
    std::string payload(flags_.size, 'x');
    clock_offset_ = {};
    start_ = steady_now();
    for (; sent_ < flags_.messages && !failed_ && !invocation_.stop().is_raised(); ++sent_) {
      if (flags_.rate > 0) std::this_thread::sleep_until(due_time(sent_));
      stamp(payload, sent_);
      publisher.publish_async(payload, [this](const Receipt& receipt) {
        if (is_failure(receipt.status) && !failed_.exchange(true)) failure_ = receipt;
      });
    }
    publisher.flush();
  }

  std::uint64_t fewest_received() const {
    return std::ranges::min_element(receivers_, {}, &Receiver::received)->received();
  }

  std::uint64_t lowest_offset() const {
    return std::ranges::min_element(receivers_, {}, &Receiver::next_offset)->next_offset();
  }

  void await_deliveries() {
    Instant deadline = steady_now() + timeout();
    for (std::uint64_t seen = 0; seen < end_offset_ && !failed_ && steady_now() < deadline;) {
      if (invocation_.stop().wait_until(steady_now() + 5ms)) return;
      if (std::exchange(seen, lowest_offset()) != seen) deadline = steady_now() + timeout();
    }
  }

  /// Writes the CSV on the way.
  std::vector<std::int64_t> collect_latencies() {
    std::vector<std::int64_t> latencies;
    if (csv_.is_open()) csv_ << "subscriber,offset,sent_us,received_us,latency_us\n";
    int subscriber = 0;
    for (Receiver& receiver : receivers_) {
      ++subscriber;
      for (const Sample& sample : receiver.finish()) {
        const Instant sent_at =
            flags_.rate > 0 ? due_time(sample.number) : clock_offset_.to_steady(sample.sent_at);
        latencies.push_back((sample.received_at - sent_at).count());
        end_ = std::max(end_, sample.received_at);
        if (csv_.is_open()) {
          csv_ << fmt::format("{},{},{},{},{}\n", subscriber, sample.number,
                              (sent_at - start_).count(), (sample.received_at - start_).count(),
                              latencies.back());
        }
      }
    }
    std::ranges::sort(latencies);
    return latencies;
  }

  void print_summary(const std::vector<std::int64_t>& latencies) {
    const auto percentile = [&](std::size_t percent) {
      return latencies.empty() ? 0 : latencies[(latencies.size() - 1) * percent / 100];
    };
    const std::uint64_t received = fewest_received();
    const double seconds = std::chrono::duration<double>(std::max(end_ - start_, 1us)).count();
    const auto rate = std::llround(static_cast<double>(received) / seconds);
    if (invocation_.flags().json) {
      return invocation_.print(render({{"sent", sent_},
                                       {"received", received},
                                       {"messages_per_second", rate},
                                       {"p50_us", percentile(50)},
                                       {"p99_us", percentile(99)},
                                       {"max_us", percentile(100)},
                                       {"size", flags_.size},
                                       {"subscribers", flags_.subscribers},
                                       {"seconds", seconds},
                                       {"missed", sent_ - received}}));
    }
    invocation_.print(
        fmt::format("sent        {} messages of {} bytes\n"
                    "received    {} by each of {} subscriber(s), in {:.2f} s{}\n"
                    "throughput  {} messages/s\n"
                    "latency     p50 {} us, p99 {} us, max {} us{}",
                    sent_, flags_.size, received, flags_.subscribers, seconds,
                    flags_.relay ? fmt::format("; the slowest missed {}", sent_ - received) : "",
                    rate, percentile(50), percentile(99), percentile(100),
                    flags_.rate > 0 ? "" : " (mostly queueing; use --rate to measure latency)"));
  }

  Exit conclude() {
    if (csv_.is_open() && !std::filesystem::exists(flags_.csv)) {  // It was removed meanwhile.
      csv_ = std::ofstream(flags_.csv);
    }
    print_summary(collect_latencies());
    if (const Duration step = std::chrono::abs(clock_offset_.step());
        flags_.rate == 0 && step >= smallest_clock_step) {
      notice(fmt::format("the clock was stepped by {} during the run, so the latencies are wrong",
                         format_duration(std::chrono::round<std::chrono::milliseconds>(step))));
    }
    if (!csv_.flush()) return csv_failure();
    if (invocation_.stop().is_raised()) return Exit::done;
    if (failed_) {
      return report(fail(failure_.status == Status::unknown ? Errc::unreachable : Errc::refused,
                         "a message ended as {}: {}", to_string(failure_.status), failure_.cause));
    }
    if (lowest_offset() >= end_offset_) return Exit::done;
    return report(fail(Errc::unreachable, "only {} of {} messages arrived in order",
                       fewest_received(), sent_));
  }

  Exit csv_failure() const {
    return report(fail(Errc::io, "cannot write {}: {}", quote(flags_.csv), system_message(errno)));
  }

  Invocation& invocation_;
  const BenchFlags& flags_;
  std::ofstream csv_;
  std::list<Receiver> receivers_;
  ClockOffset clock_offset_;
  Instant start_;
  Instant end_;
  std::uint64_t sent_ = 0;
  std::uint64_t end_offset_ = 0;
  std::atomic<bool> failed_ = false;
  Receipt failure_;  // Read only after the publisher is flushed.
};

}  // namespace

void add_bench(Command& program) {
  Command command = program.subcommand(
      "bench", "Measure throughput and latency from a publisher to subscribers, on a new topic",
      "tanist bench --messages 10000 --rate 1000 --csv latency.csv");
  const auto flags = std::make_shared<BenchFlags>();
  command.number("--messages", "How many to send (default 1000000)", flags->messages, 1,
                 max_deliveries);
  command.size("--size", "The size of each", flags->size, 0, payload_ceiling_bytes);
  command.number("--rate", "Messages a second; 0 is as fast as possible (default 0)", flags->rate,
                 0, max_deliveries);
  command.number("--subscribers", "How many, each with its own connection (default 1)",
                 flags->subscribers, 1, 50);
  command.toggle("--relay", "Use a relayed topic, and count the messages that are missed",
                 flags->relay);
  declare_read_from(command, flags->read_from);
  command.text("--csv", "FILE", "Write a row for each delivery", flags->csv);
  define(command, "How long to wait for the cluster, or for any one message (default 10s)",
         [flags](Invocation& invocation) { return Bench(invocation, *flags).run(); });
}

}  // namespace tanist::cli
