#pragma once

#include <stdexcept>

#include "deploy/cluster/process.hpp"

namespace tanist::deploy {

/// A number from /proc/PID/status, such as that after "Threads:". Throws if the process has gone.
inline double status_field(pid_t process, const std::string& name) {
  const std::string status = read_file(fmt::format("/proc/{}/status", process));
  const std::size_t field = status.find(name);
  if (field == std::string::npos)
    throw std::runtime_error(fmt::format("process {} has no {}", process, name));
  return std::stod(status.substr(field + name.size()));
}

/// For the fields that count KiB, such as "VmRSS:".
inline double status_megabytes(pid_t process, const std::string& name) {
  return status_field(process, name) * 1024 / 1e6;
}

}  // namespace tanist::deploy
