#include <poll.h>

#include <array>

#include "client/cli/invocation.hpp"
#include "client/cli/line_splitter.hpp"
#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"

namespace tanist::cli {
namespace {

struct PubFlags {
  std::string topic;
  std::vector<std::string> messages;
  PublisherOptions options;
  Duration lease = options.lease;
};

/// Prints roles and results, and works out the exit code. Called from the client's callbacks.
class Reporter {
 public:
  Reporter(Invocation& invocation, const std::string& topic)
      : invocation_(invocation), topic_(quote(topic)) {}

  void on(const RoleChange& change) {
    const std::optional<Role> before = std::exchange(role_, change.role);
    if (before != change.role && invocation_.flags().json) {
      invocation_.print(fmt::format(R"({{"event":"role","role":"{}"}})", to_string(change.role)));
    }
    if (change.role == Role::standby) {
      notice(fmt::format("standing by: {} owns {}, so nothing sent from here is delivered",
                         change.owner.empty() ? "nobody" : quote(change.owner), topic_));
    } else if (before == Role::standby) {
      notice("now the owner of " + topic_);
    }
  }

  void on(const Receipt& receipt) {
    ++messages_;
    ++counts_.at(static_cast<std::size_t>(receipt.status));
    if (invocation_.flags().json) {
      invocation_.print(
          fmt::format(R"({{"event":"result","status":"{}"{}}})", to_string(receipt.status),
                      receipt.offset ? fmt::format(R"(,"offset":{})", *receipt.offset) : ""));
    }
    // A run of messages with the same trouble gets one line.
    if (std::exchange(last_cause_, receipt.cause) == receipt.cause || receipt.cause.empty()) return;
    notice(fmt::format(
        "message {} {}: {}", messages_,
        receipt.status == Status::rejected ? "was rejected" : "may or may not be stored",
        receipt.cause));
  }

  Exit exit(bool released) const {
    if (count(Status::rejected) + count(Status::unknown) > 1) {
      notice(fmt::format("of {} messages, {} were rejected and {} are unknown", messages_,
                         count(Status::rejected), count(Status::unknown)));
    }
    if (saw(Status::rejected)) return Exit::failed;
    if (saw(Status::unknown)) return Exit::unreachable;
    if (!released) return report({Errc::unreachable, "the release of the claim was not confirmed"});
    return saw(Status::standby) ? Exit::standby : Exit::done;
  }

 private:
  std::uint64_t count(Status status) const { return counts_.at(static_cast<std::size_t>(status)); }
  bool saw(Status status) const { return count(status) > 0; }

  Invocation& invocation_;
  std::string topic_;
  std::optional<Role> role_;
  std::uint64_t messages_ = 0;
  std::array<std::uint64_t, 4> counts_{};
  std::string last_cause_;
};

/// Until the end of stdin, or a stop. A line that a stop cuts short is not sent.
Result<> read_lines(const StopSignal& stop, const LineSplitter::Sink& sink) {
  LineSplitter splitter(payload_ceiling_bytes, sink);
  std::string buffer(64_KiB, '\0');
  while (!stop.is_raised()) {
    std::array<pollfd, 2> events{{{STDIN_FILENO, POLLIN, 0}, {stop.descriptor(), POLLIN, 0}}};
    if (::poll(events.data(), events.size(), -1) <= 0 || events[0].revents == 0) continue;
    const ssize_t size = ::read(STDIN_FILENO, buffer.data(), buffer.size());
    if (size == 0) return splitter.finish();
    if (size > 0) {
      TRY(splitter.feed({buffer.data(), static_cast<std::size_t>(size)}));
    } else if (errno != EINTR && errno != EAGAIN) {
      return fail(Errc::io, "cannot read stdin: {}", system_message(errno));
    }
  }
  if (!stop.was_signalled()) notice("stdout has closed, so the rest of stdin is not sent");
  return {};
}

Exit run(Invocation& invocation, const PubFlags& flags) {
  Reporter reporter(invocation, flags.topic);
  PublisherOptions options = flags.options;
  options.lease = std::chrono::ceil<std::chrono::milliseconds>(flags.lease);
  options.timeout = invocation.flags().timeout_or(options.timeout);
  options.on_role = [&](const RoleChange& change) {
    invocation.keep_client_on_stop();  // Printing the role may find stdout closed.
    reporter.on(change);
  };
  if (flags.messages.empty()) invocation.run_until_stopped();
  Publisher publisher = invocation.client().publisher(flags.topic, options);
  invocation.keep_client_on_stop();

  const auto send = [&](std::string_view payload) {
    publisher.publish_async(payload, [&](const Receipt& receipt) { reporter.on(receipt); });
  };
  for (const std::string& message : flags.messages) send(message);
  const Result<> read = flags.messages.empty() ? read_lines(invocation.stop(), send) : Result<>();
  const bool released = publisher.close();
  return read ? reporter.exit(released) : report(read.error());
}

}  // namespace

void add_pub(Command& program) {
  Command command = program.subcommand("pub", "Publish messages, or each line of stdin",
                                       "tanist pub sports Lakers --name primary --strength 10");
  const auto flags = std::make_shared<PubFlags>();
  command.text("TOPIC", "", "The topic to claim", flags->topic).required();
  command.list("MESSAGE", "What to send; without any, each line of stdin as it arrives",
               flags->messages);
  command.text("--name", "NAME", "A label for this publisher (default: host and process id)",
               flags->options.name);
  command.number("--strength", "The strongest live publisher owns the topic (default 0)",
                 flags->options.strength, INT32_MIN, INT32_MAX);
  command.toggle("--shared", "Let all publishers through, if all ask for it",
                 flags->options.shared);
  command.duration("--lease", "Silence after which a standby takes over", flags->lease, 100ms, 30s);
  define(command, "How long each message waits for its answer (default 30s)",
         [flags](Invocation& invocation) { return run(invocation, *flags); });
}

}  // namespace tanist::cli
