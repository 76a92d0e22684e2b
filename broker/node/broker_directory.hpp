#pragma once

#include <map>
#include <string>
#include <vector>

#include "coordination/wire/configuration.hpp"
#include "coordination/wire/peer_protocol.hpp"

namespace tanist::node {

/// Where the brokers can be reached and what they run, as far as this one knows.
class BrokerDirectory {
 public:
  void set_endpoint(BrokerId broker, std::string endpoint) {
    endpoints_[broker] = std::move(endpoint);
  }
  void on_connected(BrokerId broker, wire::Offer offer) {
    offers_[broker] = std::move(offer);
    on_heard(broker);
  }
  void on_lost(BrokerId broker) {
    offers_.erase(broker);
    readers_.erase(broker);
  }
  void on_status(BrokerId broker, const wire::ReaderStatus& status) { readers_[broker] = status; }

  // Followers say nothing to each other, so only a pre-vote shows one that is frozen or cut off.
  void on_pre_vote_sent(BrokerId broker, Instant now) { unanswered_.try_emplace(broker, now); }
  void on_heard(BrokerId broker) { unanswered_.erase(broker); }

  /// It is connected, and has left no pre-vote unanswered for long.
  bool answers(BrokerId broker, Instant now) const {
    const auto asked = unanswered_.find(broker);
    return offers_.contains(broker) && (asked == unanswered_.end() || now - asked->second < 2s);
  }

  /// What each follower last said of its readers, to this broker as its leader.
  const std::map<BrokerId, wire::ReaderStatus>& readers() const { return readers_; }

  /// Empty if unknown.
  std::string endpoint_of(BrokerId broker) const {
    const auto found = endpoints_.find(broker);
    return found == endpoints_.end() ? "" : found->second;
  }

  /// Null unless it is connected to this broker, or is this broker.
  const wire::Offer* offer_of(BrokerId broker) const {
    const auto found = offers_.find(broker);
    return found == offers_.end() ? nullptr : &found->second;
  }

  /// Those at which a client may find the leader.
  std::vector<std::string> endpoints_of_voters(const wire::Configuration& configuration) const {
    std::vector<std::string> all;
    for (const BrokerId voter : configuration.voters) {
      if (endpoints_.contains(voter)) all.push_back(endpoints_.at(voter));
    }
    return all;
  }

 private:
  std::map<BrokerId, std::string> endpoints_;
  std::map<BrokerId, wire::Offer> offers_;
  std::map<BrokerId, wire::ReaderStatus> readers_;
  std::map<BrokerId, Instant> unanswered_;
};

}  // namespace tanist::node
