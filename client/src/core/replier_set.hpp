#pragma once

#include "client/src/core/reply_cache.hpp"
#include "client/src/core/send_window.hpp"
#include "coordination/wire/batch.hpp"

namespace tanist::client {

/// A client's repliers, for as long as their claims last. It passes each call to the application
/// once, and sends the reply as often as the call comes.
class ReplierSet {
 public:
  ReplierSet(const SendWindow& window, const bool& connected, Effects& out)
      : window_(window), connected_(connected), out_(out) {}

  void open(HandleId id, std::string topic) { repliers_[id].topic = std::move(topic); }
  void erase(HandleId id) { repliers_.erase(id); }
  const ReplyCache& cache_of(HandleId id) const { return repliers_.at(id).cache; }

  Result<> on(const wire::Called& called) {
    const auto found = repliers_.find(called.replier);
    if (found == repliers_.end()) return {};
    TRY(wire::check_batch(called.batch.view()));
    if (ReplyCache& cache = found->second.cache; cache.begin(called.call)) {
      out_.events.push_back({called.replier, called});
    } else if (const wire::Return* reply = cache.reply_to(called.call)) {
      out_.send.emplace_back(*reply);
    }
    return {};
  }

  void reply(HandleId id, wire::CallId call, bool failed, const wire::BatchedMessage& reply) {
    const auto found = repliers_.find(id);
    if (found == repliers_.end()) return;
    const bool fits = reply.size() <= window_.max_message_bytes;
    wire::Return frame{call, found->second.topic, failed || !fits,
                       fits ? wire::batch_of_one(reply)
                            : wire::batch_of_one({window_.too_large("reply"), reply.sent_at})};
    found->second.cache.finish(frame);
    if (connected_) out_.send.emplace_back(std::move(frame));
  }

 private:
  struct Replier {
    std::string topic;
    ReplyCache cache;
  };

  const SendWindow& window_;
  const bool& connected_;
  Effects& out_;
  std::map<HandleId, Replier> repliers_;
};

}  // namespace tanist::client
