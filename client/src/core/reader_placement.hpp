#pragma once

#include <algorithm>

#include "coordination/wire/client_protocol.hpp"

namespace tanist::client {

/// What a client that may read from any broker remembers between two placements.
class ReaderPlacement {
 public:
  /// `wanted` is 0 for any.
  explicit ReaderPlacement(BrokerId wanted) : wanted_(wanted) {}

  wire::AskPlacement question() const { return {wanted_, failed_}; }

  /// The next question asks for another.
  void on_failed(BrokerId broker) {
    if (std::ranges::count(failed_, broker) == 0) failed_.push_back(broker);
  }
  void on_unanswered() { on_failed(wanted_); }

  void on_served(BrokerId broker, Instant now) {
    failed_.clear();
    const bool is_content = wanted_ == BrokerId{} || broker == wanted_;
    patience_ = is_content ? min_patience : std::min(2 * patience_, max_patience);
    ask_again_at_ = is_content ? Instant::max() : now + patience_;
  }

  /// Whether it has been served by another broker than the wanted one for long enough.
  bool should_ask_again(Instant now) const { return now >= ask_again_at_; }

 private:
  static constexpr Duration min_patience = 1s;
  static constexpr Duration max_patience = 30s;

  BrokerId wanted_;
  std::vector<BrokerId> failed_;
  Duration patience_ = min_patience;
  Instant ask_again_at_ = Instant::max();
};

}  // namespace tanist::client
