#include <array>

#include "client/cli/input.hpp"
#include "client/cli/render.hpp"
#include "coordination/base/units.hpp"

namespace tanist::cli {
namespace {

struct PubFlags {
  std::string topic;
  std::vector<std::string> messages;
  std::vector<std::string> files;
  bool raw = false;
  std::optional<char> delimiter;
  PublisherOptions options;
  MessageOptions each;
  Duration lease = options.lease;
  Duration deadline{};

  bool reads_lines() const { return messages.empty() && files.empty() && !raw; }
};

/// Prints results, and works out the exit code. Called from the client's callbacks.
class Reporter {
 public:
  Reporter(Invocation& invocation, const PubFlags& flags)
      : invocation_(invocation), flags_(flags) {}

  void on(const Receipt& receipt) {
    ++messages_;
    ++counts_.at(static_cast<std::size_t>(receipt.status));
    if (invocation_.flags().json) {
      const bool is_dropped = flags_.options.ack == Ack::none && receipt.status != Status::sent;
      invocation_.print(
          fmt::format(R"({{"event":"result","status":"{}"{}}})",
                      to_string(is_dropped ? Status::dropped : receipt.status),
                      receipt.offset ? fmt::format(R"(,"offset":{})", *receipt.offset) : ""));
    }
    // A run of messages with the same trouble gets one line. Drops come in many runs, and get one
    // in all.
    const bool is_news =
        std::exchange(last_cause_, receipt.cause) != receipt.cause && !receipt.cause.empty();
    if (!is_news || (receipt.status == Status::dropped && count(Status::dropped) > 1)) return;
    const char* verb = receipt.status == Status::unknown    ? "may or may not be stored"
                       : receipt.status == Status::rejected ? "was rejected"
                                                            : "was not stored";
    const bool is_line = flags_.options.gapless && flags_.reads_lines();
    notice(fmt::format("{} {} {}: {}{}", is_line ? "line" : "message", messages_, verb,
                       receipt.cause,
                       receipt.cause.starts_with("it has no mark")
                           ? "; begin it with an integer from 0 to 2^63 - 1, then a space"
                           : ""));
  }

  void on(const Shortfall& shortfall) {
    notice(fmt::format(
        "the takeover has left a gap: the marks {}before {} were no longer kept (--replay-buffer)",
        shortfall.after ? fmt::format("after {} and ", *shortfall.after) : "", shortfall.before));
    if (invocation_.flags().json) {
      invocation_.print(render({{"event", "shortfall"},
                                {"after", or_null(shortfall.after)},
                                {"before", shortfall.before}}));
    }
  }

  Exit exit(bool released) const {
    const bool forgets = flags_.options.ack == Ack::none;
    if (forgets && count(Status::sent) < messages_) {
      notice(fmt::format("of {} messages, {} were dropped", messages_,
                         messages_ - count(Status::sent)));
    } else if (count(Status::rejected) + count(Status::unknown) > 1) {
      notice(fmt::format("of {} messages, {} were rejected and {} are unknown", messages_,
                         count(Status::rejected), count(Status::unknown)));
    }
    if (saw(Status::rejected)) return Exit::failed;
    if (saw(Status::unknown) || saw(Status::dropped)) return Exit::unreachable;
    if (!released && !forgets)
      return report({Errc::unreachable, "the release of the claim was not confirmed"});
    return saw(Status::standby) ? Exit::standby : Exit::done;
  }

 private:
  std::uint64_t count(Status status) const { return counts_.at(static_cast<std::size_t>(status)); }
  bool saw(Status status) const { return count(status) > 0; }

  Invocation& invocation_;
  const PubFlags& flags_;
  std::uint64_t messages_ = 0;
  std::array<std::uint64_t, 6> counts_{};
  std::string last_cause_;
};

/// Takes the mark and its space off the front. Gives nothing, and takes nothing, if there is none.
std::optional<std::uint64_t> take_mark(std::string_view& line) {
  const std::size_t space = line.substr(0, 21).find(' ');
  if (space == std::string_view::npos) return std::nullopt;
  const Result<std::uint64_t> mark = parse_count(line.substr(0, space));
  if (!mark) return std::nullopt;
  line.remove_prefix(space + 1);
  return *mark;
}

Exit run(Invocation& invocation, const PubFlags& flags) {
  // Before the claim, so that a missing file takes the topic from nobody.
  std::vector<std::string> payloads = flags.messages;
  for (const std::string& file : flags.raw ? std::vector<std::string>{"-"} : flags.files) {
    Result<std::string> payload = read_payload(invocation.stop(), file);
    if (!payload) return report(payload.error());
    payloads.push_back(std::move(*payload));
  }

  Reporter reporter(invocation, flags);
  RolePrinter roles(invocation, quote(flags.topic),
                    flags.options.gapless ? "what is sent from here waits for a takeover"
                                          : "nothing sent from here is delivered");
  PublisherOptions options = flags.options;
  options.lease = in_milliseconds(flags.lease);
  if (flags.deadline != Duration::zero()) options.deadline = in_milliseconds(flags.deadline);
  options.timeout = invocation.flags().timeout_or(options.timeout);
  options.linger = std::min(options.linger, options.timeout);
  options.on_shortfall = [&](const Shortfall& shortfall) { reporter.on(shortfall); };
  options.on_role = [&](const RoleChange& change) {
    invocation.keep_client_on_stop();  // Printing the role may find stdout closed.
    roles.on(change);
  };
  if (flags.reads_lines()) invocation.run_until_stopped();
  Publisher publisher = invocation.client().publisher(flags.topic, options);
  invocation.keep_client_on_stop();

  MessageOptions each = flags.each;
  const auto send = [&](std::string_view payload) {
    if (options.gapless) each.mark = take_mark(payload);
    publisher.publish_async(payload, each, [&](const Receipt& receipt) { reporter.on(receipt); });
  };
  for (const std::string& payload : payloads) send(payload);
  const Result<> read =
      flags.reads_lines()
          ? read_lines(invocation.stop(), {payload_ceiling_bytes + 32, send, flags.delimiter})
          : Result<>();
  const bool released = publisher.close();
  return read ? reporter.exit(released) : report(read.error());
}

void declare_input(Command& command, PubFlags& flags) {
  const Flag messages = command.list(
      "MESSAGE", "What to send; without any, each line of stdin as it arrives", flags.messages);
  const auto add_file = [&flags](const std::string& file) {
    flags.files.push_back(file);
    return Result<>();
  };
  const Flag file =
      command.value("--file", "F", "Send the whole file as one message; may be repeated", add_file)
          .repeatable()
          .excludes(messages);
  const Flag raw = command.toggle("--raw", "Send all of stdin as one message", flags.raw)
                       .excludes(messages)
                       .excludes(file);
  command
      .value("--delimiter", "BYTE",
             "Cut stdin at this byte, such as '\\0', and change nothing else",
             into(flags.delimiter, parse_delimiter))
      .excludes(messages)
      .excludes(file)
      .excludes(raw);
  declare_headers(command, flags.each.headers);
  command.toggle("--key", "Make each a key message, at which a subscriber can start",
                 flags.each.key);
}

}  // namespace

void add_pub(Command& program) {
  Command command = program.subcommand("pub", "Publish messages, or each line of stdin",
                                       "tanist pub sports Lakers --name primary --strength 10");
  const auto flags = std::make_shared<PubFlags>();
  PublisherOptions& options = flags->options;
  command.text("TOPIC", "", "The topic to claim", flags->topic).required();
  declare_input(command, *flags);
  command.number("--strength", "The strongest live publisher owns the topic (default 0)",
                 options.strength, INT32_MIN, INT32_MAX);
  command.toggle("--shared", "Let all publishers through, if all ask for it", options.shared);
  command.duration("--lease", "Silence after which a standby takes over", flags->lease, 100ms, 30s);
  command.duration("--deadline", "Time without a message after which a standby takes over",
                   flags->deadline, 10ms, 24h);
  command.choice("--ack", "With none, never wait for the cluster, and count what is dropped",
                 options.ack, {{"committed", Ack::committed}, {"none", Ack::none}});
  command.toggle("--gapless",
                 "Take over without a gap. Each line starts with a rising integer and a space",
                 options.gapless);
  command.size("--replay-buffer", "What a gapless publisher keeps for that", options.replay_bytes,
               1_KiB, 1024_MiB);
  define(command, "How long each message waits for its answer (default 30s)",
         [flags](Invocation& invocation) { return run(invocation, *flags); });
}

}  // namespace tanist::cli
