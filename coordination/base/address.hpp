#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "coordination/base/result.hpp"

namespace tanist {

/// Where a server listens: an IPv4 address or a host name, and a port.
struct Address {
  std::string host;
  std::uint16_t port = 0;

  auto operator<=>(const Address&) const = default;

  std::string text() const { return fmt::format("{}:{}", host, port); }
  std::string endpoint() const { return fmt::format("tcp://{}:{}", host, port); }

  /// Of a resolved address.
  bool is_loopback() const { return host.starts_with("127."); }
};

/// Reads `HOST:PORT`.
Result<Address> parse_address(std::string_view text);

/// Reads `tcp://HOST:PORT`; the scheme may be left out.
Result<Address> parse_endpoint(std::string_view text);

/// Whether it is four numbers, which need no look-up.
bool is_numeric_host(const std::string& host);

/// Brokers speak only IPv4, and ZooKeeper also IPv6.
enum class Families { ipv4, any };

/// The numeric addresses of a host, at least one. It may wait long for the name service, so
/// whatever has other work to do uses a `Resolver`.
Result<std::vector<std::string>> look_up(const std::string& host, Families families);

}  // namespace tanist
