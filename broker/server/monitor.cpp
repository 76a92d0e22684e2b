#include "broker/server/monitor.hpp"

#include <spdlog/spdlog.h>

#include "broker/server/descriptor_budget.hpp"

namespace tanist::server {
namespace {

constexpr int default_http_offset = 200;

}  // namespace

Monitor::Monitor(const Settings& settings) : settings_(settings), exporter_(settings.http_token) {
  on_endpoint(settings.id(), settings.advertise.endpoint());
}

Result<> Monitor::open() {
  show_start(ClusterId{}, "it is starting");
  const HttpSettings& http = settings_.http;
  if (!http.is_default) return http.address ? listen(*http.address, http.numeric) : Result<>();

  const int port = settings_.listen.port + default_http_offset;
  const Address local{"127.0.0.1", static_cast<std::uint16_t>(port)};
  const Result<> opened = port <= UINT16_MAX
                              ? listen(local, local)
                              : fail(Errc::io, "cannot serve HTTP: there is no port {}", port);
  if (!opened) spdlog::warn("{}; going on without it (see --http)", opened.error().message);
  return {};
}

Result<> Monitor::listen(const Address& address, const Address& numeric) {
  TRY(exporter_.listen(numeric, DescriptorBudget(settings_, descriptor_limit()).http_connections));
  address_ =
      Address{address.is_unspecified() ? settings_.advertise.host : address.host, address.port}
          .text();
  on_http(settings_.id(), address_);
  if (!numeric.is_loopback() && settings_.credentials && !settings_.http_token) {
    spdlog::warn(
        "--http is beyond loopback and takes no key: anyone who reaches it sees the names of "
        "topics and publishers, unless you give --http-token-file");
  }
  return {};
}

void Monitor::on_endpoint(BrokerId broker, const std::string& endpoint) {
  brokers_[broker].endpoint = endpoint;
}

void Monitor::on_http(BrokerId broker, const std::string& address) {
  brokers_[broker].http = address.empty() ? "" : "http://" + address;
}

void Monitor::show(monitoring::Snapshot snapshot) {
  snapshot.id = settings_.id();
  const std::vector<BrokerId> members = snapshot.stats.configuration.members();
  for (const BrokerId member : members.empty() ? settings_.voters : members)
    snapshot.brokers[member] = brokers_[member];
  snapshot.brokers[snapshot.id] = brokers_[snapshot.id];
  snapshot.started_at = started_at_;
  snapshot.max_clients = settings_.node.limits.max_sessions;
  snapshot.max_topics = settings_.node.limits.max_topics;
  exporter_.show(std::move(snapshot));
}

void Monitor::show_start(ClusterId cluster, std::string reason) {
  show({.cluster = cluster, .unready_reason = std::move(reason)});
}

}  // namespace tanist::server
