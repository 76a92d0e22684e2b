#include "coordination/base/address.hpp"

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "coordination/base/descriptor.hpp"
#include "coordination/base/names.hpp"
#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"

namespace tanist {
namespace {

bool is_host(std::string_view host) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_';
  };
  return !host.empty() && host.size() <= max_name_bytes && std::ranges::all_of(host, allowed);
}

/// An IPv4 address that is written as an IPv6 one becomes itself.
std::optional<std::string> canonical_ipv6(const std::string& text) {
  in6_addr address{};
  if (text.find('\0') != std::string::npos || ::inet_pton(AF_INET6, text.c_str(), &address) != 1)
    return std::nullopt;
  std::array<char, INET6_ADDRSTRLEN> spelt{};
  return IN6_IS_ADDR_V4MAPPED(&address)
             ? ::inet_ntop(AF_INET, &address.s6_addr[12], spelt.data(), spelt.size())
             : ::inet_ntop(AF_INET6, &address, spelt.data(), spelt.size());
}

std::optional<std::string> read_host(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']'))
    return canonical_ipv6(std::string(text.substr(1, text.size() - 2)));
  return is_host(text) ? std::optional<std::string>(text) : std::nullopt;
}

}  // namespace

Result<Address> parse_address(std::string_view text) {
  if (const std::size_t colon = text.rfind(':'); colon != std::string_view::npos) {
    const std::optional<std::string> host = read_host(text.substr(0, colon));
    const auto port = parse_count(text.substr(colon + 1));
    if (host && port && *port >= 1 && *port <= UINT16_MAX)
      return Address{*host, static_cast<std::uint16_t>(*port)};
  }
  return fail(
      Errc::invalid, "{} is not HOST:PORT with a port from 1 to 65535{}", quote(text),
      std::ranges::count(text, ':') > 1 ? "; write IPv6 as in [::1]:7001, without a zone" : "");
}

Result<Address> parse_endpoint(std::string_view text) {
  constexpr std::string_view scheme = "tcp://";
  return parse_address(text.starts_with(scheme) ? text.substr(scheme.size()) : text);
}

bool is_numeric_host(const std::string& host) {
  in_addr numbers{};
  return ::inet_pton(AF_INET, host.c_str(), &numbers) == 1 || canonical_ipv6(host);
}

Result<std::vector<std::string>> look_up(const std::string& host, Families families) {
  const addrinfo hints{.ai_flags = families == Families::any ? AI_ADDRCONFIG : 0,
                       .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  errno = 0;
  if (const int code = ::getaddrinfo(host.c_str(), nullptr, &hints, &found); code != 0) {
    // Without a descriptor for /etc/hosts, glibc says that there is no such name.
    const int cause = code == EAI_SYSTEM || errno == EMFILE ? errno : 0;
    return fail(Errc::io, "cannot find the host {}: {}", quote(host),
                cause != 0 ? describe_system_error(cause) : ::gai_strerror(code));
  }
  std::vector<std::string> addresses;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> numbers{};
    ::getnameinfo(each->ai_addr, each->ai_addrlen, numbers.data(), numbers.size(), nullptr, 0,
                  NI_NUMERICHOST);
    addresses.emplace_back(numbers.data());
  }
  ::freeaddrinfo(found);
  const auto is_ipv6 = [](const std::string& each) { return Address{each}.is_ipv6(); };
  if (families == Families::ipv4_first && !std::ranges::all_of(addresses, is_ipv6))
    std::erase_if(addresses, is_ipv6);
  return addresses;
}

}  // namespace tanist
