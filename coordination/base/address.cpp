#include "coordination/base/address.hpp"

#include <algorithm>
#include <cctype>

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

}  // namespace tanist
