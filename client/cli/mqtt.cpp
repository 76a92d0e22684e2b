#include <nlohmann/json.hpp>

#include "client/cli/invocation.hpp"
#include "client/cli/password_prompt.hpp"
#include "client/mqtt/access/passwords.hpp"
#include "client/mqtt/access/users_editor.hpp"
#include "client/mqtt/server.hpp"
#include "coordination/base/names.hpp"
#include "coordination/wire/frame.hpp"

namespace tanist::cli {
namespace {

struct AddUserFlags {
  std::string file;
  mqtt::UserChange change;
  bool uses_certificate = false;
};

Command::Parser pattern_into(std::vector<std::string>& patterns) {
  return
      [&patterns](const std::string& text) { return check_pattern(patterns.emplace_back(text)); };
}

Result<Exit> run_gateway(Invocation& invocation, const mqtt::ServerSettings& flags) {
  mqtt::ServerSettings settings = flags;
  const CommonFlags& common = invocation.flags();
  settings.service.zookeeper = common.zookeeper;
  settings.service.client = {.name = common.name,
                             .timeout = common.timeout_or(ClientOptions{}.timeout),
                             .key_file = common.key_file.value_or("")};
  invocation.run_until_stopped();
  TRY(mqtt::serve(std::move(settings), invocation.stop(), [&] { invocation.say_ready(); }));
  return Exit::done;
}

Result<Exit> run_add_user(Invocation& invocation, const AddUserFlags& flags) {
  mqtt::UserChange change = flags.change;
  TRY(check_name("user's", change.name));
  if (!flags.uses_certificate) {
    const auto password = read_new_password(invocation.stop(), mqtt::max_password_bytes);
    TRY(password);
    const Result<std::string> hash = mqtt::hash_password(*password);
    TRY(hash);
    change.password_hash = *hash;
  }
  const Result<bool> is_new = mqtt::save_user(flags.file, change);
  TRY(is_new);
  invocation.print(
      invocation.flags().json
          ? nlohmann::ordered_json{{"user", change.name}, {"added", *is_new}}.dump()
          : fmt::format("{} the user {}", *is_new ? "added" : "changed", quote(change.name)));
  if (*is_new && change.publish.empty() && change.subscribe.empty() && change.share.empty())
    notice("it may connect, and nothing more; see --publish and --subscribe");
  return Exit::done;
}

void declare_listeners(Command& command, mqtt::ServerSettings& settings) {
  command.value("--listen", "HOST:PORT",
                fmt::format("Where to serve MQTT (default {})", settings.listen.text()),
                into(settings.listen, parse_address));
  const Flag websocket = command.value("--websocket", "HOST:PORT", "Also serve it over WebSocket",
                                       into(settings.websocket, parse_address));
  command
      .value("--origin", "URL",
             "A site whose pages may use the WebSocket, or '*' (default: those on loopback)",
             [&settings](const std::string& text) { return settings.origins.add(text); })
      .repeatable()
      .needs(websocket);
  command.value("--http", "HOST:PORT", "Serve /metrics, /healthz and /readyz",
                into(settings.http, parse_address));
  command.value("--http-token-file", "FILE", "/metrics needs this token",
                into(settings.http_token, monitoring::Token::read));
}

void declare_access(Command& command, mqtt::ServerSettings& settings) {
  const Flag users =
      command.text("--users", "FILE", "Who may connect, and what each may do", settings.users_file);
  const Flag certificate =
      command.text("--tls-cert", "FILE", "Use TLS on both ports, with this certificate chain",
                   settings.certificate_file);
  const Flag key = command.text("--tls-key", "FILE", "Its private key", settings.key_file);
  certificate.needs(key.needs(certificate));
  command
      .text("--tls-ca", "FILE", "Let users log in with certificates from these authorities",
            settings.authorities_file)
      .needs(certificate)
      .needs(users);
  command.toggle("--insecure", "Listen beyond loopback without --users", settings.insecure);
}

void declare_limits(Command& command, mqtt::Limits& limits) {
  const auto count = [&](const std::string& name, std::string_view help, std::size_t& target) {
    command.number(name, fmt::format("{} (default {})", help, target), target, 1, 10'000'000);
  };
  command.size("--max-packet", "The largest packet", limits.max_packet_bytes, 64,
               wire::message_ceiling_bytes);
  count("--max-connections", "Clients of this gateway", limits.max_connections);
  command.duration("--connect-timeout", "Time for a handshake, and then until the CONNACK",
                   limits.connect_timeout, 10ms, 1h);
  command.duration("--max-keep-alive", "The longest keep-alive of an MQTT 5 client (default: any)",
                   limits.max_keep_alive, 1s, std::chrono::seconds(UINT16_MAX));
  count("--max-sessions", "Sessions in the cluster", limits.max_sessions);
  command.duration("--max-session-expiry", "How long a session may outlive its connection",
                   limits.max_session_expiry, 1s, std::chrono::days(3650));
  count("--max-subscriptions", "Subscriptions of one session", limits.max_subscriptions);
  command.size("--max-retained", "All retained messages, and apart from them all wills",
               limits.max_retained_bytes, 0, 4096_MiB);
}

void add_add_user(Command& parent) {
  Command command = parent.subcommand(
      "add-user", "Add or change a user; the password is asked for, or read from stdin",
      "tanist mqtt add-user plc --users users.json --publish 'plant/#'");
  const auto flags = std::make_shared<AddUserFlags>();
  mqtt::UserChange& change = flags->change;
  command.text("NAME", "", "The user's name", change.name).required();
  command.text("--users", "FILE", "The users file, which is made if it is missing", flags->file)
      .required();
  const auto patterns = [&](const char* name, const char* help, std::vector<std::string>& target) {
    return command.value(name, "PATTERN", help, pattern_into(target)).repeatable();
  };
  const Flag publish = patterns("--publish", "Topics that it may publish to", change.publish);
  patterns("--subscribe", "Topics that it may subscribe to", change.subscribe);
  patterns("--share", "Topics that it may have shared subscriptions to", change.share);
  command
      .number("--strength", "Rank it among the publishers of those topics", change.strength,
              INT32_MIN, INT32_MAX)
      .needs(publish);
  command.toggle("--certificate", "It has no password, but a certificate with NAME as common name",
                 flags->uses_certificate);
  define(command, "Not used", flags, run_add_user);
}

}  // namespace

void add_mqtt(Command& program) {
  Command command = program.subcommand("mqtt", "Run a gateway for MQTT 3.1.1 and MQTT 5 clients",
                                       "tanist mqtt --websocket 127.0.0.1:8083");
  const auto settings = std::make_shared<mqtt::ServerSettings>();
  declare_listeners(command, *settings);
  declare_access(command, *settings);
  command
      .value("--relay", "PATTERN", "Relay QoS 0 messages on these topics, and never store them",
             pattern_into(settings->service.relayed))
      .repeatable();
  declare_limits(command, settings->service.limits);
  define(command, waits_for_cluster, settings, run_gateway);
  add_add_user(command);
}

}  // namespace tanist::cli
