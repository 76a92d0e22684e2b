#include "coordination/zookeeper/ensemble.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "coordination/base/text.hpp"

namespace tanist::zk {
namespace {

/// How long the first session waits for the remaining names once it could begin.
constexpr Duration wait_for_all_names = 100ms;

constexpr Duration refresh_interval = 1s;

/// A sound server has let us in before the first probe.
constexpr Duration first_probe_delay = 100ms;

/// A probe counts against the server's limit too, so it is short and rare.
constexpr Duration probe_time = 200ms;
constexpr Duration probe_interval = 2s;

}  // namespace

Ensemble::Ensemble(const Location& location, std::function<void()> on_answer)
    : resolver_(Families::any, std::move(on_answer)),
      all_awaited_until_(steady_now() + wait_for_all_names) {
  for (const std::string& server : split(location.servers, ',')) {
    if (const Result<Address> address = parse_address(server)) servers_.push_back(*address);
  }
}

std::vector<Address> Ensemble::addresses() const {
  std::vector<Address> addresses;
  for (const Address& server : servers_) {
    const Resolution found = resolver_.known(server.host);
    if (found.is_pending() && steady_now() < all_awaited_until_) return {};
    for (const std::string& host : found.addresses) addresses.push_back({host, server.port});
  }
  std::ranges::sort(addresses);
  return addresses;
}

void Ensemble::poll(bool connected) {
  if (connected) {
    probe_.reset();
    probe_at_.reset();
    const std::lock_guard lock(mutex_);
    closes_connections_.clear();
    return;
  }
  const Instant now = steady_now();
  if (now >= refresh_at_) {
    refresh_at_ = now + refresh_interval;
    for (const Address& server : servers_) resolver_.refresh(server.host);
  }
  probe(now);
}

// The C client does not say why a connection ended. A server that is over its limit closes one at
// once, whereas one that has no quorum waits for the first request.
void Ensemble::probe(Instant now) {
  if (!probe_at_) probe_at_ = now + first_probe_delay;
  if (probe_) {
    const bool was_closed = probe_->finding() == PortProbe::Finding::closed;
    if (!was_closed && now < probe_until_) return;
    probe_.reset();
    const std::lock_guard lock(mutex_);
    if (was_closed || closes_connections_ == probed_)
      closes_connections_ = was_closed ? probed_ : "";
  }
  if (now < *probe_at_) return;
  const std::vector<Address> all = addresses();
  if (all.empty()) return;
  const Address& next = all[probes_++ % all.size()];
  probe_.emplace(next);
  probed_ = next.text();
  probe_until_ = now + probe_time;
  probe_at_ = now + probe_interval;
}

std::string Ensemble::trouble() const {
  std::vector<std::string> causes;
  for (const Address& server : servers_) {
    std::string cause = resolver_.known(server.host).trouble(server.host);
    if (!cause.empty() && std::ranges::count(causes, cause) == 0)
      causes.push_back(std::move(cause));
  }
  if (const std::lock_guard lock(mutex_); !closes_connections_.empty()) {
    causes.push_back(closes_connections_ +
                     " closes each connection at once, as ZooKeeper does when it has too many from "
                     "this address (maxClientCnxns in zoo.cfg, 60 by default)");
  }
  return fmt::to_string(fmt::join(causes, "; "));
}

}  // namespace tanist::zk
