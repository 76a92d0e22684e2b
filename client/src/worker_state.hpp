#pragma once

#include <tanist/worker.hpp>

#include "client/src/claim_handle.hpp"
#include "client/src/message_stream.hpp"

namespace tanist::client {

/// Hands a worker's jobs to the application: to those who call `next`, or to a handler on threads
/// of its own.
class WorkerState final : public ClaimHandle, public std::enable_shared_from_this<WorkerState> {
 public:
  using Handler = std::function<void(Job&)>;

  WorkerState(std::shared_ptr<Runtime> runtime, Handler handler)
      : ClaimHandle(std::move(runtime)), handler_(std::move(handler)) {}

  /// Waits until its claim is granted. An `entry` takes the place of the options' start.
  void open(std::string_view topic, WorkOptions options, std::optional<Index> entry = {});

  // Without the lock.
  std::optional<Job> next(Duration timeout);
  bool is_taking();
  void stop();
  bool wait(Duration timeout);
  void conclude(RunId run, Conclusion conclusion);
  void extend(RunId run, Duration time);
  bool is_lost(RunId run);
  std::size_t max_message_bytes();

  void on(Event::What event) override;
  void begin_close() override;
  void finish_work(Lock& lock) override;
  void await_release(Lock& lock, Instant deadline) override;

 private:
  // With the lock held.
  GroupMember* core();
  std::optional<Job> take(Lock& lock, Instant deadline);
  Message message_of(const HeldJob& job);

  void run_handler();
  void tell(const std::vector<RunOutcome>& outcomes);

  const Handler handler_;
  std::function<void(const JobReport&)> on_outcome_;
  std::vector<std::unique_ptr<Dispatcher>> threads_;
  std::condition_variable has_job_;
  bool has_started_ = false;
  std::size_t waiters_ = 0;  // Callers who will throw any error.
  std::size_t untold_ = 0;   // Outcomes that wait for `on_outcome_`.

  std::shared_ptr<const JobSource> source_;  // Of the last job,
  std::shared_ptr<const Origin> origin_;     // and its message's.
};

}  // namespace tanist::client
