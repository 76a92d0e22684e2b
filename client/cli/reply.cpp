#include "client/cli/render.hpp"

namespace tanist::cli {
namespace {

struct ReplyFlags {
  std::string topic;
  std::optional<std::string> with;
  bool prints = false;
  Detail detail;
  ReplierOptions options;
  Duration lease = options.lease;
};

Result<Exit> run(Invocation& invocation, const ReplyFlags& flags) {
  invocation.run_until_stopped();
  ReplierOptions options = flags.options;
  options.lease = in_milliseconds(flags.lease);
  options.on_role =
      after_ready(invocation, {invocation, quote(flags.topic), "no request comes here"});

  const Replier replier =
      invocation.client().replier(flags.topic, options, [&](const Message& request) {
        invocation.say_ready();
        if (flags.prints) {
          print_exchange(invocation, "request", "sender", request, flags.detail);
          if (!invocation.output().drain()) throw std::runtime_error("its output has closed");
        }
        return flags.with ? Reply(*flags.with)
                          : Reply(std::string(request.payload()), request.headers());
      });
  invocation.stop().wait_until();
  return Exit::done;
}

}  // namespace

void add_reply(Command& program) {
  Command command =
      program.subcommand("reply", "Answer a topic's requests, by default with an echo",
                         "tanist reply hub --with OK --print");
  const auto flags = std::make_shared<ReplyFlags>();
  command.text("TOPIC", "", "The topic to answer on", flags->topic).required();
  command.text("--with", "TEXT", "Answer with this", flags->with);
  command.toggle("--print", "Print each request before answering it", flags->prints);
  command.number("--strength", "The strongest live replier gets the requests (default 0)",
                 flags->options.strength, INT32_MIN, INT32_MAX);
  command.duration("--lease", "Silence after which a standby takes over", flags->lease, 100ms, 30s);
  const Flag json = define(command, waits_for_cluster, flags, run);
  declare_detail(command, flags->detail, json);
}

}  // namespace tanist::cli
