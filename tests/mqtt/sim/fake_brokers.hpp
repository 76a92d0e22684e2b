#pragma once

#include <deque>

#include "client/mqtt/core/cluster.hpp"
#include "tests/sim/scheduler.hpp"

namespace tanist::mqtt::sim {

using tanist::sim::Life;
using tanist::sim::Scheduler;

/// The cluster as the gateways may rely on it: one log, in which nothing is lost. The brokers' own
/// simulator shows that the real ones are so.
struct FakeBrokers {
  struct Group {
    Index since;
    std::size_t next;  // In `messages`, as are the jobs.
    std::set<std::size_t> returned{};
    std::map<std::size_t, std::uint64_t> holders{};
  };

  explicit FakeBrokers(Scheduler& world) : scheduler(world) {}

  Outcome store(const ApplicationMessage& message, const PublishTerms& terms);
  void append(std::string record);
  std::optional<std::size_t> take_job(const std::string& filter, std::uint64_t holder);

  /// Says whether that holder still had the job.
  bool end_job(const std::string& filter, std::size_t job, std::uint64_t holder, bool is_done);
  void fence(std::uint64_t holder);

  Scheduler& scheduler;
  std::function<void(const ApplicationMessage&)> on_stored = [](const ApplicationMessage&) {};
  std::map<std::uint64_t, std::function<void()>> watchers;

  Instant out_until{};                // A failover: nothing commits before then.
  std::uint64_t failure_percent = 0;  // Of records, and of messages that are not retained.

  std::vector<Arrival> messages;
  std::vector<std::pair<std::string, Place>> journal;
  std::size_t journal_begins = 0;
  std::map<std::string, Group> groups;

 private:
  void tell_watchers();

  Index last_entry_{};
  std::string last_topic_;
  std::map<std::string, Offset> ends_;
  std::map<std::pair<std::string, ProducerId>, Offset> producers_;
};

}  // namespace tanist::mqtt::sim
