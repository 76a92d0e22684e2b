#include "coordination/zookeeper/broker_list.hpp"

#include "coordination/zookeeper/records.hpp"

namespace tanist::zk {
namespace {

/// The members, and as many that wait to be added.
constexpr std::size_t max_listed_brokers = 2 * wire::max_members;

}  // namespace

BrokerList::BrokerList(Location location)
    : worker_(std::move(location), [this](Session& session, bool) { return read(session); }) {}

std::vector<std::string> BrokerList::endpoints() {
  worker_.wake();
  const std::lock_guard lock(mutex_);
  return endpoints_;
}

Result<> BrokerList::read(Session& session) {
  Result<std::vector<std::string>> names = session.children(brokers_path);
  TRY(names);
  names->resize(std::min(names->size(), max_listed_brokers));
  std::vector<std::string> endpoints;
  for (const std::string& name : *names) {
    const auto broker = load<BrokerRecord>(session, fmt::format("{}/{}", brokers_path, name));
    TRY(broker);
    if (broker->record) endpoints.push_back(broker->record->endpoint);
  }
  const std::lock_guard lock(mutex_);
  endpoints_ = std::move(endpoints);
  return {};
}

}  // namespace tanist::zk
