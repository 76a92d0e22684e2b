#pragma once

#include <deque>

#include "client/src/core/events.hpp"
#include "coordination/wire/batch.hpp"

namespace tanist::client {

/// A gapless publisher's latest messages, which it replays when it becomes the owner.
class ReplayBuffer {
 public:
  explicit ReplayBuffer(std::size_t max_bytes) : max_bytes_(max_bytes) {}

  /// Refuses a message whose mark is missing, or does not rise.
  Result<> add(const wire::BatchedMessage& message) {
    if (!message.mark)
      return fail(Errc::invalid, "it has no mark, which a gapless publisher needs");
    if (message.mark <= newest_)
      return fail(Errc::invalid, "its mark {} is not above the one before, {}", *message.mark,
                  *newest_);
    newest_ = message.mark;
    bytes_ += cost_of(
        entries_.emplace_back(Entry{std::string(message.payload), std::string(message.headers),
                                    message.sent_at, message.is_key, *message.mark}));
    for (; bytes_ > max_bytes_ && entries_.size() > 1; entries_.pop_front()) {
      bytes_ -= cost_of(entries_.front());
      last_evicted_ = entries_.front().mark;
    }
    return {};
  }

  wire::Mark oldest() const {
    return entries_.empty() ? wire::highest_mark : entries_.front().mark;
  }

  /// The range of marks after `stored` that the buffer has already evicted, if there is one.
  std::optional<ReplayShortfall> shortfall_after(std::optional<wire::Mark> stored) const {
    return last_evicted_ > stored ? std::optional(ReplayShortfall{stored, oldest()}) : std::nullopt;
  }

  void for_each_after(std::optional<wire::Mark> stored, const auto& action) const {
    for (const Entry& entry : entries_) {
      if (entry.mark > stored)
        action(wire::BatchedMessage{entry.payload, entry.sent_at, entry.headers, entry.is_key,
                                    entry.mark});
    }
  }

 private:
  struct Entry {
    std::string payload;
    std::string headers;
    WallTime sent_at;
    bool is_key;
    wire::Mark mark;
  };

  static std::size_t cost_of(const Entry& entry) {
    return sizeof entry + entry.payload.size() + entry.headers.size();
  }

  std::size_t max_bytes_;
  std::deque<Entry> entries_;
  std::size_t bytes_ = 0;
  std::optional<wire::Mark> newest_;
  std::optional<wire::Mark> last_evicted_;
};

}  // namespace tanist::client
