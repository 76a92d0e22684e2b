#include "broker/topics/state.hpp"

#include <algorithm>

namespace tanist::topics {
namespace {

constexpr std::size_t topics_per_page = 1000;

}  // namespace

Result<Change> State::apply(const storage::Entry& entry) {
  CHECK(entry.position.index == applied() + 1);
  if (entry.position.epoch != applied_.epoch) epoch_starts_.push_back(entry.position);
  applied_ = entry.position;
  if (entry.data.empty()) return Change{};

  auto command = decode_command(entry.data);
  TRY(command);
  std::optional<std::string> reranked = ledger_.claims_changed_by(*command);
  TRY(ledger_.apply(applied(), *command));
  if (auto* stored = std::get_if<StoreBatch>(&*command)) {
    histories_[stored->topic].add(stored->count, applied(), stored->stored_at, entry.data.size());
    usage_ = {usage_.bytes + entry.data.size(), usage_.batches + 1};
    return Change{Change::Kind::messages, std::move(stored->topic)};
  }
  if (auto* deleted = std::get_if<DeleteTopic>(&*command)) {
    trim(deleted->topic, Offset{UINT64_MAX});
    histories_.erase(deleted->topic);
    return Change{Change::Kind::messages, std::move(deleted->topic)};
  }
  if (const auto* trims = std::get_if<TrimTopics>(&*command)) {
    for (const Trim& one : trims->trims) {
      if (one.generation == ledger_.generation_of(one.topic)) trim(one.topic, one.first);
    }
  }
  return reranked ? Change{Change::Kind::claims, std::move(*reranked)} : Change{};
}

void State::trim(const std::string& topic, Offset first) {
  const auto found = histories_.find(topic);
  if (found == histories_.end()) return;
  History& history = found->second;
  const Usage before{history.bytes(), history.batches().size()};
  history.trim(first);
  const Usage freed{before.bytes - history.bytes(), before.batches - history.batches().size()};
  usage_ = {usage_.bytes - freed.bytes, usage_.batches - freed.batches};
  freed_bytes_ += freed.bytes;
}

const History& State::history_of(std::string_view topic) const {
  static const History none;
  const auto found = histories_.find(topic);
  return found == histories_.end() ? none : found->second;
}

Position State::position_of(const Batch& batch) const {
  const auto later = std::ranges::upper_bound(epoch_starts_, batch.entry, {}, &Position::index);
  return {std::prev(later)->epoch, batch.entry};
}

std::vector<Position> State::kept_entries() const {
  std::vector<Position> kept;
  kept.reserve(usage_.batches);
  for (const auto& [topic, history] : histories_) {
    for (const Batch& batch : history.batches()) kept.push_back(position_of(batch));
  }
  return kept;
}

Span State::readable_span(std::string_view topic, const wire::Retention& defaults) const {
  const Span kept = history_of(topic).span();
  const auto most =
      ledger_.retention_of(topic).over(defaults).messages.value_or(wire::Retention::unlimited);
  return {kept.end - std::min(most, kept.end - kept.first), kept.end};
}

wire::OwnersReport State::report_owners(std::string_view topic) const {
  wire::OwnersReport report;
  const Claim* best = ledger_.best_live_claim(topic);
  for (const ClaimKey key : ledger_.topic_named(topic).ranking) {
    const Claim& claim = *ledger_.find(key);
    report.claims.push_back({claim.seniority, claim.terms.publisher, claim.terms.strength,
                             claim.terms.shared, claim.live,
                             claim.live && (claim.terms.shared || &claim == best)});
  }
  return report;
}

wire::TopicReport State::report_topic(const std::string& topic,
                                      const wire::Retention& defaults) const {
  const Span span = readable_span(topic, defaults);
  const Topic& kept = ledger_.topic_named(topic);
  return {topic,
          span.first,
          span.end,
          kept.live_claims,
          kept.live_claims > 0 && kept.is_shared,
          ledger_.owner_name(topic),
          kept.generation,
          history_of(topic).bytes(),
          kept.retention.over(defaults)};
}

wire::TopicsReport State::report_topics(std::string_view after,
                                        const wire::Retention& defaults) const {
  wire::TopicsReport report;
  for (auto next = ledger_.topics().upper_bound(after);
       next != ledger_.topics().end() && report.topics.size() < topics_per_page; ++next) {
    report.topics.push_back(report_topic(next->first, defaults));
  }
  return report;
}

}  // namespace tanist::topics
