#include "client/mqtt/metrics.hpp"

#include <fmt/core.h>

#include "coordination/monitoring/metrics.hpp"

namespace tanist::mqtt {
namespace {

using monitoring::Metrics;

void add_by_qos(Metrics& metrics, const std::array<std::uint64_t, 3>& counts) {
  for (std::size_t qos = 0; qos < counts.size(); ++qos)
    metrics.add({{"qos", std::to_string(qos)}}, counts.at(qos));
}

/// The `usual` ones are there from the start, since Prometheus sees no increase in a new series.
void add_by_reason(Metrics& metrics, std::map<std::uint8_t, std::uint64_t> counts,
                   std::initializer_list<std::uint8_t> usual) {
  for (const std::uint8_t code : usual) counts.try_emplace(code, 0);
  for (const auto& [code, count] : counts)
    metrics.add({{"reason", fmt::format("0x{:02X}", code)}}, count);
}

void add_connections(Metrics& metrics, const Report& report) {
  const Stats& stats = report.stats;
  metrics.single("tanist_mqtt_connections", "Clients that are connected.", stats.connections);
  metrics.single("tanist_mqtt_connections_limit", "How many may be.", report.max_connections);
  metrics.single("tanist_mqtt_connects_total", "CONNECTs that it has accepted.", stats.connects);
  metrics.family("tanist_mqtt_closes_total", "Connections that it has closed, by MQTT 5 reason.");
  add_by_reason(metrics, stats.closes, {0x81, 0x82, 0x87, 0x89, 0x8D, 0x8E, 0x97});
  metrics.family("tanist_mqtt_handshake_failures_total", "Handshakes that failed or were refused.");
  metrics.add({{"protocol", "tls"}}, report.failed_tls_handshakes);
  metrics.add({{"protocol", "websocket"}}, report.failed_websocket_handshakes);
  metrics.family("tanist_mqtt_refused_logins_total",
                 "Logins with wrong credentials, and those that found too many waiting.");
  metrics.add({{"cause", "credentials"}}, report.forbidden_logins);
  metrics.add({{"cause", "busy"}}, report.busy_logins);
}

void add_messages(Metrics& metrics, const Stats& stats) {
  metrics.family("tanist_mqtt_received_messages_total", "Messages from clients.");
  add_by_qos(metrics, stats.received);
  metrics.family("tanist_mqtt_sent_messages_total", "Messages to clients.");
  add_by_qos(metrics, stats.sent);
  metrics.family("tanist_mqtt_refused_messages_total", "Messages refused, by MQTT 5 reason.");
  add_by_reason(metrics, stats.refused, {0x83, 0x87, 0x90, 0x97});
  metrics.single("tanist_mqtt_standby_messages_total",
                 "Messages of standbys, which are not stored.", stats.standby);
  metrics.family("tanist_mqtt_undelivered_messages_total",
                 "Messages that a subscriber did not get.");
  metrics.add({{"cause", "missed"}}, stats.missed);
  metrics.add({{"cause", "expired"}}, stats.expired);
  metrics.add({{"cause", "too_large"}}, stats.too_large);
  metrics.single("tanist_mqtt_wills_total", "Wills that it has sent.", stats.wills_sent);
  metrics.single("tanist_mqtt_claims", "Its claims on topics.", stats.claims);
  metrics.single("tanist_mqtt_waiting_bytes", "What waits for the cluster.", stats.waiting_bytes);
}

void add_cluster(Metrics& metrics, const Report& report) {
  const Stats& stats = report.stats;
  metrics.single("tanist_mqtt_gateways", "Live gateways of the cluster.", stats.gateways);
  metrics.single("tanist_mqtt_sessions", "Sessions in the cluster.", stats.sessions);
  metrics.single("tanist_mqtt_sessions_limit", "The value of --max-sessions.", report.max_sessions);
  metrics.single("tanist_mqtt_retained_messages", "Retained messages in the cluster.",
                 stats.retained_messages);
  metrics.single("tanist_mqtt_retained_bytes", "Their size.", stats.retained_bytes);
  metrics.single("tanist_mqtt_retained_limit_bytes", "The value of --max-retained.",
                 report.max_retained_bytes);
  metrics.single("tanist_mqtt_in_flight_bytes",
                 "What all persistent sessions have been sent, and have not acknowledged.",
                 stats.in_flight_bytes);
}

void add_files(Metrics& metrics, const Report& report) {
  metrics.family("tanist_mqtt_reload_errors_total", "Changes to a file that could not be used.");
  metrics.add({{"file", "users"}}, report.users.errors);
  metrics.add({{"file", "tls"}}, report.tls.errors);
  metrics.family("tanist_mqtt_file_broken", "1 while an earlier version of it stays in force.");
  metrics.add({{"file", "users"}}, report.users.is_broken);
  metrics.add({{"file", "tls"}}, report.tls.is_broken);
}

}  // namespace

std::string render_metrics(const Report& report) {
  Metrics metrics;
  metrics.family("tanist_mqtt_info", "Always 1; the label says which program this is.");
  metrics.add({{"version", TANIST_VERSION}}, 1);
  metrics.single("tanist_mqtt_ready", "1 while /readyz answers 200.", report.stats.is_serving);
  metrics.single("tanist_mqtt_restarts_total",
                 "Times that it has closed all its connections, and read the journal anew.",
                 report.stats.restarts);
  add_connections(metrics, report);
  add_messages(metrics, report.stats);
  add_cluster(metrics, report);
  add_files(metrics, report);
  metrics.add_process();
  return metrics.text();
}

}  // namespace tanist::mqtt
