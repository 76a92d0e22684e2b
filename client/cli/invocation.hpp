#pragma once

#include <tanist/tanist.hpp>

#include "client/cli/output.hpp"
#include "coordination/base/command_line.hpp"

namespace tanist::cli {

constexpr std::uint32_t highest_broker_id = 999;

inline std::chrono::milliseconds in_milliseconds(Duration duration) {
  return std::chrono::ceil<std::chrono::milliseconds>(duration);
}

/// The flags that every subcommand takes.
struct CommonFlags {
  std::string zookeeper = "127.0.0.1:2181";
  std::optional<std::string> key_file;
  std::string name;
  bool json = false;
  Duration timeout{};  // Zero if not given.

  std::chrono::milliseconds timeout_or(std::chrono::milliseconds fallback) const {
    return timeout == Duration::zero() ? fallback : in_milliseconds(timeout);
  }
};

class Invocation;

/// What a subcommand does. An error that it returns becomes a line on stderr and an exit code.
using Action = std::function<Result<Exit>(Invocation&)>;

/// One run of a subcommand: its client, its output, and the ways in which it can be stopped.
class Invocation {
 public:
  explicit Invocation(const CommonFlags& flags);
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;
  ~Invocation();

  /// The client is closed when a stop is asked for, which wakes whatever waits on it. A command
  /// that has work to finish first turns that off.
  void keep_client_on_stop() { closes_on_stop_ = false; }

  /// For a command that has no end of its own, so that a stop at any moment is a clean one.
  void run_until_stopped() { runs_until_stopped_ = true; }
  void expect_failover() { tells_of_failovers_ = false; }

  /// Stops the command, which then ends with this error.
  void abort(const Exception& error);

  /// Runs the command, and turns whatever went wrong into a line and an exit code.
  Exit run(const Action& command);

  const CommonFlags& flags() const { return flags_; }
  StopSignal& stop() { return stop_; }

  /// Made at the first call, so that a command which needs no cluster looks for none.
  Client& client();

  void print(std::string_view line) { output_.line(line); }
  /// With --json, prints that the command is serving. Any thread; only the first call counts.
  void say_ready();
  Output& output() { return output_; }

 private:
  void on_connection(const ConnectionChange& change);

  const CommonFlags& flags_;
  StopSignal stop_;
  Output output_;
  std::once_flag said_ready_;
  std::mutex mutex_;
  std::optional<Exception> failure_;
  bool was_connected_ = false;
  bool runs_until_stopped_ = false;
  std::atomic<bool> tells_of_failovers_ = true;
  std::atomic<bool> closes_on_stop_ = true;
  std::optional<Client> client_;  // After all that its callbacks use.
  std::thread closer_;
};

/// Declares the common flags on `command`, and makes `run` its action. Returns `--json`.
Flag define(Command& command, const std::string& timeout_help, Action run);

template <class Flags>
Flag define(Command& command, const std::string& timeout_help, const std::shared_ptr<Flags>& flags,
            Result<Exit> (*run)(Invocation&, const Flags&)) {
  return define(command, timeout_help, [=](Invocation& call) { return run(call, *flags); });
}

inline const std::string waits_for_cluster = "How long to wait for the cluster (default 10s)";

// The subcommands. Each has a file, which those that print the same report share.
void add_backup(Command& program);
void add_bench(Command& program);
void add_bridge(Command& program);
void add_brokers(Command& program);
void add_durables(Command& program);
void add_groups(Command& program);
void add_history(Command& program);
void add_keygen(Command& program);
void add_mirror(Command& program);
void add_mqtt(Command& program);
void add_owners(Command& program);
void add_pub(Command& program);
void add_reply(Command& program);
void add_request(Command& program);
void add_ring(Command& program);
void add_status(Command& program);
void add_step_down(Command& program);
void add_strength(Command& program);
void add_sub(Command& program);
void add_survey(Command& program);
void add_topic(Command& program);
void add_topics(Command& program);
void add_upgrade(Command& program);
void add_work(Command& program, std::optional<std::vector<std::string>> after_dashes);

}  // namespace tanist::cli
