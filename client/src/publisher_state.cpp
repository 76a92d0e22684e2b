#include "client/src/publisher_state.hpp"

#include <unistd.h>

#include <array>

#include "coordination/base/text.hpp"

namespace tanist::client {
namespace {

/// Publishing also waits at this many receipts that have yet to come, or to reach their callbacks.
constexpr std::size_t max_waiters = 1U << 18U;

std::string default_name() {
  std::array<char, 65> host{};
  ::gethostname(host.data(), host.size() - 1);
  return fmt::format("{}-{}", is_printable(host.data()) ? host.data() : "", ::getpid());
}

Receipt receipt_of(const Settled& settled, std::uint64_t place) {
  switch (settled.fate) {
    case Fate::committed:
      return {.status = Status::committed, .offset = raw(settled.first_offset) + place};
    case Fate::standby:
      return {.status = Status::standby};
    case Fate::rejected:
      return {.status = Status::rejected, .cause = settled.cause};
    default:
      return {.status = Status::unknown, .cause = settled.cause};
  }
}

}  // namespace

PublisherState::PublisherState(std::shared_ptr<Runtime> runtime, PublisherOptions options)
    : runtime_(std::move(runtime)), options_(std::move(options)) {}

void PublisherState::open(std::string_view topic) {
  wire::ClaimTerms terms{std::string(topic), options_.name.empty() ? default_name() : options_.name,
                         options_.strength, options_.shared, bounded(options_.lease)};
  value_of(wire::check_terms(terms));

  Lock lock = runtime_->lock();
  runtime_->throw_if_closed();
  id_ = runtime_->core().open_publisher(std::move(terms), bounded(options_.timeout));
  runtime_->attach(id_, shared_from_this());
  changed_.wait_until(lock, runtime_->deadline(), [this] { return role_ || ended_ || closing_; });
  if (role_) return;

  given_up_ = true;
  if (ended_ && ended_->error) throw to_exception(*ended_->error);
  runtime_->throw_if_closed();
  begin_close();
  throw runtime_->timed_out();
}

std::optional<Receipt> PublisherState::admit(Lock& lock) {
  changed_.wait(lock, [this] {
    if (closing_ || ended_) return true;
    // A callback cannot wait for other callbacks to run.
    const std::size_t due = runtime_->dispatcher().is_this_thread() ? 0 : callbacks_due_;
    return runtime_->core().unsettled_bytes(id_) <= options_.max_unanswered_bytes &&
           waiters_.size() + due < max_waiters;
  });
  if (closing_) return Receipt{.status = Status::rejected, .cause = "the publisher is closed"};
  if (!ended_) return std::nullopt;
  return Receipt{.status = Status::rejected,
                 .cause = ended_->error.value_or(closed_error()).message};
}

void PublisherState::add(std::string_view payload, WallTime sent_at) {
  ++published_;
  runtime_->core().publish(id_, payload, sent_at);
  runtime_->flush_soon();
}

Receipt PublisherState::publish(std::string_view payload) {
  const WallTime sent_at = wall_now();
  Lock lock = runtime_->lock();
  std::optional<Receipt> receipt = admit(lock);
  if (receipt) return *receipt;
  waiters_.push_back({published_, &receipt, nullptr});
  add(payload, sent_at);
  changed_.wait(lock, [&] { return receipt.has_value(); });
  return *receipt;
}

void PublisherState::publish_async(std::string_view payload,
                                   std::function<void(Receipt)> on_receipt) {
  const WallTime sent_at = wall_now();
  Lock lock = runtime_->lock();
  if (const std::optional<Receipt> refusal = admit(lock)) {
    lock.unlock();
    runtime_->dispatcher().wait_for(id_);  // Receipts keep their order.
    if (on_receipt) runtime_->dispatcher().call(on_receipt, *refusal);
    return;
  }
  if (on_receipt) waiters_.push_back({published_, nullptr, std::move(on_receipt)});
  add(payload, sent_at);
}

void PublisherState::flush() {
  Lock lock = runtime_->lock();
  changed_.wait(lock, [this, wanted = published_] { return settled_ >= wanted; });
  lock.unlock();
  runtime_->dispatcher().wait_for(id_);
}

Role PublisherState::role() {
  const Lock lock = runtime_->lock();
  return ended_ ? Role::standby : role_.value_or(Role::standby);
}

bool PublisherState::close() {
  Lock lock = runtime_->lock();
  begin_close();
  await_receipts(lock);
  await_release(lock, runtime_->deadline());
  const bool released = ended_ && !(ended_->error && ended_->error->code == Errc::closed);
  lock.unlock();
  runtime_->dispatcher().wait_for(id_);
  return released;
}

void PublisherState::begin_close() {
  if (std::exchange(closing_, true) || ended_) return;
  runtime_->core().close(id_);
  runtime_->flush_soon();
  changed_.notify_all();
}

void PublisherState::await_receipts(Lock& lock) {
  changed_.wait(lock, [this] { return settled_ == published_; });
}

void PublisherState::await_release(Lock& lock, Instant deadline) {
  if (role_ && !given_up_)
    changed_.wait_until(lock, deadline, [this] { return ended_.has_value(); });
  given_up_ = true;
}

void PublisherState::on(Event::What event) {
  if (auto* settled = std::get_if<Settled>(&event)) settle(std::move(*settled));
  if (auto* ended = std::get_if<Ended>(&event)) {
    ended_ = std::move(*ended);
    // Messages that came between the core's ending of the claim and this news of it.
    const std::string cause = ended_->error.value_or(closed_error()).message;
    settle({published_ - settled_, Fate::rejected, {}, cause});
  }
  if (auto* changed = std::get_if<RoleChanged>(&event); changed != nullptr && !given_up_) {
    role_ = changed->owns ? Role::owner : Role::standby;
    if (options_.on_role) {
      runtime_->dispatcher().post_news(
          id_, [self = shared_from_this(), change = RoleChange{*role_, std::move(changed->owner)}] {
            self->runtime_->dispatcher().call(self->options_.on_role, change);
          });
    }
  }
  changed_.notify_all();
}

void PublisherState::settle(Settled settled) {
  const std::uint64_t first = std::exchange(settled_, settled_ + settled.count);
  std::vector<Waiter> callbacks;
  for (; !waiters_.empty() && waiters_.front().number < settled_; waiters_.pop_front()) {
    Waiter& waiter = waiters_.front();
    if (waiter.slot != nullptr) {
      *waiter.slot = receipt_of(settled, waiter.number - first);
    } else {
      callbacks.push_back(std::move(waiter));
    }
  }
  if (callbacks.empty()) return;

  callbacks_due_ += callbacks.size();
  runtime_->dispatcher().post(id_, [self = shared_from_this(), callbacks = std::move(callbacks),
                                    settled = std::move(settled), first] {
    for (const Waiter& waiter : callbacks) {
      self->runtime_->dispatcher().call(waiter.callback,
                                        receipt_of(settled, waiter.number - first));
    }
    const Lock lock = self->runtime_->lock();
    self->callbacks_due_ -= callbacks.size();
    self->changed_.notify_all();
  });
}

}  // namespace tanist::client
