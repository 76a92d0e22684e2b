#pragma once

#include <deque>

#include "deploy/cluster/sandbox.hpp"
#include "tests/bench/peers/waiting.hpp"

namespace tanist::bench {

/// A peer's processes, with free ports and a temporary folder. All go with the object.
class Servers {
 public:
  /// Runs `program`, with the path of a file that holds `configuration` as
  /// its last argument. Returns once its output has `ready` in it.
  void start(const std::string& program, std::vector<std::string> flags,
             std::string_view configuration, std::string_view ready);

  int port(int index) const { return ports_.base + index; }

  /// They count from 0, in the order of starting.
  deploy::Process& process(int index) { return children_.at(std::size_t(index)).process(); }

  /// The number that the first of them has printed after `label`.
  std::string logged_version(std::string_view label) const;

  /// The folder of the one that is started next.
  deploy::fs::path next_folder() const { return folder_.path() / std::to_string(children_.size()); }

 private:
  deploy::TemporaryFolder folder_;
  deploy::PortRange ports_ = must(deploy::reserve_ports());
  std::deque<deploy::Child> children_;
};

}  // namespace tanist::bench
