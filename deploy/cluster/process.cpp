#include "deploy/cluster/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <thread>

#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"

namespace tanist::deploy {
namespace {

constexpr Duration signal_timeout = 30s;

struct ProcStat {
  char state;
  bool has_one_thread;
  std::string start_time;  // The boot, and the clock tick within it.
};

std::optional<ProcStat> read_proc_stat(pid_t pid) {
  static const std::string boot = split(read_file("/proc/sys/kernel/random/boot_id"), '\n').front();
  // See proc(5). The name, in brackets, may hold anything; the fields after it count from 3.
  const std::string stat = read_file(fmt::format("/proc/{}/stat", pid));
  const std::size_t name_end = stat.rfind(") ");
  if (name_end == std::string::npos) return std::nullopt;
  const std::vector<std::string> fields = split(stat.substr(name_end + 2), ' ');
  const auto field = [&](std::size_t number) { return fields.at(number - 3); };
  return ProcStat{field(3).front(), field(20) == "1", boot + "/" + field(22)};
}

Descriptor open_for_appending(const fs::path& file) {
  return Descriptor(::open(file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
}

/// Runs between fork and exec, where only async-signal-safe calls may be made.
[[noreturn]] void exec_child(const Launch& launch, char* const* arguments,
                             const std::array<int, 3>& streams, pid_t parent) {
  ::setsid();  // Ctrl-C reaches only the launcher, which then stops things in order.
  if (!launch.detached && (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || ::getppid() != parent))
    ::_exit(127);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGPIPE, SIG_DFL);
  int target = 0;
  for (const int stream : streams) ::dup2(stream, target++);
  ::closefrom(target);
  if (launch.directory.empty() || ::chdir(launch.directory.c_str()) == 0)
    ::execv(arguments[0], arguments);
  ::_exit(127);
}

}  // namespace

Result<Process> Process::launch(const Launch& launch) {
  const auto failure = [&](const fs::path& file) {
    return fail(Errc::io, "cannot launch a process: {}: {}", file.string(), system_message(errno));
  };
  if (::access(launch.command.front().c_str(), X_OK) != 0) return failure(launch.command.front());
  const Descriptor output = open_for_appending(launch.output);
  if (!output) return failure(launch.output);
  const Descriptor errors = open_for_appending(launch.errors);
  if (!errors) return failure(launch.errors);
  const Descriptor nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));

  std::vector<char*> arguments;
  arguments.reserve(launch.command.size() + 1);
  for (const std::string& word : launch.command)
    arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  const pid_t parent = ::getpid();
  const pid_t pid = ::fork();
  if (pid < 0) return failure(launch.command.front());
  if (pid == 0) {
    const int input = launch.input >= 0 ? launch.input : nothing.get();
    exec_child(launch, arguments.data(), {input, output.get(), errors.get()}, parent);
  }
  return Process(pid, read_proc_stat(pid).value_or(ProcStat{}).start_time);
}

std::optional<Process> Process::load(const fs::path& file) {
  pid_t pid = 0;
  std::string start_time;
  if (std::ifstream(file) >> pid >> start_time && pid > 1) return Process(pid, start_time);
  return std::nullopt;
}

std::map<pid_t, std::vector<std::string>> Process::commands() {
  std::map<pid_t, std::vector<std::string>> found;
  for (const fs::path& folder : fs::directory_iterator("/proc")) {
    const auto number = parse_count(folder.filename().string());
    struct stat status {};
    if (!number || ::stat(folder.c_str(), &status) != 0 || status.st_uid != ::geteuid()) continue;
    found[static_cast<pid_t>(*number)] = split(read_file(folder / "cmdline"), '\0');
  }
  return found;
}

std::optional<Process> Process::find(const std::vector<std::string>& arguments) {
  for (const auto& [pid, command] : commands()) {
    if (std::search(command.begin(), command.end(), arguments.begin(), arguments.end()) ==
        command.end())
      continue;
    if (const std::optional<ProcStat> proc = read_proc_stat(pid))
      return Process(pid, proc->start_time);
  }
  return std::nullopt;
}

Result<> Process::save(const fs::path& file) const {
  return write_file(file, fmt::format("{}\n{}\n", pid_, start_time_));
}

bool Process::is_running() {
  const std::optional<ProcStat> proc = read_proc_stat(pid_);
  if (!proc || proc->start_time != start_time_) return false;
  if ((proc->state != 'Z' && proc->state != 'X') || !proc->has_one_thread) return true;
  if (int status = 0; ::waitpid(pid_, &status, 0) == pid_) {
    exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return false;
}

bool Process::is_paused() const {
  const std::optional<ProcStat> proc = read_proc_stat(pid_);
  return proc && proc->start_time == start_time_ && proc->state == 'T';
}

void Process::signal(int number) {
  if (is_running()) ::kill(pid_, number);
}

Result<> Process::kill() {
  signal(SIGKILL);
  if (wait_until([this] { return !is_running(); }, signal_timeout)) return {};
  return fail(Errc::io, "process {} does not end", pid_);
}

Result<> Process::pause() {
  signal(SIGSTOP);
  if (wait_until([this] { return is_paused(); }, signal_timeout)) return {};
  return fail(Errc::io, "process {} does not pause", pid_);
}

bool wait_until(const std::function<bool()>& condition, Duration timeout) {
  const Instant deadline = steady_now() + timeout;
  for (Duration pause = 500us; !condition(); pause = std::min<Duration>(2 * pause, 10ms)) {
    if (steady_now() >= deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

fs::path sibling_program(const std::string& name) {
  return fs::read_symlink("/proc/self/exe").parent_path() / name;
}

}  // namespace tanist::deploy
