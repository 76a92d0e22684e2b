#include "broker/server/monitoring/origins.hpp"

#include <boost/algorithm/string/case_conv.hpp>

namespace tanist::monitoring {
namespace {

constexpr std::string_view http_scheme = "http://";
constexpr const char* loopback_host = "127.0.0.1";

/// The host and the port of a URL or a Host header, spelt in one way.
std::pair<std::string, std::string> site_of(std::string_view text) {
  if (text.starts_with(http_scheme)) text.remove_prefix(http_scheme.size());
  const std::size_t colon = text.ends_with(']') ? std::string_view::npos : text.rfind(':');
  const std::string host = boost::to_lower_copy(std::string(text.substr(0, colon)));
  return {host == "localhost" || host == "[::1]" ? loopback_host : host,
          std::string(colon == std::string_view::npos ? "80" : text.substr(colon + 1))};
}

}  // namespace

/// A web site can point its own name at 127.0.0.1, and its scripts would then be let in as the
/// page's own. It cannot do that with a number. Any port will do, for the sake of tunnels.
bool is_own_host(const Request& request, const Snapshot& snapshot) {
  const std::string host = site_of(request.host).first;
  const bool is_number = host.find_first_not_of("0123456789.") == std::string::npos ||
                         (host.starts_with('[') && host.ends_with(']'));
  return !request.is_on_loopback || is_number ||
         host == site_of(snapshot.brokers.at(snapshot.id).http).first;
}

bool is_page_of_cluster(const Request& request, const Snapshot& snapshot) {
  if (!request.origin.starts_with(http_scheme)) return false;
  const auto site = site_of(request.origin);
  const auto serves_it = [&](const auto& broker) {
    return !broker.second.http.empty() && site_of(broker.second.http) == site;
  };
  if (std::ranges::any_of(snapshot.brokers, serves_it)) return true;

  // A broker that has just started has yet to hear where the others are. So a page from its own
  // host or the browser's may show instead that it has read the cluster's id, which is random.
  const bool is_near = site.first == loopback_host || site.first == site_of(request.host).first;
  return is_near && snapshot.cluster != ClusterId{} &&
         request.parameter("cluster") == fmt::format("{:016x}", snapshot.cluster);
}

}  // namespace tanist::monitoring
