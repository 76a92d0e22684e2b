#pragma once

#include <stdexcept>
#include <string>

namespace tanist {

/// Thrown by a call that cannot do its job. The fate of a published message is never an exception:
/// it is a `Receipt`.
class Exception : public std::runtime_error {
 public:
  enum class Kind {
    invalid,      // A bad argument, such as a topic name.
    rejected,     // The cluster said no.
    unreachable,  // No leader answered in time.
    closed,       // The client was closed.
    callback,     // One of the application's callbacks threw. Only `on_error` sees this.
  };

  Exception(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

}  // namespace tanist
