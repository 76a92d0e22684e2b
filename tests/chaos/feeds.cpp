#include <algorithm>
#include <list>

#include "deploy/demo/clients.hpp"
#include "tests/chaos/workload.hpp"

namespace tanist::deploy {
namespace {

using Results = std::map<std::string, std::vector<PublishResult>>;  // By publisher.

/// Each number follows the one before, and each commit is where its publisher was told.
Audit audit_gapless(const Results& told, const std::vector<Delivery>& deliveries) {
  Audit found;
  for (std::size_t at = 1; at < deliveries.size(); ++at) {
    const std::uint64_t due = deliveries[at - 1].number + 1;
    const std::uint64_t number = deliveries[at].number;
    if (number > due) found.lost += number - due;
    if (number < due) ++found.repeated;
    if (deliveries[at].offset != at) ++found.reordered;
  }
  for (const auto& [publisher, results] : told) {
    for (const PublishResult& result : results) {
      if (result.status != "committed") continue;
      ++found.committed;
      if (result.offset >= deliveries.size() || deliveries[result.offset].publisher != publisher)
        ++found.lost;
    }
  }
  return found;
}

/// A topic with two rival publishers, and all who have read it or written to it.
class Feed : public Workload {
 public:
  /// With `began`, the publishers are gapless, and share the numbers of a feed that began then.
  Feed(const Context& context, std::string topic, std::optional<Instant> began)
      : context_(context), topic_(std::move(topic)), began_(began) {}

  Result<> start() override {
    for (int made = 0; made < 2; ++made) {
      recorders_.emplace_back(context_.sandbox.cluster(), topic_);
      TRY(add_feeder());
    }
    return {};
  }

  Result<> disturb() override {
    std::vector<Process*> alive;
    for (auto& [name, feeder] : feeders_) {
      if (feeder.child().process().is_running()) alive.push_back(&feeder.child().process());
    }
    if (alive.size() != 2)
      return fail(Errc::refused, "a publisher of {} has ended by itself", topic_);
    Process& process = *alive[context_.random.below(2)];
    if (context_.random.below(2) == 0) return context_.freeze(process);
    TRY(process.kill());
    return add_feeder();
  }

  Result<> await_progress() override {
    const Recorder& recorder = recorders_.front();
    if (wait_until([&, before = recorder.count()] { return recorder.count() > before + 100; },
                   patience))
      return {};
    return fail(Errc::refused, "no progress: {} has stopped", topic_);
  }

  Result<> stop_publishing() override {
    for (auto& [name, feeder] : feeders_) {
      feeder.stop_feeding();
      if (!feeder.child().wait(patience)) return fail(Errc::refused, "{} does not close", name);
    }
    return {};
  }

  Result<> audit() override {
    Results told;
    for (const auto& [name, feeder] : feeders_) told[name] = feeder.results();
    const Recorder& late = recorders_.emplace_back(context_.sandbox.cluster(), topic_);
    for (const Recorder& recorder : recorders_) {
      wait_until([&] { return std::min(recorder.count(), late.count()) >= late.live_offset(); },
                 patience);
      if (!std::ranges::equal(recorder.deliveries(), late.deliveries(),
                              &Delivery::is_same_message)) {
        return fail(Errc::refused, "two subscribers of {} saw different messages", topic_);
      }
    }
    const Audit found = (began_ ? audit_gapless : deploy::audit)(told, late.deliveries());
    fmt::print(
        "{}: {} publishers, {} committed, {} lost, {} repeated, {} out of order, {} leaked\n",
        topic_, told.size(), found.committed, found.lost, found.repeated, found.reordered,
        found.leaked);
    if (found.is_clean()) return {};
    for (auto& [name, feeder] : feeders_) fmt::print("--- {}\n{}", name, feeder.child().errors());
    return fail(Errc::refused, "a promise was broken");
  }

 private:
  Result<> add_feeder() {
    const std::string name = fmt::format("{}-{}", topic_, feeders_.size());
    const auto strength = static_cast<int>(context_.random.below(3));
    CountingPublisher& feeder =
        feeders_.try_emplace(name, context_.sandbox, topic_, name, strength, began_).first->second;
    if (!wait_until([&] { return feeder.has_claimed(); }, patience))
      return fail(Errc::refused, "{} got no claim: {}", name, feeder.child().errors());
    return began_ ? await_number(static_cast<std::uint64_t>((steady_now() - *began_) / 1ms))
                  : Result<>();
  }

  /// A newcomer cannot fill in what came before it, so a takeover until then may leave a gap.
  Result<> await_number(std::uint64_t number) {
    const auto has_come = [&] {
      const std::vector<Delivery> seen = recorders_.front().deliveries();
      return !seen.empty() && seen.back().number >= number;
    };
    if (wait_until(has_come, patience)) return {};
    return fail(Errc::refused, "no progress: {} does not catch up with its feed", topic_);
  }

  const Context& context_;
  const std::string topic_;
  const std::optional<Instant> began_;
  std::list<Recorder> recorders_;
  std::map<std::string, CountingPublisher> feeders_;
};

}  // namespace

std::unique_ptr<Workload> make_exclusive_feed(const Context& context, std::string topic) {
  return std::make_unique<Feed>(context, std::move(topic), std::nullopt);
}

std::unique_ptr<Workload> make_gapless_feed(const Context& context, std::string topic) {
  return std::make_unique<Feed>(context, std::move(topic), steady_now());
}

}  // namespace tanist::deploy
