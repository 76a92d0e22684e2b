#pragma once

#include <deque>
#include <map>

#include "client/src/core/events.hpp"

namespace tanist::client {

/// What a replier has been asked, so that a request which comes again after a failover gets its
/// first reply rather than being handled twice.
class ReplyCache {
 public:
  /// Records a call. Returns false if it is a duplicate.
  bool begin(wire::CallId call) { return replies_.try_emplace(call).second; }

  /// Null if the call is still being handled.
  const wire::Return* reply_to(wire::CallId call) const {
    const std::optional<wire::Return>& reply = replies_.at(call);
    return reply ? &*reply : nullptr;
  }

  void finish(const wire::Return& reply) {
    replies_[reply.call] = reply;
    finished_.push_back(reply.call);
    bytes_ += wire::cost_of(reply.batch);
    ++answered_;
    for (; bytes_ > max_bytes && finished_.size() > 1; finished_.pop_front()) {
      bytes_ -= wire::cost_of(replies_.extract(finished_.front()).mapped()->batch);
    }
  }

  std::uint64_t answered() const { return answered_; }
  std::uint64_t in_progress() const { return replies_.size() - finished_.size(); }

 private:
  static constexpr std::size_t max_bytes = 16_MiB;

  std::map<wire::CallId, std::optional<wire::Return>> replies_;
  std::deque<wire::CallId> finished_;
  std::size_t bytes_ = 0;
  std::uint64_t answered_ = 0;
};

}  // namespace tanist::client
