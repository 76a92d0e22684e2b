#pragma once

#include "broker/server/settings.hpp"
#include "coordination/transport/listener.hpp"

namespace tanist::server {

/// Shares out the process's limit of open files. The log, the peers and ZooKeeper come first, and
/// clients get what is left.
struct DescriptorBudget {
  /// `peers` is how many other brokers it talks to, once it knows.
  DescriptorBudget(const Settings& settings, std::size_t limit, std::size_t peers = 0);

  std::size_t http_connections;
  transport::Listener::Limits listener;

  /// The highest numbers, which not even a burst of connections may take: see accept_filter.hpp.
  std::size_t reserve;

  /// False if the broker's own descriptors would leave no number below the reserve to accept with.
  bool can_accept;

  /// Empty if the limit has room for `--max-sessions`.
  std::string shortfall;
};

/// How many this process has open.
std::size_t count_open_descriptors();

}  // namespace tanist::server
