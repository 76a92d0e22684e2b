#pragma once

#include "client/mqtt/net/origins.hpp"
#include "client/mqtt/service.hpp"
#include "coordination/base/address.hpp"
#include "coordination/base/stop_signal.hpp"
#include "coordination/monitoring/token.hpp"

namespace tanist::mqtt {

/// A path that is empty is not given.
struct ServerSettings {
  ServiceSettings service;
  Address listen{"127.0.0.1", 1883};
  std::optional<Address> websocket;
  std::optional<Address> http;
  std::optional<monitoring::Token> http_token;
  net::Origins origins;
  std::string users_file;
  std::string certificate_file;
  std::string key_file;
  std::string authorities_file;
  bool insecure = false;
};

/// Runs a gateway on this thread until `stop` is raised. What is wrong with its files or addresses
/// is returned before the cluster is asked. What the cluster refuses is thrown as `Exception`.
Result<> serve(ServerSettings settings, const StopSignal& stop,
               const std::function<void()>& on_ready);

}  // namespace tanist::mqtt
