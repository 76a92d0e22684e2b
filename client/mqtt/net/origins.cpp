#include "client/mqtt/net/origins.hpp"

#include <boost/algorithm/string/case_conv.hpp>

#include "coordination/base/address.hpp"
#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"

namespace tanist::mqtt::net {
namespace {

struct Origin {
  std::string host;
  std::string text;  // In lower case, and without its scheme's usual port.
};

std::optional<Origin> parse_origin(std::string_view given) {
  std::string text = boost::to_lower_copy(std::string(given), std::locale::classic());
  if (text == "null") return Origin{"", text};
  constexpr std::string_view separator = "://";
  const std::size_t scheme_size = text.find(separator);
  if (scheme_size == 0 || scheme_size == std::string::npos || !is_printable(text))
    return std::nullopt;
  std::string host = text.substr(scheme_size + separator.size());
  if (const std::size_t colon = host.rfind(':');
      colon != std::string::npos && !host.ends_with(']')) {
    const auto port = parse_count(std::string_view(host).substr(colon + 1));
    if (!port || *port > UINT16_MAX) return std::nullopt;
    host.erase(colon);
    if ((text.starts_with("http:") && *port == 80) || (text.starts_with("https:") && *port == 443))
      text.erase(text.rfind(':'));
  }
  if (host.empty() || host.find_first_of("/?#@*, ") != std::string::npos) return std::nullopt;
  return Origin{host, text};
}

bool is_loopback_host(const std::string& host) {
  return host == "localhost" || host == "[::1]" ||
         (is_numeric_host(host) && Address{host}.is_loopback());
}

}  // namespace

Result<> Origins::add(std::string_view origin) {
  const std::optional<Origin> parsed = origin == "*" ? Origin{"", "*"} : parse_origin(origin);
  if (!parsed) {
    return fail(Errc::invalid,
                "{} is not '*', or SCHEME://HOST[:PORT] without a path or a wildcard",
                quote(origin));
  }
  listed_.insert(parsed->text);
  return {};
}

bool Origins::allows(std::string_view origin) const {
  if (listed_.contains("*")) return true;
  const std::optional<Origin> parsed = parse_origin(origin);
  if (!parsed) return false;
  return listed_.empty() ? is_loopback_host(parsed->host) : listed_.contains(parsed->text);
}

}  // namespace tanist::mqtt::net
