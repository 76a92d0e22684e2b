#include "client/mqtt/state/retained_messages.hpp"

#include "client/mqtt/state/filters.hpp"

namespace tanist::mqtt {
namespace {

/// With what it takes in memory besides, so that the limit also bounds tiny ones.
std::size_t cost_of(const ApplicationMessage& message) {
  return message.payload.empty() ? 0 : message.footprint() + sizeof(RetainedMessage);
}

}  // namespace

std::optional<Duration> RetainedMessage::expires_at() const {
  if (!message.properties.expiry_seconds) return std::nullopt;
  return committed_at + std::chrono::seconds(*message.properties.expiry_seconds);
}

void RetainedMessages::put(RetainedMessage retained) {
  std::string topic = retained.message.topic;
  remove(topic);
  if (retained.message.payload.empty()) return;
  bytes_ += cost_of(retained.message);
  if (const auto time = retained.expires_at()) expiries_.emplace(*time, topic);
  messages_.emplace(std::move(topic), std::move(retained));
}

void RetainedMessages::remove(const std::string& topic) {
  const auto old = messages_.extract(topic);
  if (!old) return;
  bytes_ -= cost_of(old.mapped().message);
  if (const auto time = old.mapped().expires_at()) expiries_.erase({*time, old.key()});
}

void RetainedMessages::expire(Duration now) {
  while (!expiries_.empty() && expiries_.begin()->first <= now) remove(expiries_.begin()->second);
}

const RetainedMessage* RetainedMessages::next_candidate(std::string_view pattern,
                                                        const std::string& after) const {
  const std::string prefix(literal_prefix(pattern));
  const auto next = after < prefix ? messages_.lower_bound(prefix) : messages_.upper_bound(after);
  if (next == messages_.end()) return nullptr;
  const bool may_match =
      has_wildcard(pattern) ? next->first.starts_with(prefix) : next->first == pattern;
  return may_match ? &next->second : nullptr;
}

std::size_t RetainedMessages::bytes_with(const ApplicationMessage& message) const {
  const auto old = messages_.find(message.topic);
  return bytes_ + cost_of(message) - (old == messages_.end() ? 0 : cost_of(old->second.message));
}

}  // namespace tanist::mqtt
