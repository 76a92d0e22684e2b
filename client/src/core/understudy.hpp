#pragma once

#include <deque>

#include "client/src/core/events.hpp"
#include "coordination/wire/batch.hpp"

namespace tanist::client {

/// A gapless publisher's latest messages, kept for the moment at which it becomes the owner.
class Understudy {
 public:
  explicit Understudy(std::size_t max_bytes) : max_bytes_(max_bytes) {}

  /// Refuses a message whose mark is missing, or does not rise.
  Result<> keep(const wire::BatchedMessage& message) {
    if (!message.mark)
      return fail(Errc::invalid, "it has no mark, which a gapless publisher needs");
    if (message.mark <= newest_)
      return fail(Errc::invalid, "its mark {} is not above the one before, {}", *message.mark,
                  *newest_);
    newest_ = message.mark;
    bytes_ +=
        cost_of(kept_.emplace_back(Kept{std::string(message.payload), std::string(message.headers),
                                        message.sent_at, message.is_key, *message.mark}));
    for (; bytes_ > max_bytes_ && kept_.size() > 1; kept_.pop_front()) {
      bytes_ -= cost_of(kept_.front());
      forgotten_ = kept_.front().mark;
    }
    return {};
  }

  wire::Mark oldest() const { return kept_.empty() ? wire::highest_mark : kept_.front().mark; }

  /// What it has let go of, of all that follows `stored`.
  std::optional<FellShort> shortfall_after(std::optional<wire::Mark> stored) const {
    return forgotten_ > stored ? std::optional(FellShort{stored, oldest()}) : std::nullopt;
  }

  void for_each_after(std::optional<wire::Mark> stored, const auto& action) const {
    for (const Kept& kept : kept_) {
      if (kept.mark > stored)
        action(
            wire::BatchedMessage{kept.payload, kept.sent_at, kept.headers, kept.is_key, kept.mark});
    }
  }

 private:
  struct Kept {
    std::string payload;
    std::string headers;
    WallTime sent_at;
    bool is_key;
    wire::Mark mark;
  };

  static std::size_t cost_of(const Kept& kept) {
    return sizeof kept + kept.payload.size() + kept.headers.size();
  }

  std::size_t max_bytes_;
  std::deque<Kept> kept_;
  std::size_t bytes_ = 0;
  std::optional<wire::Mark> newest_;
  std::optional<wire::Mark> forgotten_;
};

}  // namespace tanist::client
