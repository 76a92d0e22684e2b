#include "tests/mqtt/sim/fake_cluster.hpp"

#include "client/mqtt/state/snapshot_finder.hpp"
#include "coordination/base/names.hpp"

namespace tanist::mqtt::sim {

class FakeCluster::FakeClaim final : public Claim {
 public:
  FakeClaim(FakeCluster& cluster, const OnStatus& on_status,
            std::function<void(const Outcome&)> on_outcome)
      : cluster_(cluster), on_outcome_(std::move(on_outcome)) {
    cluster_.send(lane_, [on_status] { return [on_status] { on_status({}); }; });
  }

  void publish(const ApplicationMessage& message, const PublishTerms& terms) override {
    cluster_.send(lane_, [this, &brokers = cluster_.brokers_, message, terms] {
      return [this, outcome = brokers.store(message, terms)] { on_outcome_(outcome); };
    });
  }

 private:
  FakeCluster& cluster_;
  std::function<void(const Outcome&)> on_outcome_;
  std::shared_ptr<Lane> lane_ = std::make_shared<Lane>();
};

class FakeCluster::FakeFeed final : public Feed {
 public:
  FakeFeed(FakeCluster& cluster, std::string pattern, Index from, const ReadHandlers& handlers)
      : cluster_(cluster), pattern_(std::move(pattern)), from_(from) {
    cluster_.send(lane_, [handlers] { return [handlers] { handlers.on_status({}); }; });
    // Each lags by itself, so that any of a client's may be the first to come to a message.
    cluster_.polled_[handle_] = [this, on_readable = handlers.on_readable] {
      const std::size_t end = cluster_.brokers_.messages.size();
      if (arrived_ < end && cluster_.brokers_.scheduler.chance(30)) {
        arrived_ = end;
        on_readable();
      }
      return arrived_ < end;
    };
    cluster_.poll_soon();
  }
  ~FakeFeed() override { cluster_.polled_.erase(handle_); }

  std::optional<Arrival> next() override {
    while (next_ < arrived_) {
      const Arrival& arrival = cluster_.brokers_.messages[next_++];
      if (arrival.entry >= from_ && matches(pattern_, arrival.message.topic)) return arrival;
    }
    return std::nullopt;
  }

 private:
  FakeCluster& cluster_;
  std::string pattern_;
  Index from_;
  std::uint64_t handle_ = ++cluster_.handles_;
  std::shared_ptr<Lane> lane_ = std::make_shared<Lane>();
  std::size_t next_ = 0;
  std::size_t arrived_ = 0;
};

class FakeCluster::FakeJob final : public Job {
 public:
  FakeJob(FakeCluster& cluster, std::string filter, std::size_t job)
      : cluster_(cluster), filter_(std::move(filter)), job_(job) {}
  ~FakeJob() override {
    if (!is_finished_) cluster_.brokers_.end_job(filter_, job_, holder_, false);
  }

  Arrival arrival() const override { return cluster_.brokers_.messages[job_]; }

  void finish(const std::optional<std::string>& record) override {
    is_finished_ = true;
    cluster_.send(cluster_.other_lane_, [&brokers = cluster_.brokers_, filter = filter_, job = job_,
                                         holder = holder_, record] {
      if (brokers.end_job(filter, job, holder, true) && record) brokers.append(*record);
      return [] {};
    });
  }

 private:
  FakeCluster& cluster_;
  std::string filter_;
  std::size_t job_;
  std::uint64_t holder_ = cluster_.holder_;
  bool is_finished_ = false;
};

class FakeCluster::FakeWorker final : public Worker {
 public:
  FakeWorker(FakeCluster& cluster, std::string filter, Index from, const ReadHandlers& handlers)
      : cluster_(cluster), filter_(std::move(filter)), from_(from) {
    cluster_.send(lane_, [handlers] { return [handlers] { handlers.on_status({}); }; });
    cluster_.polled_[handle_] = [on_readable = handlers.on_readable] {
      on_readable();
      return false;
    };
  }
  ~FakeWorker() override { cluster_.polled_.erase(handle_); }

  std::unique_ptr<Job> next() override {
    FakeBrokers& brokers = cluster_.brokers_;
    const auto first = std::ranges::lower_bound(brokers.messages, from_, {}, &Arrival::entry);
    brokers.groups.try_emplace(
        filter_,
        FakeBrokers::Group{from_, static_cast<std::size_t>(first - brokers.messages.begin())});
    const std::optional<std::size_t> job = brokers.take_job(filter_, cluster_.holder_);
    return job ? std::make_unique<FakeJob>(cluster_, filter_, *job) : nullptr;
  }

 private:
  FakeCluster& cluster_;
  std::string filter_;
  Index from_;
  std::uint64_t handle_ = ++cluster_.handles_;
  std::shared_ptr<Lane> lane_ = std::make_shared<Lane>();
};

FakeCluster::FakeCluster(FakeBrokers& brokers, Life& life, Handlers handlers)
    : brokers_(brokers),
      life_(life),
      handlers_(std::move(handlers)),
      id_(brokers.scheduler.random().nonzero()),
      holder_(id_) {
  brokers_.watchers[id_] = [this] { poll_soon(); };
}

FakeCluster::~FakeCluster() {
  brokers_.watchers.erase(id_);
  lose_lease();
}

void FakeCluster::lose_lease() { brokers_.fence(holder_++); }

Checkpoint FakeCluster::load() {
  const auto& journal = brokers_.journal;
  SnapshotFinder finder;
  for (std::size_t at = brokers_.journal_begins; at < journal.size(); ++at)
    finder.add(Offset{at}, journal[at].first);
  Result<Checkpoint> checkpoint = finder.finish(Offset{journal.size()});
  if (!checkpoint) throw std::runtime_error("M6: " + checkpoint.error().message);
  for (next_record_ = raw(checkpoint->next); next_record_ < journal.size(); ++next_record_)
    checkpoint->replay(journal[next_record_].first, journal[next_record_].second);
  return std::move(*checkpoint);
}

Instant FakeCluster::later(Instant& last) const {
  Scheduler& scheduler = brokers_.scheduler;
  const Duration delay = scheduler.random().between(50us, scheduler.chance(3) ? 30ms : 1ms);
  return last = std::max({last, scheduler.now() + delay, brokers_.out_until});
}

void FakeCluster::send(const std::shared_ptr<Lane>& lane, std::function<Reply()> request) {
  const auto arrive = [this, weak = std::weak_ptr(lane), life = life_.weak_from_this(),
                       request = std::move(request)] {
    const Reply reply = request();
    const auto lane = weak.lock();
    if (!lane) return;
    life.lock()->at(later(lane->returns), [weak, reply] {
      if (!weak.expired()) reply();
    });
  };
  life_.at(later(lane->leaves), [this, weak = std::weak_ptr(lane), arrive] {
    Instant unordered{};
    const auto lane = weak.lock();
    brokers_.scheduler.at(later(lane ? lane->arrives : unordered), arrive);
  });
}

void FakeCluster::poll_soon() {
  Instant unordered{};
  if (!std::exchange(will_poll_, true)) life_.at(later(unordered), [this] { poll(); });
}

void FakeCluster::poll() {
  will_poll_ = false;
  if (next_record_ < brokers_.journal_begins) return handlers_.on_lost();
  for (; next_record_ < brokers_.journal.size() && brokers_.scheduler.chance(90); ++next_record_) {
    const auto [record, place] = brokers_.journal[next_record_];
    handlers_.on_record(record, place);
  }
  if (next_record_ < brokers_.journal.size()) poll_soon();
  for (const auto& [handle, has_more] : polled_) {
    if (has_more()) poll_soon();
  }
}

std::unique_ptr<Cluster::Claim> FakeCluster::claim(const ClaimTerms&, OnStatus on_status,
                                                   std::function<void(const Outcome&)> on_outcome) {
  return std::make_unique<FakeClaim>(*this, on_status, std::move(on_outcome));
}

std::unique_ptr<Cluster::Feed> FakeCluster::subscribe(const std::string& pattern, Index from,
                                                      ReadHandlers handlers) {
  return std::make_unique<FakeFeed>(*this, pattern, from, handlers);
}

std::unique_ptr<Cluster::Worker> FakeCluster::join(const Share& share, ReadHandlers handlers) {
  return std::make_unique<FakeWorker>(*this, share.filter, share.since, handlers);
}

void FakeCluster::keep_only_groups(std::set<Share> shares, Index before) {
  std::erase_if(brokers_.groups, [&](const auto& each) {
    return each.second.since < before && !shares.contains({each.first, each.second.since});
  });
}

void FakeCluster::append(std::string_view record) {
  send(journal_lane_, [this, &brokers = brokers_, record = std::string(record)] {
    const bool fails =
        brokers.scheduler.chance(brokers.failure_percent) && brokers.scheduler.chance(10);
    if (!fails || brokers.scheduler.chance(50)) brokers.append(record);
    return [this, fails] {
      if (fails) handlers_.on_append_failed();
    };
  });
}

void FakeCluster::save_snapshot(GatewayId gateway, Offset taken_at, std::string bytes) {
  const std::size_t half = bytes.size() / 2;
  for (const SnapshotPart& part : {SnapshotPart{gateway, taken_at, 0, 2, bytes.substr(0, half)},
                                   SnapshotPart{gateway, taken_at, 1, 2, bytes.substr(half)}}) {
    send(other_lane_, [&brokers = brokers_, part] {
      brokers.append(encode_record(part));
      if (part.index == 1) {
        brokers.scheduler.at(brokers.scheduler.now() + 500ms, [&brokers, to = raw(part.taken_at)] {
          brokers.journal_begins = std::max(brokers.journal_begins, to);
        });
      }
      return [] {};
    });
  }
}

}  // namespace tanist::mqtt::sim
