#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "coordination/base/descriptor.hpp"
#include "coordination/base/result.hpp"
#include "coordination/base/time.hpp"
#include "deploy/cluster/files.hpp"

namespace tanist::deploy {

struct Launch {
  std::vector<std::string> command;  // The first is a path.
  fs::path output;                   // Both are appended to.
  fs::path errors;
  fs::path directory{};
  int input = -1;         // A descriptor for stdin; by default, /dev/null.
  bool detached = false;  // If not, the process is killed when the launching thread ends.
};

/// One process, known by its id and its start time, so that an id which the system has since given
/// to another process is never signalled.
class Process {
 public:
  static Result<Process> launch(const Launch& launch);

  /// Nothing if the file is missing or makes no sense.
  static std::optional<Process> load(const fs::path& file);
  Result<> save(const fs::path& file) const;

  /// One of this user's that has these arguments, in a row.
  static std::optional<Process> find(const std::vector<std::string>& arguments);

  /// The command line of each of this user's processes.
  static std::map<pid_t, std::vector<std::string>> commands();

  pid_t pid() const { return pid_; }

  /// False only once every thread has gone, and with them the process's ports and locks.
  bool is_running();
  bool is_paused() const;
  void signal(int number);

  /// Each waits for its effect.
  Result<> kill();
  Result<> pause();

  /// As a shell gives it. Only for a child of ours that has ended.
  std::optional<int> exit_code() const { return exit_code_; }

 private:
  Process(pid_t pid, std::string start_time) : pid_(pid), start_time_(std::move(start_time)) {}

  pid_t pid_;
  std::string start_time_;
  std::optional<int> exit_code_;
};

/// Polls until `condition` holds, and says whether it came to.
bool wait_until(const std::function<bool()>& condition, Duration timeout);

/// A program of ours, in the folder of the running one.
fs::path sibling_program(const std::string& name);

}  // namespace tanist::deploy
