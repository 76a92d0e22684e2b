#include "client/mqtt/cluster/live_worker.hpp"

#include <condition_variable>

#include "client/mqtt/cluster/mapping.hpp"
#include "client/mqtt/state/filters.hpp"
#include "client/src/internals.hpp"
#include "coordination/wire/binary.hpp"

namespace tanist::mqtt {
namespace {

/// Jobs that are pulled before a member asks.
constexpr std::size_t max_pulled = 64;

/// A job that has waited so long would be better off on another gateway.
constexpr std::chrono::milliseconds longest_pulled = 100ms;

WorkOptions work_options(const Share& share) {
  const std::string group = share.group_name();
  // A job ends when its member answers or goes, so it should neither time out nor die.
  return {.group = group,
          .attempts = 1000,
          .backoff = 100ms,
          .job_timeout = 1h,
          .dead_letter = fmt::format("{}{:08x}", mqtt_dead_letter_prefix, wire::crc32c(group)),
          .concurrency = 1024};
}

class LiveJob final : public Cluster::Job {
 public:
  explicit LiveJob(tanist::Job job) : job_(std::move(job)) {}
  ~LiveJob() override { job_.hand_back(); }

  Arrival arrival() const override { return arrival_of(job_.message()); }

  void finish(const std::optional<std::string>& record) override {
    if (record) job_.publish(mqtt_journal_topic, *record);
    job_.done();
  }

 private:
  tanist::Job job_;
};

}  // namespace

/// What the thread and the loop share.
class LiveWorker::Puller {
 public:
  explicit Puller(Mailbox::Address<LiveWorker> address) : address_(address) {}

  void run(Client& client, const Share& share) {
    try {
      tanist::Worker worker = client::Internals::worker_from_entry(
          client, pattern_of(share.filter), work_options(share), raw(share.since));
      tell({});
      while (await_demand() && worker.is_taking()) {
        if (std::optional<tanist::Job> job = worker.next(longest_pulled)) add(std::move(*job));
      }
      if (!worker.is_taking()) worker.next(0ms);  // Which throws why.
    } catch (const Exception& error) {
      tell(answer_to(error, Reason::quota_exceeded));
    }
  }

  std::unique_ptr<Cluster::Job> take() {
    const std::lock_guard lock(mutex_);
    is_wanted_ = true;
    changed_.notify_one();
    if (pulled_.empty()) return nullptr;
    std::unique_ptr<Cluster::Job> job = std::move(pulled_.front().second);
    pulled_.pop_front();
    return job;
  }

  void stop() {
    const std::lock_guard lock(mutex_);
    is_stopped_ = true;
    pulled_.clear();
    changed_.notify_one();
  }

 private:
  void tell(Answer answer) {
    address_.post(
        [answer = std::move(answer)](LiveWorker& owner) { owner.handlers_.on_status(answer); });
  }

  /// False once it is stopped.
  bool await_demand() {
    std::unique_lock lock(mutex_);
    for (; !is_stopped_; changed_.wait_for(lock, longest_pulled)) {
      if (!pulled_.empty() && steady_now() - pulled_.front().first > longest_pulled) {
        pulled_.clear();
        is_wanted_ = false;
      }
      if (is_wanted_ && pulled_.size() < max_pulled) return true;
    }
    return false;
  }

  void add(tanist::Job job) {
    auto pulled = std::make_unique<LiveJob>(std::move(job));
    const std::lock_guard lock(mutex_);
    if (is_stopped_) return;
    pulled_.emplace_back(steady_now(), std::move(pulled));
    if (pulled_.size() == 1)
      address_.post([](LiveWorker& owner) { owner.handlers_.on_readable(); });
  }

  Mailbox::Address<LiveWorker> address_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::pair<Instant, std::unique_ptr<Cluster::Job>>> pulled_;
  bool is_wanted_ = false;
  bool is_stopped_ = false;
};

LiveWorker::LiveWorker(Mailbox& mailbox, Cluster::ReadHandlers handlers)
    : slot_(mailbox, this),
      handlers_(std::move(handlers)),
      puller_(std::make_shared<Puller>(slot_.address())) {}

LiveWorker::~LiveWorker() { puller_->stop(); }

std::future<void> LiveWorker::start(Client& client, const Share& share) {
  return std::async(std::launch::async, &Puller::run, puller_, std::ref(client), share);
}

std::unique_ptr<Cluster::Job> LiveWorker::next() { return puller_->take(); }

}  // namespace tanist::mqtt
