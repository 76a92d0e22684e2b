#pragma once

#include <stdexcept>

#include "coordination/base/stop_signal.hpp"
#include "deploy/cluster/process.hpp"

namespace tanist::bench {

/// Whatever takes longer than this is taken to be stuck.
constexpr std::chrono::milliseconds patience = 30s;

/// The first call must come before any thread starts.
inline const StopSignal& stop_signal() {
  static const StopSignal signal;
  return signal;
}

/// Unwinding is what ends the servers and deletes their folders.
inline void throw_if_interrupted() {
  if (stop_signal().is_raised()) throw std::runtime_error("interrupted");
}

/// Says whether `condition` came to hold in time.
inline bool holds_within(Duration timeout, const std::function<bool()>& condition) {
  return deploy::wait_until(
      [&] {
        throw_if_interrupted();
        return condition();
      },
      timeout);
}

inline void await(std::string_view what, const std::function<bool()>& condition) {
  if (!holds_within(patience, condition))
    throw std::runtime_error(fmt::format("gave up waiting for {}", what));
}

template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return std::move(*result);
}

}  // namespace tanist::bench
