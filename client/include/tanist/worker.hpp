#pragma once

#include <functional>

#include <tanist/subscription.hpp>

namespace tanist {

namespace client {
class WorkerState;
}

/// How one run of a job has ended.
enum class JobOutcome {
  done,   ///< The cluster has recorded it as done, and never gives it out again.
  retry,  ///< It has failed, was handed back, or its results were rejected. It will run again.
  dead,   ///< It has failed for the last time, and goes to the dead-letter topic.
  lost,   ///< This worker no longer had it, and the cluster has not confirmed what it said.
};

/// Returns the enumerator's name, such as "retry".
const char* to_string(JobOutcome outcome);

/// Tells `WorkOptions::on_outcome` what has become of one run of a job.
struct JobReport {
  std::string topic{};                    ///< The job's topic.
  std::uint64_t offset = 0;               ///< The job's offset.
  std::uint32_t attempt = 0;              ///< Which attempt this was, from 1.
  JobOutcome outcome = JobOutcome::done;  ///< How it ended.
  std::string error{};                    ///< Why, unless it is done.
};

/// The settings of a `Worker`. All the workers of a group must agree on those from `order_by` to
/// `dead_letter`, and on the topic.
struct WorkOptions {
  /// The name of the group, which its first worker makes.
  std::string group{};

  /// The name of a header. Jobs with the same value there run one after another, in their topic's
  /// order. A message without the header waits for no other.
  std::string order_by{};

  /// Makes the jobs of each topic run one after another, in that topic's order.
  bool order_by_topic = false;

  /// How often a job is tried before it is dead: 1 to 1,000.
  std::uint32_t attempts = 5;

  /// How long a job waits after its first failure. Each later wait is twice as long, up to five
  /// minutes, and up to a quarter is added at random.
  std::chrono::milliseconds backoff{1000};

  /// A job that runs for longer has failed, unless it calls `Job::extend`: 10 ms to 24 hours.
  std::chrono::milliseconds job_timeout{30'000};

  /// The topic for dead jobs. By default it is `dead/` and the group's name.
  std::string dead_letter{};

  /// How many jobs this worker runs at a time: 1 to 1,024.
  std::uint32_t concurrency = 1;

  /// Where the group begins, if it is new.
  Start start = Oldest{};

  /// The worker closes by itself after it has run so many jobs, counting each attempt.
  std::optional<std::uint64_t> count{};

  /// Its jobs go to other workers once this process has been silent for so long: 100 ms to 30 s.
  std::chrono::milliseconds lease{1000};

  /// The publisher's name on its results. By default it is the client's name.
  std::string name{};

  /// Called once for each run of a job, when the cluster has confirmed its end or it is lost.
  std::function<void(const JobReport&)> on_outcome{};
};

/// One run of a job. Exactly one of `done`, `retry`, `give_up` and `hand_back` ends it, and any
/// later one does nothing. None of them waits for the cluster. Any thread may call a job, but only
/// one at a time, except that `extend` and `is_lost` are always safe.
class Job {
 public:
  /// Takes the run over from another object, which can then only be assigned to or destroyed.
  Job(Job&&) noexcept = default;

  /// Ends this object's run as the destructor does, and takes over the other's.
  Job& operator=(Job&& other) noexcept;

  /// Calls `retry`, if the run has not been ended.
  ~Job();

  /// Returns the message. A redriven job has the topic and the offset that it first had.
  const Message& message() const { return message_; }

  /// Returns which attempt this is, from 1.
  std::uint32_t attempt() const { return attempt_; }

  /// Adds a message to the job's results. They are published if the job is recorded as done, in the
  /// same step, and never otherwise. Throws `invalid` if an earlier one was for another topic, or
  /// if together they are larger than one message may be.
  void publish(std::string_view topic, std::string_view payload,
               const MessageOptions& options = {});

  /// Lets the job run until `time` from now, if that is later than its limit.
  void extend(std::chrono::milliseconds time);

  /// Returns whether this worker knows that it has lost the job, which is then not worth finishing.
  bool is_lost() const;

  /// Finishes the job, and publishes its results.
  void done();

  /// Fails this attempt. Unless it was the last, the job runs again after `delay`, or by default
  /// after the group's back-off. A dead letter has the first 256 bytes of `error`.
  void retry(std::string_view error, std::optional<std::chrono::milliseconds> delay = {});

  /// Makes the job dead at once, since no later attempt could succeed.
  void give_up(std::string_view error);

  /// Returns the job to its group without using this attempt.
  void hand_back();

 private:
  friend class client::WorkerState;
  struct Results;
  Job(std::shared_ptr<client::WorkerState> worker, std::uint64_t run, Message message,
      std::uint32_t attempt);

  std::shared_ptr<client::WorkerState> worker_;
  std::uint64_t run_;
  Message message_;
  std::uint32_t attempt_;
  bool has_ended_ = false;
  std::shared_ptr<Results> results_;
};

/// Shares the jobs of a group with its other workers. `Client::work` and `Client::worker` open one.
/// Any thread may call it.
class Worker {
 public:
  /// Takes the worker over from another object, which can then only be closed, assigned to or
  /// destroyed.
  Worker(Worker&&) noexcept = default;

  /// Closes this object's worker, and takes over the other's.
  Worker& operator=(Worker&& other) noexcept;

  /// Calls `close()`.
  ~Worker();

  /// Waits for a job, which has begun when the call returns. It gives none while
  /// `WorkOptions::concurrency` jobs run. It returns nothing after `timeout`, and at once if the
  /// worker begins no more jobs. Throws if the worker has failed, or has a handler.
  std::optional<Job> next(std::chrono::milliseconds timeout = std::chrono::milliseconds::max());

  /// Returns whether it may still begin a job. It does not after `stop`, `close` or a failure, or
  /// once it has reached `WorkOptions::count`.
  bool is_taking() const;

  /// Begins no more jobs, and hands back those that it has prefetched. The worker closes by itself
  /// once the running ones have ended. The call does not wait.
  void stop();

  /// Waits until the worker has closed and `WorkOptions::on_outcome` has been told all, and returns
  /// false if `timeout` passes first. Throws if the worker has failed.
  bool wait(std::chrono::milliseconds timeout = std::chrono::milliseconds::max());

  /// Calls `stop()`, waits for the handlers that are running, and leaves the group. Jobs from
  /// `next` that have not been ended are handed back. Returns whether the cluster confirmed all
  /// that in time.
  bool close();

 private:
  friend class Client;
  friend struct client::Internals;
  explicit Worker(std::shared_ptr<client::WorkerState> state) : state_(std::move(state)) {}

  std::shared_ptr<client::WorkerState> state_;
};

/// One group, as `Client::groups` lists it.
struct GroupStatus {
  std::string name{};             ///< Its `WorkOptions::group`.
  std::string topic{};            ///< The topic that it reads, which may have wildcards.
  std::uint64_t workers = 0;      ///< How many live workers it has.
  std::uint64_t waiting = 0;      ///< How many jobs wait for a worker, or for their key.
  std::uint64_t in_progress = 0;  ///< How many jobs are running.
  std::uint64_t retrying = 0;     ///< How many wait for the end of a back-off.
  std::uint64_t dead = 0;         ///< How many dead jobs a redrive would run again.
  std::uint64_t done = 0;         ///< How many jobs it has finished.

  /// The age of the oldest job that is neither done nor dead, or 0 if there is none.
  std::chrono::microseconds oldest{};

  /// How much of the nearest limit the messages from that job on fill. At 1, publishers are
  /// rejected.
  double fill = 0;

  std::string order_by{};                   ///< Its `WorkOptions::order_by`.
  bool order_by_topic = false;              ///< Its `WorkOptions::order_by_topic`.
  std::uint32_t attempts = 0;               ///< Its `WorkOptions::attempts`.
  std::chrono::milliseconds backoff{};      ///< Its `WorkOptions::backoff`.
  std::chrono::milliseconds job_timeout{};  ///< Its `WorkOptions::job_timeout`.
  std::string dead_letter{};                ///< Its dead-letter topic.
};

/// The settings that `Client::set_group` can change. It leaves those that are not set.
struct GroupChanges {
  std::optional<std::uint32_t> attempts{};                 ///< A new `WorkOptions::attempts`.
  std::optional<std::chrono::milliseconds> backoff{};      ///< A new `WorkOptions::backoff`.
  std::optional<std::chrono::milliseconds> job_timeout{};  ///< A new `WorkOptions::job_timeout`.
};

}  // namespace tanist
