#include "broker/topics/ledger.hpp"

#include <algorithm>

#include "coordination/base/overloaded.hpp"

namespace tanist::topics {
namespace {

Error unknown_claim() { return fail(Errc::corrupt, "a command about an unknown claim"); }

}  // namespace

Result<Ledger> Ledger::restore(Topics topics, std::vector<Claim> claims) {
  Ledger ledger;
  ledger.topics_ = std::move(topics);
  std::ranges::sort(claims, {}, &Claim::seniority);
  for (Claim& claim : claims) TRY(ledger.open(std::move(claim)));
  return ledger;
}

Result<> Ledger::apply(Index index, const Command& command) {
  return std::visit(
      Overloaded{
          [&](const OpenClaim& c) {
            return open({c.key, c.terms, index});
          },
          [&](const SuspendClaim& c) { return set_live(c.key, false); },
          [&](const ReviveClaim& c) { return set_live(c.key, true); },
          [&](const EndClaim& c) { return end(c.key); },
          [&](const StoreBatch& c) { return store(index, c); },
          [&](const RefuseBatch& c) { return keep_verdict(c.tag, c.ruling, Offset{}); },
          [&](const TrimTopics&) { return Result<>(); },
          [&](const SetRetention& c) {
            topics_[c.topic].retention = c.changes.over(retention_of(c.topic));
            drop_if_unused(c.topic);
            return Result<>();
          },
          [&](const DeleteTopic& c) {
            Topic& topic = topics_[c.topic];
            topic.end = {};
            topic.generation = {};
            topic.retention = {};
            drop_if_unused(c.topic);
            return Result<>();
          },
      },
      command);
}

Result<> Ledger::open(Claim claim) {
  if (claims_.contains(claim.key)) return fail(Errc::corrupt, "a claim that is opened twice");
  std::vector<ClaimKey>& ranking = topics_[claim.terms.topic].ranking;
  const auto first_weaker = std::ranges::partition_point(ranking, [&](ClaimKey key) {
    return claims_.at(key).terms.strength >= claim.terms.strength;
  });
  const ClaimKey key = *ranking.insert(first_weaker, claim.key);
  if (claim.live) count_live(claim, true);
  ++claim_counts_[key.session];
  claims_.emplace(key, std::move(claim));
  return {};
}

void Ledger::count_live(const Claim& claim, bool live) {
  Topic& topic = topics_.at(claim.terms.topic);
  topic.live_claims = live ? topic.live_claims + 1 : topic.live_claims - 1;
  if (live) topic.is_shared = claim.terms.shared;
}

Result<> Ledger::set_live(ClaimKey key, bool live) {
  const auto claim = claims_.find(key);
  if (claim == claims_.end()) return unknown_claim();
  if (std::exchange(claim->second.live, live) != live) count_live(claim->second, live);
  return {};
}

Result<> Ledger::end(ClaimKey key) {
  TRY(set_live(key, false));
  const auto claim = claims_.find(key);
  std::erase(topics_.at(claim->second.terms.topic).ranking, key);
  drop_if_unused(claim->second.terms.topic);
  if (--claim_counts_.at(key.session) == 0) claim_counts_.erase(key.session);
  claims_.erase(claim);
  return {};
}

void Ledger::drop_if_unused(const std::string& topic) {
  const Topic& kept = topics_.at(topic);
  const wire::Retention& retention = kept.retention;
  const bool has_setting = retention.messages || retention.bytes || retention.microseconds;
  if (kept.ranking.empty() && kept.end == Offset{0} && !has_setting) topics_.erase(topic);
}

Result<> Ledger::store(Index index, const StoreBatch& command) {
  const auto topic = topics_.find(command.topic);
  if (topic == topics_.end() || topic->second.end != command.first_offset || command.count == 0) {
    return fail(Errc::corrupt, "a batch that does not continue its topic");
  }
  TRY(keep_verdict(command.tag, wire::Ruling::committed, command.first_offset));
  if (command.first_offset == Offset{0}) topic->second.generation = Generation{raw(index)};
  topic->second.end = command.first_offset + command.count;
  return {};
}

Result<> Ledger::keep_verdict(const BatchTag& tag, wire::Ruling ruling, Offset first_offset) {
  const auto found = claims_.find(tag.key);
  if (found == claims_.end()) return unknown_claim();
  Claim& claim = found->second;
  std::erase_if(claim.verdicts,
                [&](const KeptVerdict& kept) { return kept.sequence < tag.lowest_awaited; });
  claim.verdicts.push_back({tag.sequence, ruling, first_offset});
  claim.next_sequence = tag.sequence + 1;
  return {};
}

const Claim* Ledger::find(ClaimKey key) const {
  const auto claim = claims_.find(key);
  return claim == claims_.end() ? nullptr : &claim->second;
}

std::vector<ClaimKey> Ledger::claims_of(SessionId session) const {
  std::vector<ClaimKey> keys;
  for (auto claim = claims_.lower_bound({session, HandleId{0}});
       claim != claims_.end() && claim->first.session == session; ++claim) {
    keys.push_back(claim->first);
  }
  return keys;
}

std::size_t Ledger::count_claims_of(SessionId session) const {
  const auto found = claim_counts_.find(session);
  return found == claim_counts_.end() ? 0 : found->second;
}

const Topic& Ledger::topic_named(std::string_view name) const {
  static const Topic none;
  const auto found = topics_.find(name);
  return found == topics_.end() ? none : found->second;
}

const Claim* Ledger::best_live_claim(std::string_view topic) const {
  for (const ClaimKey key : topic_named(topic).ranking) {
    if (const Claim& claim = claims_.at(key); claim.live) return &claim;
  }
  return nullptr;
}

bool Ledger::owns(const Claim& claim) const {
  return claim.live && (claim.terms.shared || best_live_claim(claim.terms.topic) == &claim);
}

std::string Ledger::owner_name(std::string_view topic) const {
  const Claim* best = best_live_claim(topic);
  return best == nullptr || best->terms.shared ? "" : best->terms.publisher;
}

std::optional<std::string> Ledger::claims_changed_by(const Command& command) const {
  if (const auto* open = std::get_if<OpenClaim>(&command)) return open->terms.topic;
  const Claim* claim = std::visit(
      [this](const auto& change) -> const Claim* {
        if constexpr (requires { change.key; }) return find(change.key);
        return nullptr;
      },
      command);
  return claim == nullptr ? std::nullopt : std::optional(claim->terms.topic);
}

}  // namespace tanist::topics
