#pragma once

#include <stdexcept>
#include <string>

namespace tanist {

/// Thrown by a call that cannot do its job. The fate of a published message is never an exception:
/// it is a `Receipt`.
class Exception : public std::runtime_error {
 public:
  /// What went wrong. Python has a class for each kind, such as `CallbackError` for `callback`.
  enum class Kind {
    invalid,      ///< An argument is bad, such as a topic's name.
    rejected,     ///< The cluster, or a ring, refused what was asked.
    unreachable,  ///< No answer came in time. What was asked may have been done.
    lagging,      ///< A subscriber with `Slow::fail` is too far behind, or has met a gap.
    closed,       ///< The client, the publisher, the replier or the ring is closed.

    /// One of the application's callbacks threw. The library catches what it threw, and passes its
    /// message to `ClientOptions::on_error` in an error of this kind. A durable subscription whose
    /// handler or `on_gap` throws also ends with this kind; other subscriptions go on.
    callback,

    forbidden,  ///< The client's key is missing or unknown, or has no permission for this.
    busy,       ///< Too much is waiting, or file descriptors are short. A retry may work.
    failed,     ///< The replier got the request, and failed to answer it.
  };

  /// Makes an exception whose `what()` returns `message`.
  Exception(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  /// Returns what went wrong, for a program to act on. `what()` says it for a person.
  Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

}  // namespace tanist
