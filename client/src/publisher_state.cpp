#include "client/src/publisher_state.hpp"

#include "client/src/message_stream.hpp"
#include "coordination/base/text.hpp"

namespace tanist::client {

PublisherState::PublisherState(std::shared_ptr<Runtime> runtime, PublisherOptions options)
    : ClaimState(std::move(runtime), options.on_role), options_(std::move(options)) {}

void PublisherState::open(std::string_view topic, bool is_awaited) {
  if (options_.gapless && is_fire_and_forget()) {
    throw Exception(Exception::Kind::invalid, "a publisher that drops messages cannot be gapless");
  }
  topic_ = topic;
  using enum wire::ClaimKind;
  const Duration deadline =
      options_.deadline ? std::max<Duration>(bounded(*options_.deadline), 1us) : 0us;
  Outbox::Options claim{
      {topic_, options_.name, options_.strength, options_.shared ? shared : exclusive,
       bounded(options_.lease), deadline, options_.gapless},
      bounded(options_.timeout),
      is_fire_and_forget() ? std::optional(options_.max_unanswered_bytes) : std::nullopt,
      options_.replay_bytes};
  if (options_.relay) {
    claim.terms.relay = true;
    claim.timeout = std::min(claim.timeout, claim.terms.lease);  // Nobody wants a stale sample.
  }
  ClaimState::open(std::move(claim), is_awaited, options_.on_open);
}

bool PublisherState::has_room() {
  if (closing_ || ended_) return true;
  // A callback cannot wait for other callbacks to run.
  const std::size_t due = runtime_->dispatcher().is_this_thread() ? 0 : callbacks_due_;
  if (is_fire_and_forget())
    return due + callbacks_.size() < 2 * max_unsettled_messages;  // The core sheds at half of it.
  return core().unsettled_bytes(id_) <= options_.max_unanswered_bytes &&
         blocked_.size() + callbacks_.size() + due < max_unsettled_messages;
}

bool PublisherState::wait_for_room(std::chrono::milliseconds timeout) {
  Lock lock = runtime_->lock();
  return has_room() || changed_.wait_for(lock, bounded(timeout), [this] { return has_room(); });
}

std::optional<Receipt> PublisherState::admit(Lock& lock) {
  changed_.wait(lock, [this] { return has_room(); });
  if (!closing_ && !ended_) return std::nullopt;
  ++unstored_;
  return Receipt{.status = Status::rejected,
                 .cause = closing_ ? "the publisher is closed"
                                   : ended_->error.value_or(closed_error()).message};
}

void PublisherState::add(Lock& lock, const wire::BatchedMessage& message) {
  ++published_;
  core().publish(id_, message);
  runtime_->connection().flush_now(lock);
}

Receipt PublisherState::publish(std::string_view payload, const MessageOptions& options) {
  const Outgoing outgoing(payload, options);
  Lock lock = runtime_->lock();
  std::optional<Receipt> receipt = admit(lock);
  if (receipt) return *receipt;
  if (!is_fire_and_forget()) blocked_.push_back({published_, &receipt});
  add(lock, outgoing.message());
  if (is_fire_and_forget()) return {.status = Status::sent};
  changed_.wait(lock, [&] { return receipt.has_value(); });
  return *receipt;
}

void PublisherState::publish_async(std::string_view payload, const MessageOptions& options,
                                   std::function<void(Receipt)> on_receipt) {
  const Outgoing outgoing(payload, options);
  Lock lock = runtime_->lock();
  if (const std::optional<Receipt> refusal = admit(lock)) {
    lock.unlock();
    runtime_->dispatcher().wait_for(id_);  // Receipts keep their order.
    if (on_receipt) runtime_->dispatcher().call(on_receipt, *refusal);
    return;
  }
  if (on_receipt) callbacks_.push(published_, std::move(on_receipt));
  add(lock, outgoing.message());
}

std::optional<Exception> PublisherState::publish_all(const Burst& burst,
                                                     Burst::OnSettled on_settled) {
  const WallTime now = wall_now();
  const Lock lock = runtime_->lock();
  if (closing_ || ended_)
    return to_exception(ended_ ? ended_->error.value_or(closed_error()) : closed_error());
  on_settled_ = std::move(on_settled);
  published_ += burst.count();
  Core& all = core();
  burst.for_each(now, [&, this](const wire::BatchedMessage& message, const auto& once) {
    once ? all.publish_once(id_, message, *once) : all.publish(id_, message);
  });
  return std::nullopt;
}

void PublisherState::close_async() {
  const Lock lock = runtime_->lock();
  begin_close();
}

void PublisherState::flush() {
  Lock lock = runtime_->lock();
  changed_.wait(lock, [this, wanted = published_] { return settled_ >= wanted; });
  lock.unlock();
  runtime_->dispatcher().wait_for(id_);
}

std::uint64_t PublisherState::unstored() {
  const Lock lock = runtime_->lock();
  return unstored_;
}

void PublisherState::begin_close() {
  if (std::exchange(closing_, true) || ended_) return;
  linger_until_ = steady_now() + bounded(options_.linger);
  core().close(id_);
  flush_soon();
  changed_.notify_all();
}

void PublisherState::finish_work(Lock& lock) {
  // A replay owes no receipts, but may end in a shortfall.
  const auto is_settled = [this] {
    return settled_ == published_ && core().unsettled_bytes(id_) == 0;
  };
  if (is_fire_and_forget() && !changed_.wait_until(lock, linger_until_, is_settled)) {
    core().give_up(id_,
                   runtime_->timed_out(runtime_->connection(), bounded(options_.linger)).what());
    flush_soon();
  }
  changed_.wait(lock, is_settled);
}

void PublisherState::await_release(Lock& lock, Instant deadline) {
  ClaimState::await_release(lock,
                            is_fire_and_forget() ? std::min(deadline, linger_until_) : deadline);
}

void PublisherState::on(Event::What event) {
  if (auto* settled = std::get_if<Settled>(&event)) settle(std::move(*settled));
  if (const auto* shortfall = std::get_if<ReplayShortfall>(&event)) report(*shortfall);
  if (const auto* ended = std::get_if<Ended>(&event)) {
    // Messages that came between the core's ending of the claim and this event.
    settle({published_ - settled_,
            PublishOutcome::rejected,
            {},
            ended->error.value_or(closed_error()).message});
  }
  ClaimState::on(std::move(event));
}

void PublisherState::report(const ReplayShortfall& shortfall) {
  Dispatcher& dispatcher = runtime_->dispatcher();
  if (given_up_) return;
  if (!options_.on_shortfall) {
    return dispatcher.post_error(to_exception(
        fail(Errc::refused, "the takeover of {} has left a gap before mark {} (replay_bytes)",
             quote(topic_), shortfall.before)));
  }
  dispatcher.post_notification(id_, self(), options_.on_shortfall,
                               Shortfall{shortfall.after, shortfall.before});
}

Receipt PublisherState::receipt_of(const Settled& settled, std::uint64_t index) const {
  switch (settled.outcome) {
    case PublishOutcome::committed:
      if (settled.is_duplicate && !is_best_effort()) return {Status::committed};
      return is_best_effort() ? Receipt{Status::sent}
                              : Receipt{Status::committed, raw(settled.first_offset) + index};
    case PublishOutcome::standby:
      return {.status = Status::standby, .cause = settled.cause};
    case PublishOutcome::rejected:
      return {.status = Status::rejected, .cause = settled.cause};
    case PublishOutcome::dropped:
      return {.status = Status::dropped, .cause = settled.cause};
    default:
      return is_best_effort() ? Receipt{Status::sent}
                              : Receipt{.status = Status::unknown, .cause = settled.cause};
  }
}

void PublisherState::settle(Settled settled) {
  const std::uint64_t first = std::exchange(settled_, settled_ + settled.count);
  if (settled.outcome != PublishOutcome::committed && settled.outcome != PublishOutcome::unknown)
    unstored_ += settled.count;
  if (on_settled_ && settled.count > 0) on_settled_(settled.count, receipt_of(settled, 0));
  for (; !blocked_.empty() && blocked_.front().number < settled_; blocked_.pop_front())
    *blocked_.front().slot = receipt_of(settled, blocked_.front().number - first);
  const std::size_t waiting = callbacks_.size();
  std::vector<ReceiptQueue::Chunk> chunks = callbacks_.take_before(settled_);
  const std::size_t due = waiting - callbacks_.size();
  if (due == 0) return;

  callbacks_due_ += due;
  runtime_->dispatcher().post(
      id_, [self = self(), chunks = std::move(chunks), settled = std::move(settled), first, due] {
        for (const ReceiptQueue::Chunk& chunk : chunks) {
          for (const auto& [number, callback] : chunk)
            self->runtime_->dispatcher().call(callback, self->receipt_of(settled, number - first));
        }
        const Lock lock = self->runtime_->lock();
        self->callbacks_due_ -= due;
        self->changed_.notify_all();
      });
}

}  // namespace tanist::client
