#pragma once

#include <deque>

#include "client/src/burst.hpp"
#include "client/src/claim_state.hpp"
#include "client/src/receipt_queue.hpp"

namespace tanist::client {

/// Matches the core's outcomes, which come by the batch, to callers and callbacks.
class PublisherState final : public ClaimState {
 public:
  PublisherState(std::shared_ptr<Runtime> runtime, PublisherOptions options);

  void open(std::string_view topic, bool is_awaited);
  Receipt publish(std::string_view payload, const MessageOptions& options);
  void publish_async(std::string_view payload, const MessageOptions& options,
                     std::function<void(Receipt)> on_receipt);
  std::optional<Exception> publish_all(const Burst& burst, Burst::OnSettled on_settled);
  void close_async();
  bool wait_for_room(std::chrono::milliseconds timeout);
  void flush();
  std::uint64_t unstored();

  void on(Event::What event) override;
  void begin_close() override;
  void finish_work(Lock& lock) override;
  void await_release(Lock& lock, Instant deadline) override;

 private:
  /// A caller who waits for the outcome of message `number`.
  struct Blocked {
    std::uint64_t number;
    std::optional<Receipt>* slot;
  };

  bool is_fire_and_forget() const { return options_.ack == Ack::none; }
  bool is_best_effort() const { return is_fire_and_forget() || options_.relay; }
  std::shared_ptr<PublisherState> self() {
    return std::static_pointer_cast<PublisherState>(shared_from_this());
  }

  bool has_room();

  /// Waits for room. Gives the receipt at once if the publisher can publish no more.
  std::optional<Receipt> admit(Lock& lock);
  void add(Lock& lock, const wire::BatchedMessage& message);
  void settle(Settled settled);
  Receipt receipt_of(const Settled& settled, std::uint64_t index) const;
  void report(const ReplayShortfall& shortfall);

  const PublisherOptions options_;
  std::string topic_;
  Instant linger_until_;

  std::uint64_t published_ = 0;
  std::uint64_t settled_ = 0;
  std::uint64_t unstored_ = 0;
  std::deque<Blocked> blocked_;
  Burst::OnSettled on_settled_;
  ReceiptQueue callbacks_;
  std::size_t callbacks_due_ = 0;  // Handed to the dispatcher and not yet run.
};

}  // namespace tanist::client
