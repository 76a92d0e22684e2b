#pragma once

#include <atomic>

#include "client/src/message_stream.hpp"
#include "client/src/runtime.hpp"

namespace tanist::client {

/// Brings a subscription's batches to the application, by callback or on request, and returns
/// credit as each is used up.
class SubscriptionState final : public Handle,
                                public std::enable_shared_from_this<SubscriptionState> {
 public:
  using Handler = std::function<void(const Window&)>;

  /// Without a handler, the application pulls.
  SubscriptionState(std::shared_ptr<Runtime> runtime, std::string_view topic,
                    SubscribeOptions options, Handler handler);

  /// Waits until the position is known.
  void open();

  /// Calls `take` with the next window, if one comes in time.
  void pull(std::chrono::milliseconds timeout, const Handler& take);

  const Started& started() const { return *started_; }
  bool is_open();
  void close();

  void on(Event::What event) override;
  void begin_close() override;

 private:
  void dispatch(Event::What event);

  /// Returns whether the application must be told of it.
  bool absorb(Event::What& event);
  void report(const Event::What& event);
  void return_credit(std::size_t bytes);

  const std::shared_ptr<Runtime> runtime_;
  const SubscribeOptions options_;
  const Handler handler_;
  HandleId id_{};
  std::condition_variable changed_;
  std::optional<Started> started_;
  std::optional<Ended> ended_;
  std::atomic<bool> closed_ = false;  // Read without the lock, between two messages.

  MessageStream stream_;  // The dispatcher's if there is a handler; else under the lock.
  std::deque<Event::What> unpulled_;  // Bounded by credit.
  std::size_t loaded_bytes_ = 0;
};

}  // namespace tanist::client
