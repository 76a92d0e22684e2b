#include "client/src/subscription_state.hpp"

#include "coordination/base/names.hpp"
#include "coordination/base/overloaded.hpp"

namespace tanist::client {
namespace {

Result<wire::Start> start_of(const SubscribeOptions& options) {
  if (options.history < 1 || options.history > max_history) {
    return fail(Errc::invalid, "a history window has 1 to {} messages", max_history);
  }
  if (options.buffer_bytes < 1_KiB || options.buffer_bytes > 64_MiB) {
    return fail(Errc::invalid, "a subscription's buffer is from 1KiB to 64MiB");
  }
  using enum wire::StartKind;
  const std::uint64_t lead_in = options.history - 1;
  return std::visit(Overloaded{
                        [&](New) {
                          return wire::Start{last, 0, lead_in};
                        },
                        [&](Oldest) {
                          return wire::Start{last, UINT64_MAX, lead_in};
                        },
                        [&](Last start) {
                          return wire::Start{last, start.count, lead_in};
                        },
                        [&](From start) {
                          return wire::Start{offset, start.offset, lead_in};
                        },
                    },
                    options.start);
}

}  // namespace

SubscriptionState::SubscriptionState(std::shared_ptr<Runtime> runtime, std::string_view topic,
                                     SubscribeOptions options, Handler handler)
    : runtime_(std::move(runtime)),
      options_(std::move(options)),
      handler_(std::move(handler)),
      stream_(std::string(topic), options_.history) {}

void SubscriptionState::open() {
  value_of(check_topic_name(stream_.topic()));
  const wire::Start start = value_of(start_of(options_));

  Lock lock = runtime_->lock();
  runtime_->throw_if_closed();
  id_ = runtime_->core().subscribe(stream_.topic(), start, options_.buffer_bytes);
  runtime_->attach(id_, shared_from_this());
  changed_.wait_until(lock, runtime_->deadline(), [this] { return started_ || ended_; });
  if (started_) return;

  if (ended_ && ended_->error) throw to_exception(*ended_->error);
  runtime_->throw_if_closed();
  begin_close();
  throw runtime_->timed_out();
}

void SubscriptionState::on(Event::What event) {
  changed_.notify_all();
  if (const auto* started = std::get_if<Started>(&event)) {
    started_ = *started;
    stream_.start_at(started->start);
  } else if (const auto* ended = std::get_if<Ended>(&event)) {
    ended_ = *ended;
    if (handler_ && started_ && ended->error && !closed_) {
      runtime_->dispatcher().post_error(to_exception(*ended->error));
    }
  } else if (!handler_) {
    unpulled_.push_back(std::move(event));
  } else if (!closed_) {
    runtime_->dispatcher().post(id_,
                                [self = shared_from_this(), event = std::move(event)]() mutable {
                                  self->dispatch(std::move(event));
                                });
  }
}

void SubscriptionState::dispatch(Event::What event) {
  if (closed_) return;
  const std::size_t cost = cost_of(event);
  if (absorb(event)) report(event);
  while (!closed_ && stream_.advance()) runtime_->dispatcher().call(handler_, stream_.window());
  const Lock lock = runtime_->lock();
  return_credit(cost);
}

void SubscriptionState::pull(std::chrono::milliseconds timeout, const Handler& take) {
  if (handler_) throw Exception(Exception::Kind::invalid, "this subscription has a handler");
  std::optional<Instant> deadline;  // Most calls find a message at hand, and need no clock.
  Lock lock = runtime_->lock();
  while (!closed_) {
    if (stream_.advance()) return take(stream_.window());
    return_credit(std::exchange(loaded_bytes_, 0));
    if (unpulled_.empty()) {
      if (ended_ && ended_->error) throw to_exception(*ended_->error);
      if (!deadline) deadline = steady_now() + bounded(timeout);
      if (steady_now() >= *deadline) return;
      changed_.wait_until(lock, *deadline);
      continue;
    }
    Event::What event = std::move(unpulled_.front());
    unpulled_.pop_front();
    loaded_bytes_ = cost_of(event);
    if (!absorb(event)) continue;
    lock.unlock();
    report(event);
    lock.lock();
  }
}

bool SubscriptionState::absorb(Event::What& event) {
  if (auto* delivered = std::get_if<Delivered>(&event)) {
    stream_.load(std::move(*delivered));
    return false;
  }
  stream_.restart_window();
  if (std::holds_alternative<Restarted>(event)) stream_.start_at(Offset{0});
  return true;
}

void SubscriptionState::report(const Event::What& event) {
  Dispatcher& dispatcher = runtime_->dispatcher();
  const auto* missed = std::get_if<Missed>(&event);
  if (missed != nullptr && options_.on_gap) {
    dispatcher.call(options_.on_gap, Gap{stream_.topic(), raw(missed->from), raw(missed->to)});
  }
  if (missed == nullptr && options_.on_deleted)
    dispatcher.call(options_.on_deleted, stream_.topic());
}

void SubscriptionState::return_credit(std::size_t bytes) {
  runtime_->core().on_consumed(id_, bytes);
  runtime_->flush_soon();
}

bool SubscriptionState::is_open() {
  const Lock lock = runtime_->lock();
  return !closed_ && !ended_;
}

void SubscriptionState::begin_close() {
  closed_ = true;
  unpulled_.clear();
  runtime_->core().close(id_);
  runtime_->flush_soon();
  changed_.notify_all();
}

void SubscriptionState::close() {
  Lock lock = runtime_->lock();
  begin_close();
  lock.unlock();
  runtime_->dispatcher().wait_for(id_, /*discard=*/true);
}

}  // namespace tanist::client
