#include "client/mqtt/core/claims.hpp"

#include <algorithm>

#include "client/mqtt/core/limits.hpp"
#include "coordination/base/names.hpp"

namespace tanist::mqtt {

TopicClaim::TopicClaim(Cluster& cluster, ClaimTerms terms)
    : terms_(std::move(terms)),
      claim_(cluster.claim(
          terms_, [this](const Answer& answer) { on_status(answer); },
          [this](const Outcome& outcome) { on_outcome(outcome); })) {}

void TopicClaim::await_answer(ClaimUser& user) {
  if (std::ranges::find(waiting_, &user) == waiting_.end()) waiting_.push_back(&user);
}

void TopicClaim::on_status(const Answer& answer) {
  answer_ = answer;
  for (ClaimUser* user : std::exchange(waiting_, {})) user->on_claim_answered();
}

void TopicClaim::publish(const ApplicationMessage& message, const PublishTerms& terms,
                         ClaimUser& user, std::uint64_t ticket) {
  tickets_.emplace_back(&user, ticket);
  claim_->publish(message, terms);
}

void TopicClaim::on_outcome(const Outcome& outcome) {
  const auto [user, ticket] = tickets_.front();
  tickets_.pop_front();
  user->on_outcome(ticket, outcome);
}

std::shared_ptr<TopicClaim> Claims::get(const std::string& topic, const std::optional<Rank>& rank,
                                        const std::string& client_id) {
  if (const auto found = shared_.find(topic); !rank && found != shared_.end()) {
    if (auto claim = found->second.lock(); !claim->is_refused()) return claim;
  }
  if (count_ == Limits::max_total_claims) return nullptr;

  const bool is_relayed =
      std::ranges::any_of(relayed_, [&](const auto& pattern) { return matches(pattern, topic); });
  const auto release = [this](TopicClaim* last) {
    const auto found = shared_.find(last->terms().topic);
    if (found != shared_.end() && found->second.expired()) shared_.erase(found);
    --count_;
    delete last;
  };
  ++count_;
  std::shared_ptr<TopicClaim> claim(
      new TopicClaim(cluster_, {topic, is_relayed, rank, rank ? client_id : ""}), release);
  if (!rank) shared_[topic] = claim;
  return claim;
}

}  // namespace tanist::mqtt
