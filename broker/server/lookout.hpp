#pragma once

#include "broker/server/settings.hpp"
#include "broker/server/watch/watch.hpp"

namespace tanist::server {

/// Opens the watch where the settings say, and adds to each snapshot who and where the brokers are.
/// Loop thread only. Borrows `settings`.
class Lookout {
 public:
  explicit Lookout(const Settings& settings);

  /// Only an address that was asked for is an error if it cannot be had.
  Result<> open();

  /// The HOST:PORT at which a browser finds this broker. Empty if it serves no HTTP.
  const std::string& address() const { return address_; }

  void on_endpoint(BrokerId broker, const std::string& endpoint);
  void on_http(BrokerId broker, const std::string& address);

  bool wants_snapshot() const { return watch_.wants_snapshot(); }
  void show(watch::Snapshot snapshot);

  /// For a broker that has no node yet.
  void show_start(ClusterId cluster, std::string reason);

 private:
  Result<> listen(const Address& address, const Address& numeric);

  const Settings& settings_;
  std::string address_;
  std::map<BrokerId, watch::Whereabouts> brokers_;
  watch::Watch watch_;
};

}  // namespace tanist::server
