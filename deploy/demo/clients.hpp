#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include <tanist/tanist.hpp>

#include "deploy/cluster/sandbox.hpp"
#include "deploy/demo/audit.hpp"

// The clients in the demo. The cluster's tests use them too.
namespace tanist::deploy {

/// A real `tanist pub` process, which is given the numbers 0, 1, 2... at 1,000 a second.
/// With `feed_began` it is gapless, and its numbers are those of a feed that began then.
class CountingPublisher {
 public:
  CountingPublisher(Sandbox& sandbox, const std::string& topic, const std::string& name,
                    int strength, std::optional<Instant> feed_began = {});
  CountingPublisher(const CountingPublisher&) = delete;
  CountingPublisher& operator=(const CountingPublisher&) = delete;
  ~CountingPublisher();

  Child& child() { return child_; }
  bool has_claimed() const { return !child_.lines().empty(); }

  /// Ends its input, so that it closes cleanly.
  void stop_feeding();
  std::vector<PublishResult> results() const;

 private:
  Child child_;
  std::atomic<bool> feeding_ = true;
  std::thread thread_;
};

/// A subscriber that notes all that it gets, from the topic's beginning. Any thread may ask it.
class Recorder {
 public:
  Recorder(const LocalCluster& cluster, const std::string& topic);

  std::size_t count() const;
  std::vector<Delivery> deliveries() const;

  /// The first delivery of a message that `publisher` sent after `moment`.
  std::optional<Delivery> first_after(Instant moment, const std::string& publisher) const;

  /// The topic's length when this subscriber came.
  std::uint64_t live_offset() const { return subscription_.live_offset(); }

 private:
  mutable std::mutex mutex_;
  std::vector<Delivery> deliveries_;
  Client client_;
  Subscription subscription_;
};

}  // namespace tanist::deploy
