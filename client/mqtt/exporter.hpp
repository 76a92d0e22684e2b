#pragma once

#include <future>

#include "client/mqtt/metrics.hpp"
#include "coordination/monitoring/token.hpp"
#include "coordination/transport/loop.hpp"

namespace tanist::mqtt {

/// Serves /metrics, /healthz and /readyz on a thread of its own. Borrows `loop`, on which it calls
/// `report`, and which must not run once this is destroyed.
class Exporter {
 public:
  Exporter(transport::Loop& loop, std::optional<monitoring::Token> token,
           std::function<Report()> report);

  /// `address` must be numeric.
  Result<> listen(const Address& address);

 private:
  monitoring::Response answer(const monitoring::Request& request);
  std::optional<Report> ask_loop();

  transport::Loop& loop_;
  std::optional<monitoring::Token> token_;  // For /metrics.
  std::function<Report()> report_;
  std::future<Report> asked_;  // HTTP thread only.
  monitoring::HttpServer http_;
};

}  // namespace tanist::mqtt
