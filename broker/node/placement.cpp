#include "broker/node/placement.hpp"

#include <algorithm>

namespace tanist::node {
namespace {

constexpr Duration time_to_arrive = 1s;

}  // namespace

Result<wire::Placement> PlacementService::place(const wire::AskPlacement& request,
                                                std::uint64_t subscriptions, Instant now) {
  const auto has_failed = [&](BrokerId id) { return std::ranges::count(request.failed, id) > 0; };
  const wire::Configuration& members = leader_.configuration();
  const BrokerId wanted = request.wanted;
  if (wanted != BrokerId{} && !members.is_member(wanted) && !members.is_removed(wanted) &&
      !has_failed(wanted))
    return fail(Errc::refused, "the cluster has no broker {} to read from", wanted);

  std::map<BrokerId, std::uint64_t> loads{{self_, subscriptions}};
  for (const auto& [id, status] : brokers_.readers()) {
    if (status.is_current && leader_.is_up(id) && !has_failed(id)) loads[id] = status.subscriptions;
  }
  for (auto& [id, load] : loads) {
    if (now < expected_[id].until) load = std::max(load, expected_[id].subscriptions);
  }
  // Among equals the leader comes last, since it also sends every entry to the others.
  const auto burden = [&](const auto& one) {
    return std::tuple(one.first != wanted, one.second, one.first == self_);
  };
  const auto [chosen, load] = *std::ranges::min_element(loads, {}, burden);
  expected_[chosen] = {load + 1, now + time_to_arrive};
  return wire::Placement{chosen, brokers_.endpoint_of(chosen)};
}

}  // namespace tanist::node
