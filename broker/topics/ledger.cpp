#include "broker/topics/ledger.hpp"

#include <algorithm>

#include "coordination/base/overloaded.hpp"

namespace tanist::topics {
namespace {

Error unknown_claim() { return fail(Errc::corrupt, "a command about an unknown claim"); }

}  // namespace

Result<> Ledger::apply(Index index, const Command& command) {
  return std::visit(
      Overloaded{
          [&](const OpenClaim& c) { return open(index, c); },
          [&](const SuspendClaim& c) { return set_live(c.key, false); },
          [&](const ReviveClaim& c) { return set_live(c.key, true); },
          [&](const EndClaim& c) { return end(c.key); },
          [&](const StoreBatch& c) { return store(c); },
          [&](const RefuseBatch& c) { return keep_verdict(c.tag, c.ruling, Offset{}); },
      },
      command);
}

Result<> Ledger::open(Index index, const OpenClaim& command) {
  if (!claims_.try_emplace(command.key, Claim{command.key, command.terms, index}).second) {
    return fail(Errc::corrupt, "a claim that is opened twice");
  }
  std::vector<ClaimKey>& ranking = topics_[command.terms.topic].ranking;
  const auto first_weaker = std::ranges::partition_point(ranking, [&](ClaimKey key) {
    return claims_.at(key).terms.strength >= command.terms.strength;
  });
  ranking.insert(first_weaker, command.key);
  return {};
}

Result<> Ledger::set_live(ClaimKey key, bool live) {
  const auto claim = claims_.find(key);
  if (claim == claims_.end()) return unknown_claim();
  claim->second.live = live;
  return {};
}

Result<> Ledger::end(ClaimKey key) {
  const auto claim = claims_.find(key);
  if (claim == claims_.end()) return unknown_claim();
  const auto topic = topics_.find(claim->second.terms.topic);
  std::erase(topic->second.ranking, key);
  if (topic->second.ranking.empty() && topic->second.end == Offset{0}) topics_.erase(topic);
  claims_.erase(claim);
  return {};
}

Result<> Ledger::store(const StoreBatch& command) {
  const auto topic = topics_.find(command.topic);
  if (topic == topics_.end() || topic->second.end != command.first_offset) {
    return fail(Errc::corrupt, "a batch that does not continue its topic");
  }
  TRY(keep_verdict(command.tag, wire::Ruling::committed, command.first_offset));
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

Offset Ledger::end_of(std::string_view topic) const {
  const auto found = topics_.find(topic);
  return found == topics_.end() ? Offset{0} : found->second.end;
}

const Claim* Ledger::best_live_claim(std::string_view topic) const {
  const auto found = topics_.find(topic);
  if (found == topics_.end()) return nullptr;
  for (const ClaimKey key : found->second.ranking) {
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
  using Name = std::optional<std::string>;
  return std::visit(Overloaded{
                        [](const OpenClaim& open) -> Name { return open.terms.topic; },
                        [](const StoreBatch&) -> Name { return std::nullopt; },
                        [](const RefuseBatch&) -> Name { return std::nullopt; },
                        [this](const auto& change) -> Name {
                          const Claim* claim = find(change.key);
                          return claim == nullptr ? Name() : claim->terms.topic;
                        },
                    },
                    command);
}

}  // namespace tanist::topics
