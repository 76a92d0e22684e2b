#pragma once

#include <deque>

#include "client/src/runtime.hpp"

namespace tanist::client {

/// Matches the core's verdicts, which come by the batch, to callers and callbacks.
class PublisherState final : public Handle, public std::enable_shared_from_this<PublisherState> {
 public:
  PublisherState(std::shared_ptr<Runtime> runtime, PublisherOptions options);

  /// Waits until the claim is granted.
  void open(std::string_view topic);

  Receipt publish(std::string_view payload);
  void publish_async(std::string_view payload, std::function<void(Receipt)> on_receipt);
  void flush();
  Role role();
  bool close();

  void on(Event::What event) override;
  void begin_close() override;
  void await_receipts(Lock& lock) override;
  void await_release(Lock& lock, Instant deadline) override;

 private:
  /// Someone who wants the fate of message `number`: a blocked caller, or a callback.
  struct Waiter {
    std::uint64_t number;
    std::optional<Receipt>* slot;
    std::function<void(Receipt)> callback;
  };

  /// Waits for room. Gives the receipt at once if the publisher can publish no more.
  std::optional<Receipt> admit(Lock& lock);
  void add(std::string_view payload, WallTime sent_at);
  void settle(Settled settled);

  const std::shared_ptr<Runtime> runtime_;
  const PublisherOptions options_;
  HandleId id_{};
  std::condition_variable changed_;
  std::optional<Role> role_;
  std::optional<Ended> ended_;
  bool closing_ = false;
  bool given_up_ = false;  // Closed without waiting for the release any longer.

  std::uint64_t published_ = 0;
  std::uint64_t settled_ = 0;
  std::deque<Waiter> waiters_;
  std::size_t callbacks_due_ = 0;  // Handed to the dispatcher and not yet run.
};

}  // namespace tanist::client
