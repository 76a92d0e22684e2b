#include "client/src/warm_connections.hpp"

#include <algorithm>

#include "client/src/core/leader_discovery.hpp"
#include "coordination/base/descriptor.hpp"

namespace tanist::client {
namespace {

/// A client that lives only for a moment needs none, and a crowd must not come all at once.
constexpr Duration patience_after_failover = 6s;
constexpr Duration max_patience = 10s;

/// The application must not run out of descriptors for the sake of a faster failover.
bool has_descriptors_to_spare() {
  const int lowest = placeholder_descriptor().get();
  return lowest >= 0 && std::cmp_less(lowest, descriptor_limit() / 4 * 3);
}

}  // namespace

Instant WarmConnections::soon(Instant now, Duration patience) {
  return now + random_.between(patience / 4, patience);
}

void WarmConnections::keep(ClusterId cluster, const std::vector<std::string>& endpoints,
                           Instant now) {
  if (std::exchange(cluster_, cluster) != cluster) links_.clear();
  std::erase_if(links_,
                [&](const auto& link) { return std::ranges::count(endpoints, link.first) == 0; });
  for (const std::string& endpoint : endpoints) {
    Link& link = links_.try_emplace(endpoint, Link{patience_, soon(now, patience_)}).first->second;
    if (!link.dialer && now >= link.dial_at && has_descriptors_to_spare()) dial(endpoint, link);
  }
}

void WarmConnections::dial(const std::string& endpoint, Link& link) {
  const auto on_frames = [this, endpoint](std::span<const wire::Frame> frames) {
    const Result<wire::Reply> reply = wire::decode_reply(frames.back());
    if (const auto* news = reply ? std::get_if<wire::Redirect>(&*reply) : nullptr)
      loop_.post([told = on_elected_, epoch = news->epoch, endpoint] { told(epoch, endpoint); });
  };
  const auto on_closed = [this, &link](const std::string&) {
    const Instant now = steady_now();
    const bool has_lasted = now - link.dial_at > max_patience;
    link.patience = has_lasted ? min_patience : std::min(2 * link.patience, max_patience);
    link.dial_at = soon(now, link.patience);
    link.dialer.reset();
  };
  link.dialer = std::make_unique<transport::Dialer>(
      loop_, endpoint, transport::Dialer::Handlers{on_frames, on_closed}, credentials_,
      LeaderDiscovery::max_dial_timeout);
  link.dialer->set_quiet(true);
  link.dialer->send(wire::encode(wire::Request(wire::WarmHello{cluster_})));
  link.dialer->flush();
}

std::size_t WarmConnections::count() const {
  return static_cast<std::size_t>(std::ranges::count_if(links_, [](const auto& link) {
    return link.second.dialer && link.second.dialer->is_heard();
  }));
}

std::unique_ptr<transport::Dialer> WarmConnections::take(const std::string& endpoint) {
  auto link = links_.extract(endpoint);
  if (!link || !link.mapped().dialer) return nullptr;
  patience_ = patience_after_failover;
  link.mapped().dialer->set_quiet(false);
  return std::move(link.mapped().dialer);
}

}  // namespace tanist::client
