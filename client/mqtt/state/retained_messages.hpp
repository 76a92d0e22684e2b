#pragma once

#include <map>
#include <set>

#include "client/mqtt/state/records.hpp"

namespace tanist::mqtt {

struct RetainedMessage {
  ApplicationMessage message;
  Offset retained_at;  // In the journal.
  Duration committed_at;

  std::optional<Duration> expires_at() const;
};

/// The last retained message of each topic. Their times are commit times.
class RetainedMessages {
 public:
  /// One without a payload removes its topic's.
  void put(RetainedMessage retained);
  void expire(Duration now);

  /// The first message after the topic `after` that begins as the pattern does, or null. It does
  /// not search further, since a filter that matches nothing would then hold up the whole gateway.
  const RetainedMessage* next_candidate(std::string_view pattern, const std::string& after) const;

  /// How large they would be with `message`.
  std::size_t bytes_with(const ApplicationMessage& message) const;
  std::size_t bytes() const { return bytes_; }
  const std::map<std::string, RetainedMessage>& all() const { return messages_; }

 private:
  void remove(const std::string& topic);

  std::map<std::string, RetainedMessage> messages_;
  std::set<std::pair<Duration, std::string>> expiries_;
  std::size_t bytes_ = 0;
};

}  // namespace tanist::mqtt
