#pragma once

#include "broker/server/settings.hpp"
#include "coordination/transport/loop.hpp"

namespace tanist::server {

/// Warns at the start of a host name in the flags that will not do what it seems to: one that does
/// not resolve, or that stands for a loopback address, as a machine's own name does on Debian.
/// Loop thread only. Borrows `loop`.
class HostCheck {
 public:
  HostCheck(transport::Loop& loop, const Settings& settings);

 private:
  void check_advertised(const std::string& host);

  std::optional<transport::HostWatch> advertised_;
};

}  // namespace tanist::server
