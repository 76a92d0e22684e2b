#include "client/cli/input.hpp"
#include "client/cli/render.hpp"

namespace tanist::cli {
namespace {

struct RequestFlags {
  std::string topic;
  std::optional<std::string> message;
  std::string file;
  RequestOptions options;
  Detail detail;
};

Result<Exit> run(Invocation& invocation, const RequestFlags& flags) {
  if (!flags.message && flags.file.empty())
    return fail(Errc::invalid, "MESSAGE or --file is required (see --help)");
  const Result<std::string> payload =
      flags.message ? *flags.message : read_payload(invocation.stop(), flags.file);
  TRY(payload);
  print_exchange(invocation, "reply", "replier",
                 invocation.client().request(flags.topic, *payload, flags.options), flags.detail);
  return Exit::done;
}

}  // namespace

void add_request(Command& program) {
  Command command =
      program.subcommand("request", "Send a request to a topic's replier, and print its reply",
                         "tanist request hub ping");
  const auto flags = std::make_shared<RequestFlags>();
  command.text("TOPIC", "", "The replier's topic", flags->topic).required();
  const Flag message = command.text("MESSAGE", "", "What to send", flags->message);
  command.text("--file", "F", "Send the whole file instead; - is stdin", flags->file)
      .excludes(message);
  declare_headers(command, flags->options.headers);
  const Flag json = define(command, "How long to wait for the reply (default 10s)", flags, run);
  declare_detail(command, flags->detail, json);
}

}  // namespace tanist::cli
