#include "client/src/subscription_state.hpp"

#include "client/src/reports.hpp"
#include "coordination/base/names.hpp"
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

Result<ReadRange::Options> range_of(const SubscribeOptions& options) {
  const wire::Timestamp now = wire::timestamp_of(wall_now());
  const auto* since = std::get_if<Since>(&options.start);
  ReadRange::Options range;
  // For a durable subscription the start counts only once, and only the cluster knows when that is.
  if (since != nullptr && to_wire(since->time) > now && options.durable.empty())
    range.future_since = to_wire(since->time);
  if (!options.until) return range;
  if (!options.durable.empty() || options.slow == Slow::latest) {
    return fail(Errc::invalid, "a subscription with 'until' cannot be {}",
                options.durable.empty() ? "'latest'" : "durable");
  }
  if (since != nullptr && since->time > *options.until)
    return fail(Errc::invalid, "'since' is later than 'until'");
  range.until = to_wire(*options.until);
  if (*range.until > now) range.until_in = Duration(*range.until - now);
  return range;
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
  if (options.hold && options.durable.empty())
    return fail(Errc::invalid, "only a durable subscription can have a hold");
  if (!std::holds_alternative<ViaLeader>(options.read_from) && !options.durable.empty())
    return fail(Errc::invalid,
                "a durable subscription is read from the leader, which keeps its position");
  if (const auto* broker = std::get_if<ViaBroker>(&options.read_from);
      broker != nullptr && broker->id == 0)
    return fail(Errc::invalid, "there is no broker 0 to read from; ids count from 1");
  const Result<ReadRange::Options> range = range_of(options);
  TRY(range);
  wire::Interest interest{std::string(pattern), to_wire(options.start), latest,
                          options.on_owner != nullptr, options.durable};
  interest.start.lead_in = options.history - 1;
  if (!options.durable.empty())
    TRY(wire::check_terms(durable_claim(interest, "any", bounded(options.lease)).terms));
  return Inbox::Options{interest, options.buffer_bytes,
                        options.slow == Slow::fail ? std::optional(options.max_lag) : std::nullopt,
                        options.hold, *range};
}

std::string describe(const Gap& gap) {
  return fmt::format("offsets {} to {} of {}", gap.from, gap.to - 1, quote(gap.topic));
}

GapCause cause_of(const Missed& missed) {
  if (missed.is_lag) return GapCause::slow;
  if (!missed.cause) return GapCause::unknown;
  using enum GapCause;
  return std::array{retention, deletion, damage, slow, relay}.at(raw(*missed.cause));
}

std::string_view culprit_of(GapCause cause) {
  if (cause == GapCause::unknown) return "retention, a deletion or damage";
  return cause == GapCause::deletion ? "a deletion" : to_string(cause);
}

/// Why a subscriber that would rather fail does so.
std::string explain_failure(const Gap& gap, bool is_lag, const SubscribeOptions& options) {
  if (is_lag) {
    return fmt::format(
        "the subscriber is too slow: it has missed {} messages of {}, and its limit of lag is {}",
        gap.to - gap.from, quote(gap.topic), options.max_lag);
  }
  if (gap.cause == GapCause::relay)
    return fmt::format("the subscriber has missed {}, which is relayed", describe(gap));
  return fmt::format(
      "{} are no longer kept: {} removed them before they were read{}", describe(gap),
      culprit_of(gap.cause),
      options.durable.empty()
          ? ""
          : fmt::format("; to accept the loss, read {} once with slow set to lossless",
                        quote(options.durable)));
}

}  // namespace

SubscriptionState::SubscriptionState(std::shared_ptr<Runtime> runtime, SubscribeOptions options,
                                     Handler handler)
    : runtime_(std::move(runtime)),
      options_(std::move(options)),
      handler_(std::move(handler)),
      stream_(options_.history) {}

void SubscriptionState::open(std::string_view pattern, std::optional<Index> entry) {
  Inbox::Options wanted = value_of(options_of(pattern, options_));
  if (wire::Start& start = wanted.interest.start; entry)
    start = {wire::StartKind::entry, raw(*entry), start.lead_in};
  if (options_.isolation != Isolation::none) own_dispatcher_ = runtime_->new_dispatcher();

  Lock lock = runtime_->lock();
  runtime_->throw_if_closed();
  std::optional<BrokerId> read_from;
  if (std::holds_alternative<ViaAny>(options_.read_from)) read_from = BrokerId{};
  if (const auto* broker = std::get_if<ViaBroker>(&options_.read_from))
    read_from = BrokerId{broker->id};
  connection_ = options_.isolation == Isolation::connection || read_from
                    ? runtime_->new_connection(read_from)
                    : runtime_->connection().shared_from_this();
  id_ = connection_->core().subscribe(std::move(wanted), runtime_->identity().name,
                                      bounded(options_.lease));
  connection_->attach(id_, shared_from_this());
  open_by_ = runtime_->deadline();
}

Started SubscriptionState::wait_until_open() {
  Lock lock = runtime_->lock();
  changed_.wait_until(lock, open_by_, [this] { return started_ || has_ended_ || closed_; });
  if (started_) return *started_;

  if (failure_) throw Exception(*failure_);
  runtime_->throw_if_closed();
  if (closed_) throw Exception(Exception::Kind::closed, "the subscription is closed");
  stop_delivering();
  finish_work(lock);
  throw runtime_->timed_out(*connection_, runtime_->timeout());
}

void SubscriptionState::on(Event::What event) {
  changed_.notify_all();
  const auto* started = std::get_if<Started>(&event);
  if (options_.on_open && !started_ &&
      (started != nullptr || std::holds_alternative<Ended>(event))) {
    dispatcher().post(
        id_, [self = shared_from_this()] { self->dispatcher().call(self->options_.on_open); });
  }
  if (started != nullptr) started_ = *started;
  if (std::holds_alternative<Readable>(event) && handler_ && !has_turn_) schedule_turn();
  // One with no history has caught up before it starts, which matters only if somebody has pulled.
  if ((std::holds_alternative<Readable>(event) && started_) || (started != nullptr && pulls_ > 0) ||
      std::holds_alternative<Ended>(event))
    notify_readable();
  if (const auto* ended = std::get_if<Ended>(&event)) {
    has_ended_ = true;
    is_released_ = !ended->error;
    if (ended->error) fail(to_exception(*ended->error));
  }
  const auto* changed = std::get_if<RoleChanged>(&event);
  if (changed != nullptr) role_ = changed->owns ? Role::owner : Role::standby;
  if (changed == nullptr || !options_.on_role || closed_) return;
  dispatcher().post_notification(id_, shared_from_this(), options_.on_role,
                                 RoleChange{role_, changed->owner});
}

void SubscriptionState::notify_readable() {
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
  stop_delivering();
  connection_->core().close(id_);
  connection_->flush_soon();
}

void SubscriptionState::fail_in_callback(std::string_view where) {
  fail({Exception::Kind::callback, fmt::format("the durable subscription {} has stopped at {}",
                                               quote(options_.durable), where)});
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
    note_handled(stream_.position());
    if (!is_used_up) return schedule_turn();
    has_turn_ = process_next(lock);
    if (!has_turn_) return;
  }
}

bool SubscriptionState::work_through_batch(Instant began) {
  Dispatcher& thread = dispatcher();
  while (!closed_ && stream_.advance()) {
    const bool returned = thread.call(handler_, stream_.window());
    if (acks_by_itself() || (!returned && !options_.durable.empty())) {
      const Lock lock = runtime_->lock();
      if (!returned) fail_in_callback("the message for which its handler threw");
      // A closing client rejects what the handler publishes, so its return proves nothing then.
      if (returned && !is_client_closing_) note_handled(stream_.position());
    }
    if (thread.has_waiting_task() && steady_now() - began >= longest_turn) return false;
  }
  return true;
}

void SubscriptionState::pull(std::chrono::milliseconds timeout, const Handler& take,
                             bool history_only) {
  if (handler_) throw Exception(Exception::Kind::invalid, "this subscription has a handler");
  std::optional<Instant> deadline;  // Most calls find a message at hand, and need no clock.
  Lock lock = runtime_->lock();
  ++pulls_;
  if (!closed_ && is_puller()) note_handled(stream_.position());
  while (!closed_ && !(history_only && has_caught_up_)) {
    if (stream_.advance()) {
      puller_ = this_thread_serial();
      return take(stream_.window());
    }
    if (process_next(lock)) continue;
    if (!deadline) deadline = steady_now() + bounded(timeout);
    if (steady_now() >= *deadline) return;
    changed_.wait_until(lock, *deadline);
  }
  if (failure_) throw Exception(*failure_);
}

bool SubscriptionState::is_puller() const { return puller_ == this_thread_serial(); }

void SubscriptionState::note_handled(const std::optional<ReadPosition>& position) {
  if (!position) return;
  connection_->core().note_progress(id_, *position);
  if (acks_by_itself()) connection_->core().acknowledge(id_, *position);
  connection_->flush_soon();
}

void SubscriptionState::acknowledge(const ReadPosition& position) {
  const Lock lock = runtime_->lock();
  connection_->core().acknowledge(id_, position);
  connection_->flush_soon();
}

void SubscriptionState::acknowledge_gap(const Gap& gap) {
  const Lock lock = runtime_->lock();
  connection_->core().acknowledge_gap(id_, gap.topic, Offset{gap.to});
  connection_->flush_soon();
}

/// A loop may have been left in the middle of a message, so closing after one acknowledges nothing.
/// But a program that takes one message and closes would get the same one at every run.
void SubscriptionState::acknowledge_only_pull() {
  const Lock lock = runtime_->lock();
  const bool has_thrown = std::uncaught_exceptions() > 0 || std::current_exception();
  if (!closed_ && pulls_ == 1 && is_puller() && !has_thrown) note_handled(stream_.position());
}

template <class Callback, class... Values>
bool SubscriptionState::notify(Lock& lock, const Callback& callback, const Values&... values) {
  if (!callback) return true;
  lock.unlock();
  const bool returned = dispatcher().call(callback, values...);
  lock.lock();
  return returned;
}

void SubscriptionState::warn(Lock& lock, std::string loss) {
  if (options_.slow != Slow::latest) log_loss(lock, std::move(loss));  // That one misses by choice.
}

void SubscriptionState::log_loss(Lock& lock, std::string loss) {
  lock.unlock();
  {
    const std::lock_guard guard(losses_mutex_);
    losses_.warn(std::move(loss), steady_now());
  }
  lock.lock();
}

bool SubscriptionState::notify_gap(Lock& lock, const Gap& gap) {
  const bool returned = notify(lock, options_.on_gap, gap);
  if (!options_.on_gap || !returned) warn(lock, "a subscription has missed " + describe(gap));
  if (!returned && !options_.durable.empty()) fail_in_callback("the gap for which on_gap threw");
  return returned;
}

bool SubscriptionState::process_next(Lock& lock) {
  if (process_range(lock)) return true;
  std::optional<Item> item = connection_->core().take(id_);
  connection_->flush_soon();
  if (!item) return process_range(lock);  // It may have met a batch that is past `until`.

  if (const auto* delivered = std::get_if<Delivered>(&item->what)) {
    const Gap gap{item->topic, raw(delivered->missed_from), raw(delivered->from), GapCause::slow};
    stream_.load(std::move(*item),
                 options_.durable.empty() ? std::weak_ptr<AckSink>() : weak_from_this());
    if (gap.from < gap.to) notify_gap(lock, gap);  // Only with `latest`, which has no windows.
  } else if (const auto* missed = std::get_if<Missed>(&item->what)) {
    process_gap(lock, *item, *missed);
  } else if (auto* handover = std::get_if<wire::Handover>(&item->what)) {
    notify(lock, options_.on_owner, change_of(item->topic, std::move(*handover)));
  } else if (const auto* rewound = std::get_if<Rewound>(&item->what)) {
    process_rewind(lock, {item->topic, raw(rewound->from), raw(rewound->to)});
  } else {
    process_deletion(lock, item->topic);
  }
  return true;
}

bool SubscriptionState::process_range(Lock& lock) {
  if (has_caught_up_ && (!options_.until || is_at_until_)) return false;
  const ReadRange* range = connection_->core().range_of(id_);
  if (range == nullptr || !range->has_caught_up()) return false;
  if (!has_caught_up_.exchange(true)) {
    changed_.notify_all();
    notify(lock, options_.on_caught_up);
    return true;
  }
  if (!range->has_ended()) return false;
  is_at_until_ = true;
  notify(lock, options_.on_end);
  notify_readable();
  stop_delivering();
  connection_->core().close(id_);
  connection_->flush_soon();
  return true;
}

void SubscriptionState::process_gap(Lock& lock, const Item& item, const Missed& missed) {
  const std::optional<Missed> unseen = stream_.restart_window(item.topic);
  const Gap gap{item.topic, raw(unseen.value_or(missed).from), raw(missed.to), cause_of(missed)};
  const bool is_told = notify_gap(lock, gap);
  if (missed.is_final)
    return fail({Exception::Kind::lagging, explain_failure(gap, missed.is_lag, options_)});
  connection_->core().note_progress(id_, {item.topic, item.generation, missed.to, item.branch});
  if (is_told && !options_.manual_gap_ack)
    connection_->core().acknowledge_gap(id_, item.topic, missed.to);
  connection_->flush_soon();
}

void SubscriptionState::process_deletion(Lock& lock, const std::string& topic) {
  if (const std::optional<Missed> unseen = stream_.restart_window(topic))
    notify_gap(lock, {topic, raw(unseen->from), raw(unseen->to), GapCause::deletion});
  if (!options_.on_deleted)
    warn(lock, quote(topic) + " was deleted under a subscription, which goes on at offset 0");
  notify(lock, options_.on_deleted, topic);
}

void SubscriptionState::process_rewind(Lock& lock, const Rewind& rewind) {
  stream_.restart_window(rewind.topic);
  const std::string news = fmt::format(
      "{}the cluster has gone back in time, so a subscription to {} goes back from offset {} to {}",
      options_.durable.empty() ? "" : "there was a seek, or ", quote(rewind.topic), rewind.from,
      rewind.to);
  const bool returned = notify(lock, options_.on_rewind, rewind);
  if (!options_.on_rewind || !returned) log_loss(lock, news);
  if (options_.slow == Slow::fail) fail({Exception::Kind::lagging, news});
}

bool SubscriptionState::is_open() {
  const Lock lock = runtime_->lock();
  return !closed_ && !has_ended_;
}

void SubscriptionState::stop_delivering() {
  closed_ = true;
  changed_.notify_all();
}

void SubscriptionState::begin_close() {
  is_client_closing_ = true;
  stop_delivering();
}

void SubscriptionState::finish_work(Lock& lock) {
  if (started_) {  // The handler may be about to acknowledge.
    lock.unlock();
    dispatcher().wait_for(id_, /*discard=*/true);
    {
      const std::lock_guard guard(losses_mutex_);
      losses_.flush();
    }
    lock.lock();
  }
  connection_->core().close(id_);
  connection_->flush_soon();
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
  stop_delivering();
  finish_work(lock);
  await_release(lock, runtime_->deadline());
  return options_.durable.empty() || is_released_;
}

}  // namespace tanist::client
