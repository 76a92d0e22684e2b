#include "broker/topics/state.hpp"

#include <algorithm>

namespace tanist::topics {
namespace {

constexpr std::size_t topics_per_page = 1000;

}  // namespace

Result<Change> State::apply(const storage::Entry& entry) {
  CHECK(entry.position.index == applied_ + 1);
  applied_ = entry.position.index;
  if (entry.data.empty()) return Change{};

  auto command = decode_command(entry.data);
  TRY(command);
  std::optional<std::string> reranked = ledger_.claims_changed_by(*command);
  TRY(ledger_.apply(applied_, *command));
  if (auto* stored = std::get_if<StoreBatch>(&*command)) {
    history_.add(stored->topic, {stored->first_offset, stored->first_offset + stored->count},
                 applied_);
    return Change{Change::Kind::messages, std::move(stored->topic)};
  }
  return reranked ? Change{Change::Kind::claims, std::move(*reranked)} : Change{};
}

wire::OwnersReport State::report_owners(std::string_view topic) const {
  wire::OwnersReport report;
  const auto found = ledger_.topics().find(topic);
  if (found == ledger_.topics().end()) return report;
  for (const ClaimKey key : found->second.ranking) {
    const Claim& claim = *ledger_.find(key);
    report.claims.push_back({claim.seniority, claim.terms.publisher, claim.terms.strength,
                             claim.terms.shared, claim.live, ledger_.owns(claim)});
  }
  return report;
}

wire::TopicsReport State::report_topics(std::string_view after) const {
  wire::TopicsReport report;
  for (auto next = ledger_.topics().upper_bound(after);
       next != ledger_.topics().end() && report.topics.size() < topics_per_page; ++next) {
    const auto& [name, topic] = *next;
    const Span span = history_.span_of(name);
    const Claim* best = ledger_.best_live_claim(name);
    const auto live =
        std::ranges::count_if(topic.ranking, [&](ClaimKey key) { return ledger_.find(key)->live; });
    report.topics.push_back({name, span.first, span.end, static_cast<std::uint64_t>(live),
                             best != nullptr && best->terms.shared, ledger_.owner_name(name)});
  }
  return report;
}

}  // namespace tanist::topics
