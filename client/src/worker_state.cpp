#include "client/src/worker_state.hpp"

#include "client/src/reports.hpp"
#include "coordination/base/names.hpp"

namespace tanist::client {
namespace {

/// No job begins while so many outcomes wait for a slow callback.
constexpr std::size_t max_untold = 65'536;

GroupMember::Options checked(std::string_view topic, const WorkOptions& options,
                             const Runtime& runtime) {
  GroupMember::Options made{
      .group = {options.group, std::string(topic)},
      .settings = {options.order_by, options.order_by_topic, options.attempts,
                   bounded(options.backoff), bounded(options.job_timeout),
                   options.dead_letter.empty() ? "dead/" + options.group : options.dead_letter},
      .start = to_wire(options.start),
      .name = options.name.empty() ? runtime.identity().name : options.name,
      .lease = bounded(options.lease),
      .concurrency = options.concurrency,
      .max_runs = options.count.value_or(UINT64_MAX),
      .tells_outcomes = options.on_outcome != nullptr};
  value_of(check_pattern(topic));
  value_of(
      wire::check_terms({made.group.key(), made.name, 0, wire::ClaimKind::worker, made.lease}));
  value_of(wire::check_settings(made.group, made.settings));
  if (options.concurrency < 1 || options.concurrency > wire::max_concurrency) {
    throw to_exception(
        fail(Errc::invalid, "the concurrency must be from 1 to {}", wire::max_concurrency));
  }
  return made;
}

}  // namespace

void WorkerState::open(std::string_view topic, WorkOptions options, std::optional<Index> entry) {
  GroupMember::Options terms = checked(topic, options, *runtime_);
  if (entry) terms.start = {wire::StartKind::entry, raw(*entry), 0};
  on_outcome_ = std::move(options.on_outcome);
  while (handler_ && threads_.size() < options.concurrency)
    threads_.push_back(runtime_->new_dispatcher());

  Lock lock = runtime_->lock();
  runtime_->throw_if_closed();
  id_ = runtime_->connection().core().work(terms);
  runtime_->connection().attach(id_, shared_from_this());
  changed_.wait_until(lock, runtime_->deadline(),
                      [this] { return has_started_ || ended_ || closing_; });
  if (has_started_) {
    for (const auto& thread : threads_)
      thread->post(id_, [self = shared_from_this()] { self->run_handler(); });
    return;
  }
  given_up_ = true;
  if (ended_ && ended_->error) throw to_exception(*ended_->error);
  runtime_->throw_if_closed();
  begin_close();
  finish_work(lock);
  throw runtime_->timed_out(runtime_->connection(), runtime_->timeout());
}

GroupMember* WorkerState::core() {
  Core& core = runtime_->connection().core();
  core.set_time(steady_now());
  return core.worker(id_);
}

Message WorkerState::message_of(const HeldJob& job) {
  if (source_ != job.source) {
    source_ = job.source;
    origin_ = std::make_shared<const Origin>(Origin{.topic = job.topic(),
                                                    .publisher = source_->batch.publisher,
                                                    .batch = source_->bytes,
                                                    .committed_at = source_->batch.committed_at});
  }
  return MessageStream::message_of(origin_, job.offset(), job.message);
}

std::optional<Job> WorkerState::take(Lock& lock, Instant deadline) {
  for (bool is_late = false;;
       is_late = has_job_.wait_until(lock, deadline) == std::cv_status::timeout) {
    GroupMember* worker = core();
    if (worker == nullptr || !worker->takes_more()) {
      has_job_.notify_all();
      return std::nullopt;
    }
    const auto taken = untold_ < max_untold ? worker->take() : std::nullopt;
    flush_soon();
    if (taken) {
      if (worker->has_job() || !worker->takes_more()) has_job_.notify_one();
      const auto& [run, job] = *taken;
      return Job(shared_from_this(), raw(run), message_of(job), job.terms.attempt);
    }
    if (is_late) return std::nullopt;
  }
}

std::optional<Job> WorkerState::next(Duration timeout) {
  if (handler_) throw Exception(Exception::Kind::invalid, "this worker has a handler");
  Lock lock = runtime_->lock();
  std::optional<Job> job = take(lock, steady_now() + timeout);
  if (!job && ended_ && ended_->error && !closing_) throw to_exception(*ended_->error);
  return job;
}

void WorkerState::run_handler() {
  for (;;) {
    Lock lock = runtime_->lock();
    std::optional<Job> job = take(lock, steady_now() + bounded(std::chrono::milliseconds::max()));
    lock.unlock();
    if (!job) return;
    try {
      handler_(*job);
      job->done();
    } catch (...) {
      job->retry(describe_current_exception());
    }
  }
}

bool WorkerState::is_taking() {
  const Lock lock = runtime_->lock();
  const GroupMember* worker = core();
  return worker != nullptr && worker->takes_more();
}

void WorkerState::conclude(RunId run, Conclusion conclusion) {
  const Lock lock = runtime_->lock();
  GroupMember* worker = core();
  if (worker == nullptr) return;
  worker->conclude(run, std::move(conclusion));
  flush_soon();
  if (!handler_) has_job_.notify_one();  // A handler's thread asks for the next by itself.
}

void WorkerState::extend(RunId run, Duration time) {
  const Lock lock = runtime_->lock();
  if (GroupMember* worker = core()) worker->extend(run, time);
}

bool WorkerState::is_lost(RunId run) {
  const Lock lock = runtime_->lock();
  const GroupMember* worker = core();
  return worker == nullptr || worker->is_lost(run);
}

std::size_t WorkerState::max_message_bytes() {
  const Lock lock = runtime_->lock();
  return runtime_->connection().core().max_message_bytes();
}

void WorkerState::stop() {
  const Lock lock = runtime_->lock();
  if (GroupMember* worker = core()) worker->stop();
  flush_soon();
  has_job_.notify_all();
}

bool WorkerState::wait(Duration timeout) {
  Lock lock = runtime_->lock();
  ++waiters_;
  const bool has_ended =
      changed_.wait_until(lock, steady_now() + timeout, [this] { return ended_ || given_up_; });
  --waiters_;
  const std::optional<Error> error = ended_ && !closing_ ? ended_->error : std::nullopt;
  lock.unlock();
  if (has_ended) runtime_->dispatcher().wait_for(id_);
  if (error) throw to_exception(*error);
  return has_ended;
}

void WorkerState::begin_close() {
  closing_ = true;
  if (GroupMember* worker = core()) worker->stop();
  flush_soon();
  has_job_.notify_all();
  changed_.notify_all();
}

void WorkerState::finish_work(Lock& lock) {
  lock.unlock();
  for (const auto& thread : threads_) thread->wait_for(id_);
  lock.lock();
  // A handler that closes its own worker must still finish its job, after which the worker closes.
  if (std::ranges::any_of(threads_, &Dispatcher::is_this_thread) && !runtime_->is_closing()) {
    given_up_ = true;
  } else if (GroupMember* worker = core()) {
    worker->close();
    flush_soon();
  }
}

void WorkerState::await_release(Lock& lock, Instant deadline) {
  if (has_started_ && !given_up_)
    changed_.wait_until(lock, deadline, [this] { return ended_.has_value(); });
  given_up_ = true;
  changed_.notify_all();
}

void WorkerState::on(Event::What event) {
  if (std::holds_alternative<Readable>(event)) return has_job_.notify_one();
  if (auto* concluded = std::get_if<Concluded>(&event)) {
    untold_ += concluded->outcomes.size();
    return runtime_->dispatcher().post(
        id_,
        [self = shared_from_this(), all = std::move(concluded->outcomes)] { self->tell(all); });
  }
  has_started_ = has_started_ || std::holds_alternative<Started>(event);
  if (auto* ended = std::get_if<Ended>(&event)) {
    ended_ = std::move(*ended);
    if (ended_->error && handler_ && has_started_ && !closing_ && waiters_ == 0)
      runtime_->dispatcher().post_error(to_exception(*ended_->error));
    has_job_.notify_all();
  }
  changed_.notify_all();
}

void WorkerState::tell(const std::vector<RunOutcome>& outcomes) {
  static_assert(raw(Verdict::lost) == static_cast<int>(JobOutcome::lost));
  for (const auto& [job, verdict, error] : outcomes) {
    runtime_->dispatcher().call(on_outcome_,
                                JobReport{job.topic(), raw(job.offset()), job.terms.attempt,
                                          static_cast<JobOutcome>(verdict), error});
  }
  const Lock lock = runtime_->lock();
  if (std::exchange(untold_, untold_ - outcomes.size()) >= max_untold) has_job_.notify_all();
}

}  // namespace tanist::client
