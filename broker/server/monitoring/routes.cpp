#include "broker/server/monitoring/routes.hpp"

#include <boost/algorithm/string/case_conv.hpp>

#include "broker/server/monitoring/built_in.hpp"
#include "broker/server/monitoring/labels.hpp"
#include "broker/server/monitoring/metrics.hpp"
#include "broker/server/monitoring/status.hpp"
#include "coordination/monitoring/metrics.hpp"

namespace tanist::monitoring {
namespace {

/// The page runs its own script and no other. It learns where the other brokers are as it runs.
constexpr const char* page_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; "
    "connect-src 'self' http:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// The host and the port of a URL or a Host header, spelt in one way.
std::pair<std::string, std::string> site_of(std::string_view text) {
  constexpr std::string_view scheme = "http://";
  if (text.starts_with(scheme)) text.remove_prefix(scheme.size());
  const std::size_t colon = text.ends_with(']') ? std::string_view::npos : text.rfind(':');
  const std::string host = boost::to_lower_copy(std::string(text.substr(0, colon)));
  return {host == "localhost" || host == "[::1]" ? "127.0.0.1" : host,
          std::string(colon == std::string_view::npos ? "80" : text.substr(colon + 1))};
}

/// A web site can point its own name at 127.0.0.1, and its scripts would then be let in as the
/// page's own. It cannot do that with a number. Any port will do, for the sake of tunnels.
bool is_own_host(const Request& request, const Snapshot& snapshot) {
  const std::string host = site_of(request.host).first;
  return !request.is_on_loopback || host.find_first_not_of("0123456789.") == std::string::npos ||
         host == site_of(snapshot.brokers.at(snapshot.id).http).first;
}

bool is_page_of_cluster(std::string_view origin, const Snapshot& snapshot) {
  return origin.starts_with("http://") &&
         std::ranges::any_of(snapshot.brokers, [&](const auto& broker) {
           return !broker.second.http.empty() && site_of(broker.second.http) == site_of(origin);
         });
}

Response serve_status(const Request& request, const Snapshot& snapshot) {
  Response response{200, to_line(render_status(snapshot)) + "\n", "application/json"};
  response.headers.emplace_back("Vary", "Origin");
  if (is_page_of_cluster(request.origin, snapshot))
    response.headers.emplace_back("Access-Control-Allow-Origin", request.origin);
  return response;
}

Response serve_file(std::string_view text, std::string_view type) {
  return {200,
          std::string(text),
          fmt::format("text/{}; charset=utf-8", type),
          {{"Content-Security-Policy", page_policy}}};
}

Response route(const Request& request, const Snapshot& snapshot) {
  if (!is_own_host(request, snapshot))
    return {421, "on loopback, ask for this broker by its address or as localhost\n"};
  const std::string_view path = request.path;
  if (path == "/healthz") {
    const auto trouble = why_unhealthy(snapshot);
    return {trouble ? 503U : 200U, trouble.value_or("ok") + "\n"};
  }
  if (path == "/readyz") return {why_unready(snapshot) ? 503U : 200U, describe(snapshot) + "\n"};
  if (path == "/metrics") return {200, render_metrics(snapshot), Metrics::content_type};
  if (path == "/status") return serve_status(request, snapshot);
  if (path == "/") return serve_file(built_in::html, "html");
  if (path == "/page.css") return serve_file(built_in::css, "css");
  if (path == "/page.js") return serve_file(built_in::js, "javascript");
  return {404, "there are /, /status, /metrics, /healthz and /readyz\n"};
}

}  // namespace

Response answer(const Request& request, const Snapshot& snapshot) {
  Response response = route(request, snapshot);
  response.headers.emplace_back("Cache-Control", "no-store");
  response.headers.emplace_back("X-Content-Type-Options", "nosniff");
  return response;
}

}  // namespace tanist::monitoring
