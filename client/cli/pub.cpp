#include <array>

#include "client/cli/input.hpp"
#include "client/cli/ring.hpp"
#include "client/cli/topic_flags.hpp"
#include "coordination/base/units.hpp"

namespace tanist::cli {
namespace {

struct PubFlags : ClaimFlags {
  std::optional<std::string> topic;
  RingFlags ring;
  std::vector<std::string> messages;
  std::vector<std::string> files;
  bool raw = false;
  std::optional<char> delimiter;

  bool reads_lines() const { return messages.empty() && files.empty() && !raw; }
};

/// What is wrong with the mark of a gapless line.
enum class MarkFault { none, missing, out_of_range };

/// Prints results, and works out the exit code. Called from the client's callbacks.
class Reporter {
 public:
  Reporter(Invocation& invocation, const PubFlags& flags)
      : invocation_(invocation), flags_(flags) {}

  void on(const Receipt& receipt, MarkFault fault = MarkFault::none) {
    if (receipt.status != Status::rejected) fault = MarkFault::none;
    ++messages_;
    ++counts_.at(static_cast<std::size_t>(receipt.status));
    if (invocation_.flags().json) {
      const bool is_dropped = flags_.options.ack == Ack::none && receipt.status != Status::sent;
      invocation_.print(
          fmt::format(R"({{"event":"result","status":"{}"{}}})",
                      to_string(is_dropped ? Status::dropped : receipt.status),
                      receipt.offset ? fmt::format(R"(,"offset":{})", *receipt.offset) : ""));
    }
    const bool is_repeat = std::exchange(last_cause_, receipt.cause) == receipt.cause;
    if (!is_repeat && repeats_ > 0)
      notice(fmt::format("the same goes for the {} after it", std::exchange(repeats_, 0)));
    // Each bad mark is a mistake of its own, which the user has to find.
    if (fault == MarkFault::none && !deserves_notice(receipt, is_repeat)) {
      const bool failed = receipt.status == Status::rejected || receipt.status == Status::unknown;
      if (is_repeat && failed) ++repeats_;
      return;
    }
    const bool is_line = flags_.options.gapless && flags_.reads_lines();
    notice(fmt::format("{} {} {}: {}{}", is_line ? "line" : "message", messages_,
                       verb_for(receipt.status), receipt.cause,
                       fault == MarkFault::missing
                           ? "; begin it with an integer from 0 to 2^63 - 1, then a space"
                           : ""));
  }

  void on(const Shortfall& shortfall) {
    had_shortfall_ = true;
    notice(fmt::format(
        "the takeover has left a gap: the marks {}before {} were no longer kept (--replay-buffer)",
        shortfall.after ? fmt::format("after {} and ", *shortfall.after) : "", shortfall.before));
    if (invocation_.flags().json) {
      invocation_.print(render({{"event", "shortfall"},
                                {"after", or_null(shortfall.after)},
                                {"before", shortfall.before}}));
    }
  }

  Result<Exit> exit(bool released) const {
    const bool is_unacked = flags_.options.ack == Ack::none;
    if (is_unacked && count(Status::sent) < messages_) {
      notice(fmt::format("of {} messages, {} were dropped", messages_,
                         messages_ - count(Status::sent)));
    } else if (flags_.options.relay && count(Status::rejected) + count(Status::dropped) > 1) {
      notice(fmt::format("of {} messages, {} were rejected and {} were dropped", messages_,
                         count(Status::rejected), count(Status::dropped)));
    } else if (count(Status::rejected) + count(Status::unknown) > 1) {
      notice(fmt::format("of {} messages, {} were rejected and {} are unknown", messages_,
                         count(Status::rejected), count(Status::unknown)));
    }
    if (saw(Status::rejected) || had_shortfall_) return Exit::failed;
    if (saw(Status::unknown) || saw(Status::dropped)) return Exit::unreachable;
    if (!released && !is_unacked)
      return fail(Errc::unreachable, "the release of the claim was not confirmed");
    return saw(Status::standby) ? Exit::standby : Exit::done;
  }

 private:
  const char* verb_for(Status status) const {
    if (status == Status::unknown) return "may or may not be stored";
    if (status == Status::rejected) return "was rejected";
    if (status == Status::standby) return "was not needed";
    return flags_.options.relay ? "was dropped" : "was not stored";
  }

  /// A run of messages with the same cause gets one line, and its length when it ends. All drops
  /// get one.
  bool deserves_notice(const Receipt& receipt, bool is_repeat) const {
    if (receipt.status == Status::dropped) return count(Status::dropped) == 1;
    return !is_repeat && !receipt.cause.empty();
  }

  std::uint64_t count(Status status) const { return counts_.at(static_cast<std::size_t>(status)); }
  bool saw(Status status) const { return count(status) > 0; }

  Invocation& invocation_;
  const PubFlags& flags_;
  std::uint64_t messages_ = 0;
  std::array<std::uint64_t, 6> counts_{};
  std::string last_cause_;
  std::uint64_t repeats_ = 0;
  bool had_shortfall_ = false;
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

/// All but lines. They are read first, so that a missing file takes the topic from nobody.
Result<std::vector<std::string>> read_payloads(const StopSignal& stop, const PubFlags& flags) {
  std::vector<std::string> payloads = flags.messages;
  for (const std::string& file : flags.raw ? std::vector<std::string>{"-"} : flags.files) {
    Result<std::string> payload = read_payload(stop, file);
    TRY(payload);
    payloads.push_back(std::move(*payload));
  }
  return payloads;
}

Result<> send_all(const StopSignal& stop, const PubFlags& flags,
                  const std::vector<std::string>& payloads, const LineSplitter::Sink& send) {
  for (const std::string& payload : payloads) send(payload);
  constexpr std::size_t room_for_a_mark = 32;
  return flags.reads_lines()
             ? read_lines(stop, {payload_ceiling_bytes + room_for_a_mark, send, flags.delimiter})
             : Result<>();
}

Result<Exit> run_on_ring(Invocation& invocation, PubFlags flags) {
  if (flags.topic) flags.messages.insert(flags.messages.begin(), *flags.topic);  // A ring has none.
  if (flags.topic && (flags.raw || flags.delimiter || !flags.files.empty()))
    return fail(Errc::invalid, "MESSAGE excludes --file, --raw and --delimiter");
  const auto payloads = read_payloads(invocation.stop(), flags);
  TRY(payloads);
  RingWriter ring(flags.ring.name, flags.ring.options);
  Reporter reporter(invocation, flags);
  const std::size_t most = std::min(ring.max_message_bytes(), payload_ceiling_bytes);
  const std::string too_large =
      fmt::format("it is larger than {}, the most for {}", format_size(most),
                  most == payload_ceiling_bytes ? "pub" : "this ring (--ring-size)");
  const auto send = [&](std::string_view payload) {
    reporter.on(payload.size() <= most
                    ? Receipt{Status::sent, ring.write(payload, flags.each.is_key)}
                    : Receipt{Status::rejected, {}, too_large});
  };
  TRY(send_all(invocation.stop(), flags, *payloads, send));
  return reporter.exit(true);
}

Result<Exit> run(Invocation& invocation, const PubFlags& flags) {
  if (!flags.ring.name.empty()) return run_on_ring(invocation, flags);
  if (!flags.topic) return fail(Errc::invalid, "TOPIC is required (see --help)");
  if (flags.options.relay && flags.options.gapless)
    return fail(Errc::invalid, "--gapless is not for --relay, whose messages may be lost");
  const auto payloads = read_payloads(invocation.stop(), flags);
  TRY(payloads);

  Reporter reporter(invocation, flags);
  RolePrinter roles(invocation, quote(*flags.topic),
                    flags.options.gapless ? "what is sent from here waits for a takeover"
                                          : "nothing sent from here is delivered");
  PublisherOptions options = options_of(flags, invocation.flags());
  options.on_shortfall = [&](const Shortfall& shortfall) { reporter.on(shortfall); };
  options.on_role = [&](const RoleChange& change) {
    invocation.keep_client_on_stop();  // Printing the role may find stdout closed.
    roles.on(change);
  };
  if (flags.reads_lines()) invocation.run_until_stopped();
  Publisher publisher = invocation.client().publisher(*flags.topic, options);
  invocation.keep_client_on_stop();

  MessageOptions each = flags.each;
  std::optional<std::uint64_t> last_mark;
  const auto send = [&](std::string_view payload) {
    MarkFault fault = MarkFault::none;
    if (options.gapless) {
      each.mark = take_mark(payload);
      if (each.mark > last_mark && *each.mark <= INT64_MAX) {
        last_mark = each.mark;
      } else {
        fault = each.mark ? MarkFault::out_of_range : MarkFault::missing;
      }
    }
    publisher.publish_async(
        payload, each, [&reporter, fault](const Receipt& receipt) { reporter.on(receipt, fault); });
  };
  const Result<> read = send_all(invocation.stop(), flags, *payloads, send);
  const bool was_standby = publisher.role() == Role::standby;
  const bool released = publisher.close();
  if (options.gapless && was_standby)
    notice("leaving as a standby: marks that the owner has not sent are no longer kept here");
  return read ? reporter.exit(released) : read.error();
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
}

}  // namespace

void add_pub(Command& program) {
  Command command = program.subcommand("pub", "Publish messages, or each line of stdin",
                                       "tanist pub sports Lakers --name primary --strength 10");
  const auto flags = std::make_shared<PubFlags>();
  PublisherOptions& options = flags->options;
  command.text("TOPIC", "", "The topic to claim; left out with --ring", flags->topic);
  declare_input(command, *flags);
  const Flag ring = declare_ring_to_write(command, flags->ring);
  for (const Flag of_a_topic : declare_claim(command, *flags)) of_a_topic.excludes(ring);
  const Flag gapless = command.toggle(
      "--gapless", "Take over without a gap. Each line starts with a rising integer and a space",
      options.gapless);
  gapless.excludes(ring);
  command
      .size("--replay-buffer", "What a gapless publisher keeps for that", options.replay_bytes,
            1_KiB, 1024_MiB)
      .needs(gapless)
      .excludes(ring);
  define(command, "How long each message waits for its answer (default 30s)", flags, run);
}

}  // namespace tanist::cli
