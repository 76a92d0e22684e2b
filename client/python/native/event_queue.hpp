#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "client/python/native/arguments.hpp"
#include "client/python/native/records.hpp"

namespace tanist::python {

/// Stands for one of Python's callbacks, which the library's threads must not touch.
using CallbackId = std::uint64_t;

/// Makes a Python object later, on a thread that has the GIL.
using LazyObject = std::function<py::object()>;

/// Carries the arguments of callbacks from the library's threads to one of Python's. The docstring
/// of tanist/_callbacks.py says why the library does not call Python itself.
class EventQueue : public std::enable_shared_from_this<EventQueue> {
 public:
  /// Receipts and requests are never dropped, since their senders bound them. Nothing bounds the
  /// droppable events, so it keeps each callback's latest and 1,024 others, of which the oldest
  /// goes. A closed queue takes nothing.
  void post(CallbackId id, LazyObject argument, bool is_droppable = false);

  /// If `keyword` gives an id, sets a callback of the library's to post its argument as droppable.
  template <class Change>
  void forward(const Keywords& keywords, const char* keyword,
               std::function<void(const Change&)>& callback) {
    const auto id = keywords.get<std::optional<CallbackId>>(keyword);
    if (!id) return;
    callback = [self = shared_from_this(), id = *id](const Change& change) {
      self->post(
          id, [change] { return to_python(change); }, true);
    };
  }

  /// Waits for pairs of an id and an argument. Gives none once it is closed and empty.
  py::list take();
  void close();

 private:
  struct Event {
    CallbackId id;
    LazyObject argument;
    bool is_droppable;
  };

  /// Takes it out of the counts, with the lock held.
  void forget(const Event& event);

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<Event> events_;
  std::size_t droppable_ = 0;
  std::unordered_map<CallbackId, std::size_t> droppable_of_;  // Only those that have any.
  bool is_closed_ = false;
};

}  // namespace tanist::python
