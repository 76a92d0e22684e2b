#include "client/mqtt/core/publish_targets.hpp"

#include "coordination/base/names.hpp"
#include "coordination/base/text.hpp"

namespace tanist::mqtt {
namespace {

/// A shared claim keeps native publishers that do not share from its topic.
constexpr Duration longest_idle_claim = 1min;

/// Nobody waits for a message at QoS 0, so each of a flood would otherwise ask the leader anew.
constexpr Duration refusal_ttl = 1s;

constexpr Duration sweep_interval = 5s;

}  // namespace

bool PublishTargets::resolve_alias(Publish& publish) {
  if (!publish.alias) return true;
  std::string& topic = publish.message.topic;
  if (*publish.alias == 0 || *publish.alias > Limits::max_aliases) {
    peer_.fail({Reason::topic_alias_invalid,
                fmt::format("a topic alias is from 1 to {}", Limits::max_aliases)});
    return false;
  }
  std::string& known = aliases_[*publish.alias];
  if (topic.empty()) {
    topic = known;
  } else {
    known = topic.substr(0, max_name_bytes + 1);  // A longer one is refused all the same.
  }
  if (topic.empty()) peer_.fail({Reason::protocol_error, "a topic alias has not been set"});
  return !topic.empty();
}

std::shared_ptr<TopicClaim> PublishTargets::claim_for(const ApplicationMessage& message,
                                                      Answer& refusal) {
  const auto found = targets_.find(message.topic);
  Target* target = found == targets_.end() ? nullptr : &found->second;
  const Result<AskedRank> asked =
      read_rank(message.properties.user, target != nullptr ? target->asked : rank_);
  if (!asked) {
    refusal = {Reason::implementation_specific, asked.error().message};
    return nullptr;
  }
  const Instant now = peer_.context.now;
  if (target == nullptr || target->asked != *asked ||
      (target->claim->is_refused() &&
       (message.qos != Qos::at_most_once || now - target->opened_at > refusal_ttl)))
    target = open(message.topic, *asked, refusal);
  if (target == nullptr) return nullptr;

  target->used_at = now;
  if (!target->claim->terms().is_relayed || message.qos == Qos::at_most_once) return target->claim;
  refusal = {Reason::implementation_specific, "the topic is relayed, so it takes only QoS 0"};
  return nullptr;
}

PublishTargets::Target* PublishTargets::open(const std::string& topic, const AskedRank& asked,
                                             Answer& refusal) {
  refusal = may_publish(*peer_.user, topic);
  if (refusal.is_failure()) return nullptr;
  const Result<std::optional<Rank>> rank = rank_for(*peer_.user, topic, asked);
  if (!rank) {
    refusal = {Reason::not_authorized, rank.error().message};
    return nullptr;
  }
  targets_.erase(topic);
  auto claim = targets_.size() < Limits::max_claims
                   ? peer_.context.claims.get(topic, *rank, peer_.key.client_id)
                   : nullptr;
  if (claim) return &(targets_[topic] = {std::move(claim), asked, peer_.context.now});
  refusal = {Reason::quota_exceeded,
             fmt::format("a connection publishes to {} topics at most, and a gateway to {}",
                         Limits::max_claims, Limits::max_total_claims)};
  return nullptr;
}

void PublishTargets::tick() {
  const Instant now = peer_.context.now;
  if (now < next_sweep_) return;
  next_sweep_ = now + sweep_interval;
  std::erase_if(targets_, [now](const auto& each) {
    const Target& target = each.second;
    return !target.claim->terms().rank && now - target.used_at > longest_idle_claim;
  });
}

}  // namespace tanist::mqtt
