#include "deploy/demo/demo.hpp"

#include <algorithm>
#include <csignal>

#include "deploy/demo/clients.hpp"

namespace tanist::deploy {
namespace {

const std::string topic = "prices";
constexpr Duration step_timeout = 15s;

/// Time for the audience to read, and for messages to flow. Nothing depends on it.
constexpr Duration beat = 600ms;

template <class... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
  write_all(STDOUT_FILENO, fmt::format(format, std::forward<Args>(args)...) + "\n");
}

std::string in_ms(Duration duration) {
  return fmt::format("{:.1f} ms", std::chrono::duration<double, std::milli>(duration).count());
}

std::string median_of(std::vector<Duration> samples) {
  std::ranges::sort(samples);
  const Duration median = (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
  return fmt::format("{} (median of {}; worst {})", in_ms(median), samples.size(),
                     in_ms(samples.back()));
}

class Demo {
 public:
  Demo(const fs::path& parent, int rounds, const StopSignal& stop)
      : rounds_(rounds),
        stop_(stop),
        sandbox_({}, {.cancelled = [&stop] { return stop.is_raised(); }}, parent) {}

  Result<> run() {
    for (const auto scene :
         {&Demo::start_cluster, &Demo::start_publishers, &Demo::kill_primary, &Demo::kill_leaders,
          &Demo::freeze_leaders, &Demo::join_late, &Demo::take_over_without_a_gap}) {
      TRY((this->*scene)());
      stop_.wait_until(steady_now() + beat);
    }
    return conclude();
  }

 private:
  Result<> await(const std::string& what, const std::function<bool()>& condition) const {
    const bool in_time = wait_until([&] { return stop_.is_raised() || condition(); }, step_timeout);
    if (stop_.is_raised()) return fail(Errc::closed, "interrupted");
    return in_time ? Result<>()
                   : fail(Errc::refused, "a promise was broken: waited in vain for {}", what);
  }

  /// From the start of `fault` until the subscriber has a message that was sent after it.
  Result<Duration> measure(const std::function<Result<>()>& fault) {
    const Instant began = steady_now();
    TRY(fault());
    const Instant struck = steady_now();
    std::optional<Delivery> first;
    TRY(await("the feed to go on",
              [&] { return (first = recorder_->first_after(struck, "standby")).has_value(); }));
    return first->received_at - began;
  }

  void show(const Delivery& delivery) const {
    say("       offset {:<6} from {:<8} price #{}", delivery.offset, delivery.publisher,
        delivery.number);
  }

  Result<> start_cluster() {
    say("1. Start Apache ZooKeeper and three brokers, each a process of its own.");
    TRY(cluster_.up());
    const Result<int> leader = cluster_.leader();
    TRY(leader);
    say("   They elect broker {} as their leader.", *leader);
    return {};
  }

  Result<> start_publishers() {
    say("\n2. Two publishers each send 1,000 prices a second to the topic '{}':", topic);
    say("   'primary' with strength 10, and 'standby' with strength 1.");
    recorder_.emplace(cluster_, topic);
    primary_.emplace(sandbox_, topic, "primary", 10);
    TRY(await("the primary's claim", [&] { return primary_->has_claimed(); }));
    standby_.emplace(sandbox_, topic, "standby", 1);
    TRY(await("the standby's answers", [&] { return standby_->results().size() >= 500; }));

    const std::vector<Delivery> seen = recorder_->deliveries();
    const auto from_standby = std::ranges::count(seen, "standby", &Delivery::publisher);
    say("   A subscriber has got {} from the primary, and {} from the standby.",
        std::ssize(seen) - from_standby, from_standby);
    if (from_standby == 0) return {};
    return fail(Errc::refused, "a promise was broken: the standby got through");
  }

  Result<> kill_primary() {
    say("\n3. Kill the primary with SIGKILL.");
    const Result<Duration> gap = measure([&] { return primary_->child().process().kill(); });
    TRY(gap);
    takeover_ = *gap;
    say("   After {} the standby owns the topic. The subscriber sees:", in_ms(takeover_));
    const std::vector<Delivery> seen = recorder_->deliveries();
    const auto handover = std::ranges::find(seen, "standby", &Delivery::publisher);
    if (handover != seen.begin()) show(*std::prev(handover));
    show(*handover);
    return {};
  }

  using Fault = Result<> (LocalCluster::*)(const Members&) const;

  Result<> depose_leaders(Fault fault, const char* verb, std::vector<Duration>& gaps) {
    for (int round = 0; round < rounds_; ++round) {
      const Result<int> old_leader = cluster_.leader();
      TRY(old_leader);
      const Members victim{broker(*old_leader)};
      const Result<Duration> gap = measure([&] { return (cluster_.*fault)(victim); });
      TRY(gap);
      const Result<int> new_leader = cluster_.leader();
      TRY(new_leader);
      gaps.push_back(*gap);
      say("   Broker {} is {}. After {} prices flow again, through broker {}.", *old_leader, verb,
          in_ms(*gap), *new_leader);

      TRY(cluster_.start(victim));
      TRY(cluster_.resume(victim));
      TRY(cluster_.await_ready());
      stop_.wait_until(steady_now() + beat);
    }
    return {};
  }

  Result<> kill_leaders() {
    say("\n4. Kill the leading broker with SIGKILL, then start it again. The clients do nothing.");
    return depose_leaders(&LocalCluster::kill, "killed", after_kill_);
  }

  Result<> freeze_leaders() {
    say("\n5. Freeze the leading broker with SIGSTOP, then thaw it. Only its silence gives it "
        "away.");
    return depose_leaders(&LocalCluster::pause, "frozen", after_freeze_);
  }

  Result<> join_late() {
    say("\n6. The standby closes. A late subscriber asks for the topic's history.");
    standby_->stop_feeding();
    TRY(await("the standby to close", [&] { return !standby_->child().process().is_running(); }));
    const Recorder late(cluster_, topic);
    TRY(await("the history",
              [&] { return std::min(late.count(), recorder_->count()) >= late.live_offset(); }));

    const std::vector<Delivery> history = late.deliveries();
    if (!std::ranges::equal(history, recorder_->deliveries(), &Delivery::is_same_message)) {
      return fail(Errc::refused, "a promise was broken: two subscribers saw different messages");
    }
    say("   It gets the same {} messages as the first subscriber, from both publishers:",
        history.size());
    show(history.front());
    say("       ...");
    show(history.back());
    return {};
  }

  Result<> take_over_without_a_gap() {
    say("\n7. In step 3, what the standby sent before it took over was refused. Now both "
        "publishers");
    say("   have one numbered feed, with --gapless. Kill the primary and the leader at once.");
    const Recorder recorder(cluster_, "ticks");
    const Instant feed_began = steady_now();
    CountingPublisher primary(sandbox_, "ticks", "primary", 10, feed_began);
    TRY(await("the primary's ticks", [&] { return recorder.count() > 0; }));
    CountingPublisher standby(sandbox_, "ticks", "standby", 1, feed_began);
    TRY(await("the standby's answers", [&] { return standby.results().size() >= 500; }));

    const Result<int> leader = cluster_.leader();
    TRY(leader);
    primary.child().process().signal(SIGKILL);
    TRY(cluster_.kill({broker(*leader)}));
    const Instant struck = steady_now();
    TRY(await("the ticks to go on",
              [&] { return recorder.first_after(struck + beat, "standby").has_value(); }));

    const std::vector<Delivery> seen = recorder.deliveries();
    const auto handover = std::ranges::find(seen, "standby", &Delivery::publisher);
    say("   The subscriber sees:");
    show(*std::prev(handover));
    show(*handover);
    const auto is_break = [](const Delivery& one, const Delivery& next) {
      return next.number != one.number + 1;
    };
    if (std::ranges::adjacent_find(seen, is_break) != seen.end()) {
      return fail(Errc::refused, "a promise was broken: the gapless feed has a gap or a repeat");
    }
    say("   It has every number from {} to {}, once and in order.", seen.front().number,
        seen.back().number);
    return {};
  }

  Result<> conclude() const {
    const Audit found = audit({{"primary", primary_->results()}, {"standby", standby_->results()}},
                              recorder_->deliveries());
    say("\nMeasured at the subscriber:");
    say("   takeover time, owner killed    {}", in_ms(takeover_));
    say("   failover time, leader killed   {}", median_of(after_kill_));
    say("   failover time, leader frozen   {}", median_of(after_freeze_));
    say("   messages delivered             {}", recorder_->count());
    say("   messages acknowledged          {} (a killed publisher misses its last answers)",
        found.committed);
    say("   messages lost                  {}", found.lost);
    say("   messages repeated              {}", found.repeated);
    say("   messages out of order          {}", found.reordered);
    say("   standby messages let through   {}", found.leaked);
    return found.is_clean() ? Result<>() : fail(Errc::refused, "a promise was broken");
  }

  int rounds_;
  const StopSignal& stop_;
  Sandbox sandbox_;
  LocalCluster& cluster_ = sandbox_.cluster();
  std::optional<Recorder> recorder_;
  std::optional<CountingPublisher> primary_;
  std::optional<CountingPublisher> standby_;
  Duration takeover_{};
  std::vector<Duration> after_kill_;
  std::vector<Duration> after_freeze_;
};

}  // namespace

Result<> run_demo(const DemoOptions& options, const StopSignal& stop) {
  const fs::path parent =
      options.parent.empty() ? fs::temp_directory_path() : fs::path(options.parent);
  const bool made_parent = fs::create_directories(parent);
  Result<> outcome = Demo(parent, options.rounds, stop).run();
  if (made_parent) fs::remove(parent);
  return outcome;
}

}  // namespace tanist::deploy
