#include "client/src/subscription_state.hpp"

#include "client/src/reports.hpp"
#include "coordination/base/names.hpp"
#include "coordination/base/overloaded.hpp"
#include "coordination/base/text.hpp"

namespace tanist::client {
namespace {

/// While others wait for the thread, a handler gets no further message after this long.
constexpr Duration longest_turn = 1ms;

/// The system gives a dead thread's id to the next, which knows nothing of the dead one's work.
std::uint64_t this_thread_serial() {
  static std::atomic<std::uint64_t> threads = 0;
  thread_local const std::uint64_t serial = ++threads;
  return serial;
}

wire::Start start_of(const SubscribeOptions& options) {
  using enum wire::StartKind;
  const auto [kind, value] = std::visit<std::pair<wire::StartKind, std::uint64_t>>(
      Overloaded{
          [](New) { return std::pair(last, 0U); },
          [](Oldest) { return std::pair(last, UINT64_MAX); },
          [](Last start) { return std::pair(last, start.count); },
          [](From start) { return std::pair(offset, start.offset); },
          [](LastKey) { return std::pair(key, 0U); },
      },
      options.start);
  return {kind, value, options.history - 1};
}

Result<Inbox::Options> options_of(std::string_view pattern, const SubscribeOptions& options) {
  TRY(check_pattern(pattern));
  if (options.history < 1 || options.history > max_history) {
    return fail(Errc::invalid, "a history window has 1 to {} messages", max_history);
  }
  if (options.buffer_bytes < 1_KiB || options.buffer_bytes > 64_MiB) {
    return fail(Errc::invalid, "a subscription's buffer is from 1KiB to 64MiB");
  }
  const bool latest = options.slow == Slow::latest;
  if (options.history > 1 && (latest || !options.durable.empty())) {
    return fail(Errc::invalid, "a subscription with a history window cannot be {}",
                latest ? "'latest'" : "durable");
  }
  if (!options.durable.empty()) {
    TRY(wire::check_terms({wire::Seat{options.durable, std::string(pattern)}.name(), "any", 0,
                           wire::ClaimKind::durable, bounded(options.lease)}));
  }
  return Inbox::Options{{std::string(pattern), start_of(options), latest,
                         options.on_owner != nullptr, options.durable},
                        options.buffer_bytes,
                        options.slow == Slow::fail ? std::optional(options.max_lag) : std::nullopt};
}

}  // namespace

SubscriptionState::SubscriptionState(std::shared_ptr<Runtime> runtime, SubscribeOptions options,
                                     Handler handler)
    : runtime_(std::move(runtime)),
      options_(std::move(options)),
      handler_(std::move(handler)),
      stream_(options_.history) {}

void SubscriptionState::open(std::string_view pattern) {
  Inbox::Options wanted = value_of(options_of(pattern, options_));
  if (options_.isolation != Isolation::none) own_dispatcher_ = runtime_->another_dispatcher();

  Lock lock = runtime_->lock();
  runtime_->throw_if_closed();
  line_ = options_.isolation == Isolation::connection ? runtime_->another_line()
                                                      : runtime_->line().shared_from_this();
  id_ = line_->core().subscribe(std::move(wanted), runtime_->identity().name,
                                bounded(options_.lease));
  line_->attach(id_, shared_from_this());
  changed_.wait_until(lock, runtime_->deadline(),
                      [this] { return started_ || has_ended_ || closed_; });
  if (started_) return;

  if (failure_) throw Exception(*failure_);
  runtime_->throw_if_closed();
  begin_close();
  finish_work(lock);
  throw runtime_->timed_out(*line_, runtime_->timeout());
}

void SubscriptionState::on(Event::What event) {
  changed_.notify_all();
  if (const auto* started = std::get_if<Started>(&event)) started_ = *started;
  if (std::holds_alternative<Readable>(event) && handler_ && !has_turn_) schedule_turn();
  if (std::holds_alternative<Readable>(event) || std::holds_alternative<Ended>(event))
    tell_readable();
  if (const auto* ended = std::get_if<Ended>(&event)) {
    has_ended_ = true;
    is_released_ = !ended->error;
    if (ended->error) fail(to_exception(*ended->error));
  }
  const auto* changed = std::get_if<RoleChanged>(&event);
  if (changed != nullptr) role_ = changed->owns ? Role::owner : Role::standby;
  if (changed == nullptr || !options_.on_role || closed_) return;
  dispatcher().post_news(id_,
                         [self = shared_from_this(), change = RoleChange{role_, changed->owner}] {
                           self->dispatcher().call(self->options_.on_role, change);
                         });
}

void SubscriptionState::tell_readable() {
  if (!options_.on_readable || closed_ || readable_is_due_.exchange(true)) return;
  dispatcher().post(id_, [self = shared_from_this()] {
    self->readable_is_due_ = false;
    self->dispatcher().call(self->options_.on_readable);
  });
}

void SubscriptionState::fail(const Exception& error) {
  if (closed_) return;
  failure_ = error;
  if (handler_ && started_) runtime_->dispatcher().post_error(error);
  begin_close();
  line_->core().close(id_);
  line_->flush_soon();
}

void SubscriptionState::schedule_turn() {
  has_turn_ = true;
  if (!closed_) dispatcher().post(id_, [self = shared_from_this()] { self->take_turn(); });
}

void SubscriptionState::take_turn() {
  const Instant began = steady_now();
  for (;;) {
    const bool is_used_up = work_through_batch(began);
    Lock lock = runtime_->lock();
    if (closed_) return;
    note_handled(stream_.place());
    if (!is_used_up) return schedule_turn();
    has_turn_ = absorb_next(lock);
    if (!has_turn_) return;
  }
}

bool SubscriptionState::work_through_batch(Instant began) {
  Dispatcher& thread = dispatcher();
  while (!closed_ && stream_.advance()) {
    const bool returned = thread.call(handler_, stream_.window());
    if (acks_by_itself() || (!returned && !options_.durable.empty())) {
      const Lock lock = runtime_->lock();
      returned ? note_handled(stream_.place())
               : fail({Exception::Kind::callback,
                       fmt::format("the durable subscription {} has stopped at the message for "
                                   "which its handler threw",
                                   quote(options_.durable))});
    }
    if (thread.is_wanted() && steady_now() - began >= longest_turn) return false;
  }
  return true;
}

void SubscriptionState::pull(std::chrono::milliseconds timeout, const Handler& take) {
  if (handler_) throw Exception(Exception::Kind::invalid, "this subscription has a handler");
  std::optional<Instant> deadline;  // Most calls find a message at hand, and need no clock.
  Lock lock = runtime_->lock();
  if (!closed_ && is_puller()) note_handled(stream_.place());
  while (!closed_) {
    if (stream_.advance()) {
      puller_ = this_thread_serial();
      return take(stream_.window());
    }
    if (absorb_next(lock)) continue;
    if (!deadline) deadline = steady_now() + bounded(timeout);
    if (steady_now() >= *deadline) return;
    changed_.wait_until(lock, *deadline);
  }
  if (failure_) throw Exception(*failure_);
}

bool SubscriptionState::is_puller() const { return puller_ == this_thread_serial(); }

void SubscriptionState::note_handled(const std::optional<wire::Place>& place) {
  if (!place) return;
  line_->core().note_progress(id_, *place);
  if (acks_by_itself()) line_->core().acknowledge(id_, *place);
  line_->flush_soon();
}

void SubscriptionState::acknowledge(const wire::Place& place) {
  const Lock lock = runtime_->lock();
  line_->core().acknowledge(id_, place);
  line_->flush_soon();
}

template <class Callback, class News>
void SubscriptionState::tell(Lock& lock, const Callback& callback, const News& news) {
  if (!callback) return;
  lock.unlock();
  dispatcher().call(callback, news);
  lock.lock();
}

bool SubscriptionState::absorb_next(Lock& lock) {
  std::optional<Item> item = line_->core().take(id_);
  line_->flush_soon();
  if (!item) return false;

  if (const auto* delivered = std::get_if<Delivered>(&item->what)) {
    const Gap gap{item->topic, raw(delivered->missed_from), raw(delivered->from)};
    stream_.load(std::move(*item),
                 options_.durable.empty() ? std::weak_ptr<AckSink>() : weak_from_this());
    if (gap.from < gap.to)
      tell(lock, options_.on_gap, gap);  // Only with `latest`, which has no windows.
  } else if (const auto* missed = std::get_if<Missed>(&item->what)) {
    stream_.restart_window(item->topic);
    tell(lock, options_.on_gap, Gap{item->topic, raw(missed->from), raw(missed->to)});
    if (!missed->is_final) {
      note_handled(wire::Place{item->topic, item->generation, missed->to});
      return true;
    }
    fail({Exception::Kind::lagging,
          fmt::format("the subscriber is too slow: it has missed {} messages of {}, and its limit "
                      "of lag is {}",
                      missed->to - missed->from, quote(item->topic), options_.max_lag)});
  } else if (auto* handover = std::get_if<wire::Handover>(&item->what)) {
    tell(lock, options_.on_owner, change_of(item->topic, std::move(*handover)));
  } else {
    stream_.restart_window(item->topic);
    tell(lock, options_.on_deleted, item->topic);
  }
  return true;
}

bool SubscriptionState::is_open() {
  const Lock lock = runtime_->lock();
  return !closed_ && !has_ended_;
}

void SubscriptionState::begin_close() {
  const bool was_closed = closed_.exchange(true);
  if (!was_closed && is_puller() && !failure_ && std::uncaught_exceptions() == 0)
    note_handled(stream_.place());
  changed_.notify_all();
}

void SubscriptionState::finish_work(Lock& lock) {
  if (started_) {  // The handler may be about to acknowledge.
    lock.unlock();
    dispatcher().wait_for(id_, /*discard=*/true);
    lock.lock();
  }
  line_->core().close(id_);
  line_->flush_soon();
}

void SubscriptionState::await_release(Lock& lock, Instant deadline) {
  if (options_.durable.empty() || !started_ || given_up_) return;
  changed_.wait_until(lock, deadline, [this] { return has_ended_; });
  given_up_ = true;
}

Role SubscriptionState::role() {
  const Lock lock = runtime_->lock();
  return closed_ ? Role::standby : role_;
}

bool SubscriptionState::close() {
  Lock lock = runtime_->lock();
  begin_close();
  finish_work(lock);
  await_release(lock, runtime_->deadline());
  return options_.durable.empty() || is_released_;
}

}  // namespace tanist::client
