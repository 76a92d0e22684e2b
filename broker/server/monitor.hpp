#pragma once

#include "broker/server/monitoring/exporter.hpp"
#include "broker/server/settings.hpp"

namespace tanist::server {

/// Opens the exporter where the settings say, and adds to each snapshot who and where the brokers
/// are. Loop thread only. Borrows `settings`.
class Monitor {
 public:
  explicit Monitor(const Settings& settings);

  /// Only an address that was asked for is an error if it cannot be had.
  Result<> open();

  /// The HOST:PORT at which a browser finds this broker. Empty if it serves no HTTP.
  const std::string& address() const { return address_; }

  void on_endpoint(BrokerId broker, const std::string& endpoint);
  void on_http(BrokerId broker, const std::string& address);

  monitoring::Exporter& exporter() { return exporter_; }
  void show(monitoring::Snapshot snapshot);

  /// For a broker that has no node yet.
  void show_start(ClusterId cluster, std::string reason);

 private:
  Result<> listen(const Address& address, const Address& numeric);

  const Settings& settings_;
  const WallTime started_at_ = wall_now();
  std::string address_;
  std::map<BrokerId, monitoring::BrokerAddresses> brokers_;
  monitoring::Exporter exporter_;
};

}  // namespace tanist::server
