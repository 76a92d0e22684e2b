#include "client/bridge/bridge.hpp"

#include "client/bridge/frames.hpp"
#include "client/cli/render.hpp"
#include "client/cli/topic_flags.hpp"
#include "coordination/base/names.hpp"

namespace tanist::cli {
namespace {

using namespace bridge;

struct InFlags : InSettings {
  ClaimFlags claim;
};

struct OutFlags : OutSettings {
  ReadingFlags reading;
};

/// Each takes three of the 1,023 sockets that ZeroMQ allows.
constexpr std::size_t max_endpoints = 256;

Command::Parser endpoint_into(std::vector<Endpoint>& endpoints, Side side) {
  return [&endpoints, side](const std::string& text) -> Result<> {
    const Result<Endpoint> endpoint = read_endpoint(side, text);
    TRY(endpoint);
    if (std::ranges::count(endpoints, *endpoint) > 0)
      return fail(Errc::invalid, "{} is given twice", quote(text));
    if (endpoints.size() == max_endpoints)
      return fail(Errc::invalid, "a bridge has at most {} endpoints", max_endpoints);
    endpoints.push_back(*endpoint);
    return {};
  };
}

void declare_sockets(Command& command, Settings& settings) {
  const Flag bind = command.value("--bind", "ENDPOINT",
                                  "Listen at PORT (on 127.0.0.1), tcp://HOST:PORT or ipc://PATH",
                                  endpoint_into(settings.endpoints, Side::bind));
  const Flag connect = command.value("--connect", "ENDPOINT", "Dial a program that listens there",
                                     endpoint_into(settings.endpoints, Side::connect));
  bind.repeatable().excludes(connect.repeatable());
  command.toggle("--topic-frame", "The first frame of each message is its topic's name",
                 settings.topic_frame);
  command.number("--queue",
                 fmt::format("Messages that wait in ZeroMQ, for each peer (default {})",
                             settings.queue_messages),
                 settings.queue_messages, 1, 1'000'000);
}

Result<> check(const InFlags& settings) {
  if (has_wildcard(settings.topic) && !settings.topic_frame)
    return fail(Errc::invalid, "a TOPIC with wildcards needs --topic-frame");
  const PublisherOptions& options = settings.claim.options;
  if (options.shared && settings.claim.deadline != Duration::zero())
    return fail(Errc::invalid, "a shared topic has no owner, so it has no deadline");
  if (options.ack == Ack::none && settings.socket == SocketKind::rep)
    return fail(Errc::invalid, "--ack none is not for --socket rep, whose OK means committed");
  // A claim that is refused in the background would end the bridge, for one message's sake.
  if (options.ack == Ack::none && has_wildcard(settings.topic))
    return fail(Errc::invalid, "--ack none needs a TOPIC without wildcards");
  for (const auto& [name, value] : settings.claim.each.headers) {
    if (name.starts_with(frame_header_prefix))
      return fail(Errc::invalid, "--header: {} is reserved for the message's frames", quote(name));
  }
  return {};
}

Result<> check(const OutSettings& settings) {
  const bool has_hub = settings.socket == SocketKind::req;
  if (has_hub && settings.endpoints.size() > 1)
    return fail(Errc::invalid, "--socket req takes one endpoint; run a bridge for each hub");
  if (has_hub && settings.patience != Duration::zero())
    return fail(Errc::invalid, "--patience is only for --socket pub");
  if (!has_hub && settings.resend_after != Duration::zero())
    return fail(Errc::invalid, "--resend-after is only for --socket req");
  return {};
}

Result<> run(Invocation& invocation, InFlags flags) {
  flags.message_options = flags.claim.each;
  flags.publisher_options = [&](const std::string& topic) {
    PublisherOptions options = options_of(flags.claim, invocation.flags());
    options.on_role =
        after_ready(invocation, {invocation, quote(topic), "nothing sent through here is delivered",
                                 flags.topic_frame ? std::optional(topic) : std::nullopt});
    return options;
  };
  WarningLog warnings;
  return run_in({std::bind_front(&Invocation::client, &invocation), [&] { invocation.say_ready(); },
                 invocation.stop(), warnings},
                flags);
}

Result<> run(Invocation& invocation, OutFlags flags) {
  const Result<SubscribeOptions> chosen = options_of(flags.reading);
  TRY(chosen);
  SubscribeOptions& options = flags.subscribe_options = *chosen;
  WarningLog warnings;
  // With `--slow latest` there may be a gap before every message.
  const bool is_told_once = !options.durable.empty() && options.slow != Slow::latest;
  options.on_gap = [&, is_told_once](const Gap& gap) {
    if (!invocation.flags().json) return warnings.warn(describe(gap));
    print(invocation, gap);
    if (is_told_once && !invocation.output().drain()) notice(describe(gap));
  };
  options.on_deleted = [&](const std::string& deleted) { print_deletion(invocation, deleted); };
  options.on_rewind = [&](const Rewind& rewind) {
    print(invocation, rewind, !options.durable.empty());
  };
  options.on_role = after_ready(
      invocation, {invocation, fmt::format("{} on {}", quote(options.durable), quote(flags.topic)),
                   "nothing goes out from here"});
  const auto on_ready = [&] {
    invocation.keep_client_on_stop();  // For the last acknowledgement.
    invocation.say_ready();
  };
  return run_out(
      {std::bind_front(&Invocation::client, &invocation), on_ready, invocation.stop(), warnings},
      flags);
}

template <class Flags>
Result<Exit> check_and_run(Invocation& invocation, const Flags& flags) {
  if (flags.endpoints.empty())
    return fail(Errc::invalid, "--bind or --connect is required (see --help)");
  TRY(check_pattern(flags.topic));
  TRY(check(flags));
  invocation.run_until_stopped();
  TRY(run(invocation, flags));
  return Exit::done;
}

void add_in(Command& parent) {
  Command command = parent.subcommand("in", "Publish what ZeroMQ programs send",
                                      "tanist bridge in cameras --socket rep --bind 5555");
  const auto settings = std::make_shared<InFlags>();
  command
      .text("TOPIC", "", "The topic to claim; with --topic-frame it may have wildcards",
            settings->topic)
      .required();
  command
      .choice("--socket", "rep for REQ senders, who get OK once it is committed; sub for PUB ones",
              settings->socket, {{"rep", SocketKind::rep}, {"sub", SocketKind::sub}})
      .required();
  declare_sockets(command, *settings);
  declare_claim(command, settings->claim);
  define(command, "How long each message waits for its answer (default 30s)", settings,
         check_and_run<InFlags>);
}

void add_out(Command& parent) {
  Command command =
      parent.subcommand("out", "Send a topic's messages to ZeroMQ programs",
                        "tanist bridge out cameras --socket req --connect 5556 --durable hub");
  const auto settings = std::make_shared<OutFlags>();
  command.text("TOPIC", "", "The topic; it may have wildcards", settings->topic).required();
  command
      .choice("--socket", "pub for SUB receivers; req for a REP hub, which confirms each message",
              settings->socket, {{"pub", SocketKind::pub}, {"req", SocketKind::req}})
      .required();
  declare_sockets(command, *settings);
  command.duration("--patience",
                   "For pub: how long a full receiver delays the others (default 1s; no limit with "
                   "--last, --from, --since or --durable)",
                   settings->patience, 10ms, 24h);
  command.duration("--resend-after",
                   "For req: also send again after this long with no reply (default: never)",
                   settings->resend_after, 100ms, 24h);
  declare_reading(command, settings->reading, "passed on");
  define(command, waits_for_cluster, settings, check_and_run<OutFlags>);
}

}  // namespace

void add_bridge(Command& program) {
  Command command = program.subcommand("bridge", "Connect unchanged ZeroMQ programs to a topic",
                                       "tanist bridge in cameras --socket rep --bind 5555");
  add_in(command);
  add_out(command);
}

}  // namespace tanist::cli
