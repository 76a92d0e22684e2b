#pragma once

#include "client/python/native/module.hpp"
#include "client/python/native/notifier.hpp"

// What publishers and subscriptions have in common: thousands can open and close side by side.
namespace tanist::python {

/// What the library's callbacks tell a handle.
struct Signals {
  void on_open() {
    is_answered = true;
    notifier.notify();
  }

  Notifier notifier;
  std::atomic<bool> is_answered = false;  // The opening has succeeded or failed.
};

/// A new claim would stand by for an old one on its topic that is still being released.
inline void await_closing(const ClientHandle& client, const std::string& topic) {
  const auto is_closed = [&, pool = client->closing_pool()](milliseconds time) {
    return pool->wait_until_closed(topic, time);
  };
  if (!is_closed(milliseconds::zero())) wait_for(std::nullopt, is_closed);
}

/// How a claim is closed. One that was opened without a wait is also collected without one, and
/// then `await_closing` keeps the order.
inline Closing closing_of_claim(const ClientHandle& client, const std::string& topic,
                                const Keywords& keywords) {
  const bool waits = keywords.get<bool>("wait");
  return {[pool = client->closing_pool(), key = waits ? std::string() : topic](Task task) {
            pool->run(std::move(task), key);
          },
          waits};
}

template <class T>
class PipelinedHandle : public Handle<T> {
 public:
  PipelinedHandle(T opening, const ClientHandle& client, std::shared_ptr<Signals> signals,
                  Closing closing)
      : Handle<T>(std::move(opening), std::move(closing)),
        signals_(std::move(signals)),
        open_by_(Clock::now() + client->timeout()) {}

  /// For how many more seconds the opening may take. At 0, `check_open` has the outcome.
  double opening_left() const { return std::chrono::duration<double>(time_left()).count(); }

  /// Throws if the opening has failed. If time has run out, it waits for the fate of what has been
  /// published meanwhile.
  void check_open() const {
    if (is_closed_ && !signals_->is_answered)
      throw Exception(Exception::Kind::closed, "it was closed before it had opened");
    (*this)->wait_until_open();
  }

  void wait_until_open() const {
    this->shared();  // A forked child must not take the notifier's lock.
    for (;;) {
      const std::uint64_t seen = notifier().count();
      const milliseconds left = time_left();
      if (left == milliseconds::zero()) break;
      wait_for(left, [&](milliseconds time) { return notifier().wait(seen, time); });
    }
    is_closed_ || signals_->is_answered ? check_open() : this->call(&T::wait_until_open);
  }

  void arm(const std::shared_ptr<Wakeups>& wakeups, Wakeups::Id id) const {
    this->shared();
    notifier().arm(wakeups, id);
  }

  /// Posts whether the cluster has confirmed the closing, behind the handle's last callback.
  void close_async(EventQueue& queue, CallbackId id) {
    this->close_then([queue = queue.shared_from_this(), id](bool is_confirmed) {
      queue->post(id, [is_confirmed] { return py::bool_(is_confirmed); });
    });
  }

  /// Also wakes those who wait for the opening, since closing may discard the call of `on_open`.
  void note_closed() {
    this->note_closing();
    is_closed_ = true;
    notifier().notify();
  }

 protected:
  Notifier& notifier() const { return signals_->notifier; }

 private:
  using Clock = std::chrono::steady_clock;

  milliseconds time_left() const {
    if (is_closed_ || signals_->is_answered) return milliseconds::zero();
    return std::max(std::chrono::ceil<milliseconds>(open_by_ - Clock::now()), milliseconds::zero());
  }

  std::shared_ptr<Signals> signals_;
  Clock::time_point open_by_;  // No earlier than the library's own limit.
  bool is_closed_ = false;
};

template <class Self>
py::class_<Self> bind_pipelined(py::class_<Self> bound) {
  return bound.def("opening_left", &Self::opening_left)
      .def("check_open", &Self::check_open)
      .def("wait_until_open", &Self::wait_until_open)
      .def("arm", &Self::arm)
      .def("close_async", &Self::close_async)
      .def("note_closed", &Self::note_closed);
}

}  // namespace tanist::python
