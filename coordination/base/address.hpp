#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "coordination/base/result.hpp"

namespace tanist {

/// Where a server listens: an IP address or a host name, and a port.
struct Address {
  std::string host;  // Without brackets.
  std::uint16_t port = 0;

  auto operator<=>(const Address&) const = default;

  std::string text() const {
    return is_ipv6() ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
  }
  std::string endpoint() const { return "tcp://" + text(); }

  bool is_ipv6() const { return host.find(':') != std::string::npos; }

  /// Whether it stands for all of a machine's addresses.
  bool is_unspecified() const { return host == "0.0.0.0" || host == "::"; }

  /// Of a resolved address.
  bool is_loopback() const { return host.starts_with("127.") || host == "::1"; }
};

/// Reads `HOST:PORT` or `[IPV6]:PORT`. An IPv6 address gets its one canonical spelling.
Result<Address> parse_address(std::string_view text);

/// Reads `tcp://HOST:PORT`; the scheme may be left out.
Result<Address> parse_endpoint(std::string_view text);

/// Whether it is an IP address, which needs no look-up.
bool is_numeric_host(const std::string& host);

/// A broker listens on one address, and Tanist 0.1 only on IPv4. So a name's IPv6 addresses stand
/// for a broker only if it has no others.
enum class Families { ipv4_first, any };

/// The numeric addresses of a host, at least one. It may wait long for the name service, so
/// whatever has other work to do uses a `Resolver`.
Result<std::vector<std::string>> look_up(const std::string& host, Families families);

}  // namespace tanist
