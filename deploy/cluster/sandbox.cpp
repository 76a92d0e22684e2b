#include "deploy/cluster/sandbox.hpp"

#include <fcntl.h>

#include <array>
#include <atomic>
#include <csignal>

#include "coordination/base/text.hpp"

namespace tanist::deploy {
namespace {

template <class T>
T or_throw(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return std::move(*result);
}

Plan on_ports(Plan plan, const PortRange& ports) {
  plan.port_base = ports.base;
  return plan;
}

}  // namespace

TemporaryFolder::TemporaryFolder(const fs::path& parent) {
  std::string name = parent / "tanist-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) {
    throw std::runtime_error(
        fmt::format("cannot make a folder in {}: {}", parent.string(), system_message(errno)));
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

Sandbox::Sandbox(Plan plan, LocalCluster::Options options, const fs::path& parent)
    : folder_(parent),
      ports_(or_throw(reserve_ports())),
      cluster_(folder_.path(), on_ports(std::move(plan), ports_), std::move(options)) {}

Child::Child(std::vector<std::string> command, const fs::path& dir) {
  static std::atomic<int> children = 0;
  const int number = ++children;
  output_ = dir / fmt::format("child-{}.out", number);
  errors_ = dir / fmt::format("child-{}.err", number);

  std::signal(SIGPIPE, SIG_IGN);  // Children get killed while we write to them.
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw std::runtime_error(system_message(errno));
  const Descriptor their_end(ends[0]);
  input_ = Descriptor(ends[1]);
  process_ = or_throw(Process::launch({.command = std::move(command),
                                       .output = output_,
                                       .errors = errors_,
                                       .input = their_end.get()}));
}

std::optional<int> Child::wait(Duration timeout) {
  wait_until([this] { return !process_->is_running(); }, timeout);
  return process_->exit_code();
}

std::vector<std::string> Child::lines() const {
  std::vector<std::string> lines = split(output(), '\n');
  lines.pop_back();
  return lines;
}

}  // namespace tanist::deploy
