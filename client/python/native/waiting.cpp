#include "client/python/native/waiting.hpp"

#include <algorithm>

namespace tanist::python {

bool is_main_thread() { return ::gettid() == ::getpid(); }

bool wait_for(Timeout timeout, const std::function<bool(milliseconds)>& attempt) {
  using Clock = std::chrono::steady_clock;
  const milliseconds slice(is_main_thread() ? 50 : 1000);
  const Clock::time_point began = Clock::now();
  for (milliseconds left = timeout.value_or(slice); left > milliseconds::zero();) {
    if (const WithoutGil released; attempt(std::min(left, slice))) return true;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (timeout) left = *timeout - std::chrono::floor<milliseconds>(Clock::now() - began);
  }
  return false;
}

}  // namespace tanist::python
