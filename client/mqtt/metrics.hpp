#pragma once

#include <string>

#include "client/mqtt/core/stats.hpp"

namespace tanist::mqtt {

/// How the reading of a file has gone since the start.
struct Reloads {
  std::uint64_t errors = 0;
  bool is_broken = false;  // So an earlier version is in force.
};

/// What a gateway shows over HTTP.
struct Report {
  Stats stats;
  std::uint64_t max_connections = 0;
  std::uint64_t max_sessions = 0;
  std::uint64_t max_retained_bytes = 0;
  std::uint64_t failed_tls_handshakes = 0;
  std::uint64_t failed_websocket_handshakes = 0;
  std::uint64_t forbidden_logins = 0;
  std::uint64_t busy_logins = 0;
  Reloads users;
  Reloads tls;
};

std::string render_metrics(const Report& report);

}  // namespace tanist::mqtt
