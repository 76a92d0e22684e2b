#pragma once

#include <atomic>

#include "client/src/loss_log.hpp"
#include "client/src/message_stream.hpp"
#include "client/src/runtime.hpp"

namespace tanist::client {

/// Brings what the core has for a subscription to the application, by callback or on request, and
/// tells the core how far that has got.
class SubscriptionState final : public Handle,
                                public AckSink,
                                public std::enable_shared_from_this<SubscriptionState> {
 public:
  using Handler = std::function<void(const Window&)>;

  /// Without a handler, the application pulls.
  SubscriptionState(std::shared_ptr<Runtime> runtime, SubscribeOptions options, Handler handler);

  /// Returns at once. An `entry` takes the place of the options' start.
  void open(std::string_view pattern, std::optional<Index> entry = {});

  /// Waits until the position is known. Otherwise it closes the subscription, and throws.
  Started wait_until_open();

  /// Calls `take` with the next window, if one comes in time.
  void pull(std::chrono::milliseconds timeout, const Handler& take, bool history_only = false);

  bool has_caught_up() const { return has_caught_up_; }
  bool is_open();
  Role role();
  bool close();

  /// For an explicit close, by an application that has asked for just one message.
  void acknowledge_only_pull();
  void acknowledge_gap(const Gap& gap);

  void acknowledge(const ReadPosition& position) override;
  void on(Event::What event) override;
  void begin_close() override;
  void finish_work(Lock& lock) override;
  void await_release(Lock& lock, Instant deadline) override;

 private:
  Dispatcher& dispatcher() { return own_dispatcher_ ? *own_dispatcher_ : runtime_->dispatcher(); }
  bool acks_by_itself() const { return !options_.durable.empty() && !options_.manual_ack; }

  /// Only the thread that pulled the last message can know that it is done with it.
  bool is_puller() const;

  void take_turn();

  /// Calls the handler until the batch is used up (true), or another handler is due (false).
  bool work_through_batch(Instant began);

  // With the lock held.
  void schedule_turn();
  void notify_readable();
  void note_handled(const std::optional<ReadPosition>& position);
  void fail(const Exception& error);
  void fail_in_callback(std::string_view where);
  void stop_delivering();

  /// Loads the core's next item, and tells the application of it, for which it lets go of the lock.
  bool process_next(Lock& lock);

  /// Tells the application if it has just caught up, or come to `until`. Says whether it had.
  bool process_range(Lock& lock);
  void process_gap(Lock& lock, const Item& item, const Missed& missed);
  void process_rewind(Lock& lock, const Rewind& rewind);
  void log_loss(Lock& lock, std::string loss);
  void process_deletion(Lock& lock, const std::string& topic);

  /// Each says whether the callback, if there is one, returned.
  template <class Callback, class... Values>
  bool notify(Lock& lock, const Callback& callback, const Values&... values);
  bool notify_gap(Lock& lock, const Gap& gap);
  void warn(Lock& lock, std::string loss);

  const std::shared_ptr<Runtime> runtime_;
  const SubscribeOptions options_;
  const Handler handler_;
  std::unique_ptr<Dispatcher> own_dispatcher_;
  std::shared_ptr<Connection> connection_;
  HandleId id_{};

  std::condition_variable changed_;
  Instant open_by_;
  std::optional<Started> started_;
  Role role_ = options_.durable.empty() ? Role::owner : Role::standby;
  std::uint64_t puller_ = 0;
  std::uint64_t pulls_ = 0;
  bool is_client_closing_ = false;
  bool is_released_ = false;
  bool has_ended_ = false;
  bool has_turn_ = false;  // Running, or waiting to.
  bool given_up_ = false;
  bool is_at_until_ = false;
  std::atomic<bool> has_caught_up_ = false;
  std::optional<Exception> failure_;
  std::atomic<bool> readable_is_due_ = false;
  std::atomic<bool> closed_ = false;  // Read without the lock, between two messages.

  std::mutex losses_mutex_;  // Not the runtime's, since stderr may block.
  LossLog losses_;

  MessageStream stream_;  // The dispatcher's if there is a handler; else under the lock.
};

}  // namespace tanist::client
