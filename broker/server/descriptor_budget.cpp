#include "broker/server/descriptor_budget.hpp"

#include <algorithm>
#include <filesystem>

namespace tanist::server {
namespace {

/// For the data folder, ZooKeeper, the event loops and the listening sockets.
constexpr std::size_t own_descriptors = 36;

/// For what is opened for a moment: files that are read, look-ups, and ZooKeeper's next session.
constexpr std::size_t passing_descriptors = 16;

/// Two lanes go out, with four descriptors each, and an old one may still be closing.
constexpr std::size_t descriptors_per_peer = 12;
constexpr std::size_t lanes_per_peer = 2;

constexpr std::size_t most_http_connections = 64;

/// For clients that have reconnected before their old connection is seen to close.
constexpr std::size_t spare_clients = 64;

/// Room for connections that have yet to say hello, one of which may be a peer's. Every client may
/// be among them after a failover. Each costs memory, so they are limited even if files are not.
constexpr std::size_t fewest_newcomers = 8;
constexpr std::size_t spare_newcomers = 1024;

/// Under a limit that leaves nothing, the broker still tries to serve these.
constexpr std::size_t fewest_clients = 4;

std::size_t less(std::size_t amount, std::size_t part) { return amount - std::min(amount, part); }

}  // namespace

DescriptorBudget::DescriptorBudget(const Settings& settings, std::size_t limit, std::size_t peers)
    : http_connections(std::clamp<std::size_t>(limit / 16, 2, most_http_connections)) {
  peers = std::max(peers, less(settings.voters.size(), 1));
  const std::size_t max_sessions = settings.node.limits.max_sessions;
  // A burst may take every lower number, and all that comes and goes must then fit in the reserve.
  reserve =
      std::min(limit / 4, passing_descriptors + peers * descriptors_per_peer + http_connections);
  can_accept = limit - reserve >
               settings.inherited_descriptors + own_descriptors + peers * descriptors_per_peer;
  const std::size_t left =
      less(limit, settings.inherited_descriptors + own_descriptors +
                      peers * (descriptors_per_peer + lanes_per_peer) + http_connections + reserve);
  const std::size_t room =
      std::max(less(left, std::max(left / 8, fewest_newcomers)), fewest_clients);

  listener.clients = std::min(room, max_sessions + spare_clients);
  listener.sockets =
      listener.clients + peers * lanes_per_peer +
      std::clamp(less(left, listener.clients), fewest_newcomers, max_sessions + spare_newcomers);
  listener.set_by = room < max_sessions + spare_clients
                        ? fmt::format("its limit of open files, ulimit -n, is {}", limit)
                        : "--max-sessions";
  if (room >= max_sessions) return;
  shortfall = fmt::format(
      "the limit of {} open files leaves room for {} clients, and --max-sessions is {}; raise it "
      "with ulimit -n or LimitNOFILE=",
      limit, room, max_sessions);
}

std::size_t count_open_descriptors() {
  std::error_code unknown;
  return static_cast<std::size_t>(
      std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd", unknown)));
}

}  // namespace tanist::server
