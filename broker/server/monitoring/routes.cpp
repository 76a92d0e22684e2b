#include "broker/server/monitoring/routes.hpp"

#include "broker/server/monitoring/built_in.hpp"
#include "broker/server/monitoring/labels.hpp"
#include "broker/server/monitoring/metrics.hpp"
#include "broker/server/monitoring/origins.hpp"
#include "broker/server/monitoring/status.hpp"
#include "broker/server/monitoring/topics.hpp"
#include "coordination/base/names.hpp"
#include "coordination/base/user_file.hpp"
#include "coordination/monitoring/metrics.hpp"

namespace tanist::monitoring {
namespace {

/// The page runs its own script and no other. It learns where the other brokers are as it runs.
constexpr const char* page_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; "
    "connect-src 'self' http:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

Response serve_json(const Json& json) { return {200, to_line(json) + "\n", "application/json"}; }
Response bad_request(const Error& error) { return {400, error.message + "\n"}; }

Response not_yet() {
  return {.status = 503, .body = "that is not at hand yet\n", .headers{{"Retry-After", "1"}}};
}

Response serve_topics(const Request& request, const TopicSources& topics) {
  const Result<TopicQuery> query = parse_topic_query(request);
  if (!query) return bad_request(query.error());
  const std::shared_ptr<const node::TopicTable> table = topics.table();
  return table ? serve_json(search_topics(*table, *query)) : not_yet();
}

Response serve_topic(const Request& request, const TopicSources& topics) {
  const std::string name = request.parameter("name");
  if (const Result<> valid = within("name", check_topic_name(name)); !valid)
    return bad_request(valid.error());
  const std::optional<node::TopicView> view = topics.view(name);
  return view ? serve_json(render_topic(*view)) : not_yet();
}

/// The routes that the page reads from every broker.
Response serve_data(const Request& request, const Snapshot& snapshot, const TopicSources& topics,
                    const std::optional<Token>& token) {
  const bool has_token = token && token->is_in(request);
  Response response;
  if (request.is_preflight) {
    response.headers = {{"Access-Control-Allow-Headers", "Authorization"},
                        {"Access-Control-Max-Age", "600"}};
  } else if (token && !has_token) {
    response = Token::refusal();
  } else if (request.path == "/status") {
    response = serve_json(render_status(snapshot));
  } else {
    response = (request.path == "/topics" ? serve_topics : serve_topic)(request, topics);
  }
  // Any page may offer the token, and one that has it is let in wherever it is from.
  response.headers.emplace_back("Vary", "Origin");
  if (!request.origin.empty() &&
      (has_token || (token && request.is_preflight) || is_page_of_cluster(request, snapshot)))
    response.headers.emplace_back("Access-Control-Allow-Origin", request.origin);
  return response;
}

/// They say nothing of the cluster, so they need no token.
Response serve_file(std::string_view path) {
  const std::string_view name = path == "/" ? "/page.html" : path;
  const auto file = std::ranges::find(built_in::files, name, &built_in::File::path);
  if (file == built_in::files.end())
    return {404, "there are /, /status, /topics, /topic, /metrics, /healthz and /readyz\n"};
  const std::string_view extension = name.substr(name.rfind('.') + 1);
  return {200,
          std::string(file->text),
          fmt::format("text/{}; charset=utf-8", extension == "js" ? "javascript" : extension),
          {{"Content-Security-Policy", page_policy}}};
}

Response route(const Request& request, const Snapshot& snapshot, const TopicSources& topics,
               const std::optional<Token>& token) {
  if (!is_own_host(request, snapshot))
    return {421, "on loopback, ask for this broker by its address or as localhost\n"};
  const std::string_view path = request.path;
  if (path == "/healthz") {
    const auto trouble = why_unhealthy(snapshot);
    return {trouble ? 503U : 200U, trouble.value_or("ok") + "\n"};
  }
  if (path == "/readyz") return {why_unready(snapshot) ? 503U : 200U, describe(snapshot) + "\n"};
  if (path == "/metrics") {
    if (token && !token->is_in(request)) return Token::refusal();
    return {200, render_metrics(snapshot), Metrics::content_type};
  }
  if (path == "/status" || path == "/topics" || path == "/topic")
    return serve_data(request, snapshot, topics, token);
  return serve_file(path);
}

}  // namespace

Response answer(const Request& request, const Snapshot& snapshot, const TopicSources& topics,
                const std::optional<Token>& token) {
  Response response = route(request, snapshot, topics, token);
  response.headers.emplace_back("Cache-Control", "no-store");
  response.headers.emplace_back("X-Content-Type-Options", "nosniff");
  return response;
}

}  // namespace tanist::monitoring
