#pragma once

#include <deque>

#include "client/mqtt/cluster/client_pool.hpp"
#include "client/src/internals.hpp"
#include "coordination/transport/loop.hpp"

namespace tanist::mqtt {

/// Says when the messages that the claims have gathered go to the cluster. A broker's cost is
/// mostly for each batch and each sync, so they go together at the end of the loop's turn, and
/// under load only once an earlier round has been answered. Loop thread only.
class GroupCommit {
 public:
  class Source {
   public:
    virtual ~Source() = default;

    /// Gives its client what it has gathered, and says how many messages that was.
    virtual std::size_t hand_over() = 0;
  };

  GroupCommit(transport::Loop& loop, ClientPool& pool) : loop_(loop), pool_(pool), timer_(loop) {}

  /// For its first message of a round. It must `forget` if it goes before it has handed over.
  void add(Source& source) {
    sources_.push_back(&source);
    if (sources_.size() == 1) schedule();
  }
  void forget(Source& source) { std::erase(sources_, &source); }

  void on_settled(std::uint64_t count) {
    settled_ += count;
    const bool was_holding = rounds_.size() >= max_rounds;
    while (!rounds_.empty() && rounds_.front() <= settled_) rounds_.pop_front();
    if (was_holding && rounds_.size() < max_rounds && !sources_.empty()) schedule();
  }

 private:
  static constexpr std::size_t max_rounds = 2;

  /// So that a long link, or one client that has lost the leader, holds up nothing for long.
  static constexpr Duration longest_hold = 10ms;

  void schedule() {
    if (rounds_.size() >= max_rounds) return timer_.after(longest_hold, [this] { send(); });
    loop_.post([this, alive = std::weak_ptr(alive_)] {
      if (!alive.expired()) send();
    });
  }

  void send() {
    if (sources_.empty()) return;
    for (Source* source : std::exchange(sources_, {})) sent_ += source->hand_over();
    if (rounds_.size() == max_rounds) rounds_.pop_front();
    rounds_.push_back(sent_);
    for (ClientPool::Member& member : pool_.members()) client::Internals::flush(member.client);
  }

  transport::Loop& loop_;
  ClientPool& pool_;
  transport::Timer timer_;
  std::vector<Source*> sources_;
  std::deque<std::uint64_t> rounds_;  // What `sent_` was after each of the latest unanswered ones.
  std::uint64_t sent_ = 0;
  std::uint64_t settled_ = 0;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace tanist::mqtt
