#pragma once

#include "coordination/base/keys.hpp"
#include "coordination/wire/queries.hpp"

namespace tanist::client {

struct ProbeResult {
  /// A leader's own word, or else that of the broker with the latest epoch.
  std::optional<wire::StatusReport> report;
  std::string failure;  // Of the last broker that gave none.

  bool is_from_leader() const { return report && report->reporter.as_optional() == report->leader; }
};

/// Asks these brokers, and those that they name, how they see the cluster. It returns once a leader
/// or every broker has answered, or else after `patience`. `cluster` may be 0, for any.
ProbeResult probe_status(const std::vector<std::string>& endpoints, ClusterId cluster,
                         const std::optional<Credentials>& credentials, Duration patience);

/// Asks only these brokers, and returns the reports of those that answer within `patience`.
std::vector<wire::StatusReport> probe_each(const std::vector<std::string>& endpoints,
                                           ClusterId cluster,
                                           const std::optional<Credentials>& credentials,
                                           Duration patience);

}  // namespace tanist::client
