#include "client/cli/invocation.hpp"

namespace tanist::cli {
namespace {

Exit report_exception(const Exception& error) {
  switch (error.kind()) {
    case Exception::Kind::closed:
      return report({Errc::unreachable, "stopped before the cluster had answered"});
    case Exception::Kind::invalid:
      return report({Errc::invalid, error.what()});
    case Exception::Kind::unreachable:
      return report({Errc::unreachable, error.what()});
    default:
      return report({Errc::refused, error.what()});
  }
}

}  // namespace

Invocation::Invocation(const CommonFlags& flags) : flags_(flags), output_(stop_) {}

Invocation::~Invocation() {
  stop_.raise();
  if (closer_.joinable()) closer_.join();
}

Client& Invocation::client() {
  if (client_) return *client_;
  client_.emplace(
      flags_.zookeeper,
      ClientOptions{
          .name = flags_.name,
          .timeout = flags_.timeout_or(ClientOptions{}.timeout),
          .on_connection = [this](const ConnectionChange& change) { on_connection(change); },
          .on_error = [this](const Exception& error) { abort(error); },
          .key_file = flags_.key_file.value_or("")});
  closer_ = std::thread([this] {
    stop_.wait_until();
    if (closes_on_stop_) client_->close();
  });
  return *client_;
}

void Invocation::on_connection(const ConnectionChange& change) {
  if (!std::exchange(was_connected_, true) || !tells_of_failovers_) return;
  notice(
      change.connected
          ? fmt::format("broker {} leads epoch {}; carrying on", change.leader, change.epoch)
          : fmt::format(
                "broker {} is out of reach, or no longer leads a majority; looking for the leader",
                change.leader));
}

void Invocation::say_ready() {
  if (flags_.json) std::call_once(said_ready_, [this] { print(R"({"event":"ready"})"); });
}

void Invocation::abort(const Exception& error) {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = error;
  stop_.raise();
}

Exit Invocation::run(const Action& command) {
  Exit exit = Exit::done;
  try {
    const Result<Exit> outcome = command(*this);
    exit = outcome ? *outcome : report(outcome.error());
  } catch (const Exception& error) {
    if (error.kind() != Exception::Kind::closed || !runs_until_stopped_) abort(error);
  }
  if (client_) client_->close();
  if (const Result<> written = output_.finish(); !written) return report(written.error());
  return failure_ ? report_exception(*failure_) : exit;
}

Flag define(Command& command, const std::string& timeout_help, Action run) {
  const auto flags = std::make_shared<CommonFlags>();
  command.text("-z,--zookeeper", "HOSTS", "HOST:PORT[,...][/chroot]", flags->zookeeper)
      .from_environment("TANIST_ZOOKEEPER");
  command
      .text("--key-file", "FILE", "This client's key, for a cluster that has keys; '' is none",
            flags->key_file)
      .from_environment("TANIST_KEY_FILE");
  command.text("--name", "NAME", "A label for this client (default: host and process id)",
               flags->name);
  const Flag json = command.toggle("--json", "Print one JSON object a line", flags->json);
  command.duration("--timeout", timeout_help, flags->timeout, 1ms, std::chrono::days(365));
  command.on_run([flags, run = std::move(run)] {
    // Without its three descriptors, the stop signal could never be raised.
    if (const Result<> free = check_free_descriptors(3); !free) return report(free.error());
    try {
      return Invocation(*flags).run(run);
    } catch (const Exception& error) {
      return report_exception(error);
    }
  });
  return json;
}

}  // namespace tanist::cli
