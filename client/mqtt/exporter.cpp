#include "client/mqtt/exporter.hpp"

#include "coordination/monitoring/metrics.hpp"

namespace tanist::mqtt {
namespace {

constexpr std::size_t max_http_connections = 16;
constexpr Duration longest_wait_for_loop = 2s;

}  // namespace

Exporter::Exporter(transport::Loop& loop, std::optional<monitoring::Token> token,
                   std::function<Report()> report)
    : loop_(loop),
      token_(std::move(token)),
      report_(std::move(report)),
      http_([this](const monitoring::Request& request) {
        monitoring::Response response = answer(request);
        response.headers.emplace_back("Cache-Control", "no-store");
        return response;
      }) {}

Result<> Exporter::listen(const Address& address) {
  return http_.listen(address, max_http_connections);
}

monitoring::Response Exporter::answer(const monitoring::Request& request) {
  const std::string_view path = request.path;
  if (path != "/metrics" && path != "/healthz" && path != "/readyz")
    return {404, "there are /metrics, /healthz and /readyz\n"};
  if (path == "/metrics" && token_ && !token_->is_in(request)) return monitoring::Token::refusal();
  const std::optional<Report> report = ask_loop();
  if (!report) return {503, "its event loop is stuck\n"};
  if (path == "/metrics") return {200, render_metrics(*report), monitoring::Metrics::content_type};
  if (path == "/healthz" || report->stats.is_serving) return {200, "ok\n"};
  return {503, "it is starting, or out of touch with the cluster\n"};
}

std::optional<Report> Exporter::ask_loop() {
  // Questions do not pile up for a loop that has yet to answer the last.
  if (asked_.valid() && asked_.wait_for(0s) != std::future_status::ready) return std::nullopt;
  const auto answer = std::make_shared<std::promise<Report>>();
  asked_ = answer->get_future();
  loop_.post([this, answer] { answer->set_value(report_()); });
  if (asked_.wait_for(longest_wait_for_loop) != std::future_status::ready) return std::nullopt;
  return asked_.get();
}

}  // namespace tanist::mqtt
