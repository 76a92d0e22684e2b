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

}  // namespace

Result<Address> parse_address(std::string_view text) {
  const std::vector<std::string> parts = split(text, ':');
  if (parts.size() == 2 && is_host(parts[0])) {
    const auto port = parse_count(parts[1]);
    if (port && *port >= 1 && *port <= UINT16_MAX) {
      return Address{parts[0], static_cast<std::uint16_t>(*port)};
    }
  }
  return fail(Errc::invalid, "{} is not HOST:PORT with a port from 1 to 65535", quote(text));
}

Result<Address> parse_endpoint(std::string_view text) {
  constexpr std::string_view scheme = "tcp://";
  return parse_address(text.starts_with(scheme) ? text.substr(scheme.size()) : text);
}

bool is_numeric_host(const std::string& host) {
  in_addr numbers{};
  return ::inet_pton(AF_INET, host.c_str(), &numbers) == 1;
}

Result<std::vector<std::string>> look_up(const std::string& host, Families families) {
  const bool is_ipv4 = families == Families::ipv4;
  const addrinfo hints{.ai_flags = is_ipv4 ? 0 : AI_ADDRCONFIG,
                       .ai_family = is_ipv4 ? AF_INET : AF_UNSPEC,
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
  return addresses;
}

}  // namespace tanist
