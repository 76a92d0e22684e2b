#pragma once

#include "client/src/runtime.hpp"

// Calls that wait for one answer. Each is sent again after any failover.
namespace tanist::client {

/// The application's side of a query or a call. `on_done` is called when `wait` would not wait.
template <class Answer>
class AwaitedAnswer : public Handle, public std::enable_shared_from_this<AwaitedAnswer<Answer>> {
 public:
  AwaitedAnswer(Runtime& runtime, Duration timeout, std::function<void()> on_done = {})
      : runtime_(runtime.shared_from_this()), timeout_(timeout), on_done_(std::move(on_done)) {}

  /// `make_handle` is given the core.
  void begin(const auto& make_handle) {
    const Lock lock = runtime_->lock();
    runtime_->throw_if_closed();
    id_ = make_handle(runtime_->connection().core());
    runtime_->connection().attach(id_, this->shared_from_this());
  }

  /// `silent` is who has not answered, if the leader was reached.
  Answer wait(const std::string& silent) {
    Lock lock = runtime_->lock();
    changed_.wait_until(lock, deadline_, [this] { return answer_ || error_; });
    if (answer_) return *answer_;
    if (error_) throw to_exception(*error_);
    cancel();
    Connection& connection = runtime_->connection();
    if (!connection.core().discovery().is_connected())
      throw runtime_->timed_out(connection, timeout_);
    throw to_exception(fail(Errc::unreachable, "{} has not answered (waited {})", silent,
                            format_duration(timeout_)));
  }

  void give_up() {
    const Lock lock = runtime_->lock();
    cancel();
  }

  void on(Event::What event) override {
    changed_.notify_all();
    if (auto* given = std::get_if<Answer>(&event)) answer_ = std::move(*given);
    auto* ended = std::get_if<Ended>(&event);
    if (ended == nullptr) return;
    has_ended_ = true;
    error_ = std::move(ended->error);
    if (!on_done_) return;
    runtime_->dispatcher().post(id_, [self = this->shared_from_this()] {
      self->runtime_->dispatcher().call(std::exchange(self->on_done_, nullptr));
    });
  }

 private:
  void cancel() {
    if (has_ended_) return;
    runtime_->connection().core().close(id_);
    runtime_->connection().flush_soon();
  }

  const std::shared_ptr<Runtime> runtime_;
  const Duration timeout_;
  const Instant deadline_ = steady_now() + timeout_;
  std::function<void()> on_done_;
  HandleId id_{};
  std::condition_variable changed_;
  std::optional<Answer> answer_;
  std::optional<Error> error_;
  bool has_ended_ = false;
};

/// It waits `extra` longer than the client's timeout, or shorter if that is negative.
wire::Report ask(Runtime& runtime, wire::Question question, Duration extra = {});

template <class Report>
Report ask_for(Runtime& runtime, wire::Question question, Duration extra = {}) {
  wire::Report report = ask(runtime, std::move(question), extra);
  if (auto* wanted = std::get_if<Report>(&report)) return std::move(*wanted);
  throw Exception(Exception::Kind::rejected, "the leader answered another question");
}

}  // namespace tanist::client
