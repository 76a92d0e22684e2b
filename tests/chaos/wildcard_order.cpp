#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include <tanist/tanist.hpp>

#include "tests/chaos/workload.hpp"

namespace tanist::deploy {
namespace {

using Numbers = std::vector<std::uint64_t>;

/// Notes the numbers on all the topics, in the order in which they come.
class Reader {
 public:
  Reader(const Context& context, std::size_t buffer_bytes)
      : client_(context.connect()),
        subscription_(client_.subscribe("order/+",
                                        {.start = Oldest{}, .buffer_bytes = buffer_bytes},
                                        [this](const Message& message) { note(message); })) {}

  /// Its handler waits for as long as the result lives.
  std::unique_lock<std::mutex> stall() { return std::unique_lock(mutex_); }

  bool has_reached(std::uint64_t number) {
    const std::lock_guard lock(mutex_);
    return highest_ >= number;
  }

  Numbers close() {
    subscription_.close();
    return numbers_;
  }

 private:
  void note(const Message& message) {
    const std::lock_guard lock(mutex_);
    numbers_.push_back(std::stoull(std::string(message.payload())));
    highest_ = std::max(highest_, numbers_.back());
  }

  std::mutex mutex_;
  Numbers numbers_;
  std::uint64_t highest_ = 0;
  Client client_;
  Subscription subscription_;
};

class WildcardOrder : public Workload {
 public:
  explicit WildcardOrder(const Context& context)
      : context_(context),
        client_(context.connect()),
        quick_(context, 4 << 20),
        slow_(context, 1 << 10) {}

  Result<> start() override {
    for (const char* topic : {"order/a", "order/b", "order/c"})
      publishers_.push_back(client_.publisher(topic, {.timeout = 2min}));
    sender_ = std::jthread([this, seed = context_.random.below(UINT32_MAX)](
                               const std::stop_token& stop) { send(stop, Random(seed)); });
    return {};
  }

  /// The next fault finds the slow reader behind.
  Result<> disturb() override {
    const auto stalled = slow_.stall();
    context_.let_time_pass();
    return {};
  }

  Result<> await_progress() override {
    const std::uint64_t due = last_committed_ + 10;
    if (wait_until([&] { return quick_.has_reached(due) && slow_.has_reached(due); }, patience))
      return {};
    return fail(Errc::refused, "no progress: a wildcard subscription has stopped");
  }

  Result<> stop_publishing() override {
    sender_ = {};
    return {};
  }

  Result<> audit() override {
    if (refused_ > 0)
      return fail(Errc::refused, "{} message(s) of a lone publisher were refused", refused_.load());
    Reader late(context_, 4 << 20);
    for (Reader* reader : {&quick_, &slow_, &late}) {
      wait_until([&] { return reader->has_reached(last_committed_); }, patience);
      Numbers seen = reader->close();
      std::erase_if(seen,
                    [&](auto number) { return std::ranges::binary_search(unknown_, number); });
      const auto same = std::ranges::mismatch(seen, committed_).in1 - seen.begin();
      if (seen != committed_) {
        return fail(Errc::refused, "a wildcard subscriber left the order of commits after {} of {}",
                    same, committed_.size());
      }
    }
    fmt::print("order/+: 3 subscribers, {} messages in the order of commits\n", committed_.size());
    return {};
  }

 private:
  /// Each number is committed before the next is sent, which fixes the order across the topics.
  void send(const std::stop_token& stop, Random random) {
    std::size_t topic = 0;
    for (std::uint64_t number = 1; !stop.stop_requested(); ++number) {
      // In runs, so that a reader is often behind in one topic and has all of another.
      if (random.below(5) == 0) topic = random.below(publishers_.size());
      const Status status = publishers_[topic].publish(std::to_string(number)).status;
      if (status == Status::unknown) unknown_.push_back(number);
      if (status == Status::rejected || status == Status::standby) ++refused_;
      if (status == Status::committed) committed_.push_back(last_committed_ = number);
      std::this_thread::sleep_for(2ms);
    }
  }

  const Context& context_;
  Client client_;
  Reader quick_;
  Reader slow_;
  std::vector<Publisher> publishers_;
  Numbers committed_;  // The sender's until it has ended,
  Numbers unknown_;    // as is this.
  std::atomic<std::uint64_t> last_committed_ = 0;
  std::atomic<std::uint64_t> refused_ = 0;
  std::jthread sender_;
};

}  // namespace

std::unique_ptr<Workload> make_wildcard_order(const Context& context) {
  return std::make_unique<WildcardOrder>(context);
}

}  // namespace tanist::deploy
