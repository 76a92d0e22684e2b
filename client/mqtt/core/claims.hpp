#pragma once

#include <deque>
#include <unordered_map>

#include "client/mqtt/core/cluster.hpp"

namespace tanist::mqtt {

/// Waits for a claim, or for the outcome of its messages, and must live until that has come.
class ClaimUser {
 public:
  virtual ~ClaimUser() = default;
  virtual void on_claim_answered() = 0;
  virtual void on_outcome(std::uint64_t ticket, const Outcome& outcome) = 0;
};

/// A claim on a topic, which lasts as long as somebody holds it.
class TopicClaim {
 public:
  TopicClaim(Cluster& cluster, ClaimTerms terms);

  const ClaimTerms& terms() const { return terms_; }

  /// Nothing while the cluster has not said.
  const std::optional<Answer>& answer() const { return answer_; }
  bool is_refused() const { return answer_ && answer_->is_failure(); }
  void await_answer(ClaimUser& user);

  void publish(const ApplicationMessage& message, const PublishTerms& terms, ClaimUser& user,
               std::uint64_t ticket);

 private:
  void on_status(const Answer& answer);
  void on_outcome(const Outcome& outcome);

  ClaimTerms terms_;
  std::optional<Answer> answer_;
  std::vector<ClaimUser*> waiting_;
  std::deque<std::pair<ClaimUser*, std::uint64_t>> tickets_;
  std::unique_ptr<Cluster::Claim> claim_;
};

/// A gateway's claims. It must outlive them.
class Claims {
 public:
  Claims(Cluster& cluster, std::vector<std::string> relayed)
      : cluster_(cluster), relayed_(std::move(relayed)) {}

  /// All who have no rank get the same one for a topic, unless that has been refused. Null if the
  /// gateway has its limit of claims.
  std::shared_ptr<TopicClaim> get(const std::string& topic, const std::optional<Rank>& rank = {},
                                  const std::string& client_id = {});
  std::size_t count() const { return count_; }

 private:
  Cluster& cluster_;
  std::vector<std::string> relayed_;
  std::unordered_map<std::string, std::weak_ptr<TopicClaim>> shared_;
  std::size_t count_ = 0;
};

}  // namespace tanist::mqtt
