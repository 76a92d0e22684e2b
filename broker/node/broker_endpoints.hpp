#pragma once

#include <map>
#include <string>
#include <vector>

#include "coordination/base/ids.hpp"

namespace tanist::node {

/// Where the brokers can be reached, as far as this one knows.
class BrokerEndpoints {
 public:
  void set(BrokerId broker, std::string endpoint) { endpoints_[broker] = std::move(endpoint); }

  /// Empty if unknown.
  std::string endpoint_of(BrokerId broker) const {
    const auto found = endpoints_.find(broker);
    return found == endpoints_.end() ? "" : found->second;
  }

  std::vector<std::string> endpoints() const {
    std::vector<std::string> all;
    all.reserve(endpoints_.size());
    for (const auto& [broker, endpoint] : endpoints_) all.push_back(endpoint);
    return all;
  }

 private:
  std::map<BrokerId, std::string> endpoints_;
};

}  // namespace tanist::node
