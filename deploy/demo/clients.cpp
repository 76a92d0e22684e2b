#include "deploy/demo/clients.hpp"

#include <nlohmann/json.hpp>

#include "coordination/base/units.hpp"

namespace tanist::deploy {

CountingPublisher::CountingPublisher(Sandbox& sandbox, const std::string& topic,
                                     const std::string& name, int strength,
                                     std::optional<Instant> feed_began)
    : child_({sibling_program("tanist"), "pub", topic, "--json", "--name", name, "--strength",
              std::to_string(strength), "-z", sandbox.cluster().plan().zookeeper(), "--key-file",
              sandbox.cluster().client_key_file(), feed_began ? "--gapless" : "--lease=1s"},
             sandbox.dir()),
      thread_([this, feed_began] {
        const Instant start = feed_began.value_or(steady_now());
        for (auto number = feed_began ? std::max((steady_now() - start) / 1ms, 0L) : 0; feeding_;
             ++number) {
          std::this_thread::sleep_until(start + number * 1ms);
          if (!child_.write(feed_began ? fmt::format("{0} {0}\n", number)
                                       : fmt::format("{}\n", number)))
            return;
        }
      }) {}

CountingPublisher::~CountingPublisher() {
  std::ignore = child_.process().kill();  // The thread may be blocked on a frozen one.
  stop_feeding();
}

void CountingPublisher::stop_feeding() {
  feeding_ = false;
  if (thread_.joinable()) thread_.join();
  child_.close_input();
}

std::vector<PublishResult> CountingPublisher::results() const {
  std::vector<PublishResult> results;
  for (const std::string& line : child_.lines()) {
    const auto json = nlohmann::json::parse(line);
    if (json.at("event") == "result")
      results.push_back({json.at("status"), json.value("offset", 0UL)});
  }
  return results;
}

Recorder::Recorder(const LocalCluster& cluster, const std::string& topic)
    : client_(cluster.connect()),
      subscription_(client_.subscribe(topic, {.start = Oldest{}}, [this](const Message& message) {
        const auto number = parse_count(message.payload());
        // A step of the wall clock then misplaces only the messages that are on their way.
        const Instant sent_at =
            ClockOffset().to_steady(std::chrono::time_point_cast<Duration>(message.sent_at()));
        const std::lock_guard lock(mutex_);
        deliveries_.push_back({message.offset(), std::string(message.publisher()),
                               number ? *number : UINT64_MAX, sent_at, steady_now()});
      })) {}

std::size_t Recorder::count() const {
  const std::lock_guard lock(mutex_);
  return deliveries_.size();
}

std::vector<Delivery> Recorder::deliveries() const {
  const std::lock_guard lock(mutex_);
  return deliveries_;
}

std::optional<Delivery> Recorder::first_after(Instant moment, const std::string& publisher) const {
  const std::lock_guard lock(mutex_);
  std::optional<Delivery> first;
  for (auto delivery = deliveries_.rbegin();
       delivery != deliveries_.rend() && delivery->received_at > moment; ++delivery) {
    if (delivery->publisher == publisher && delivery->sent_at > moment) first = *delivery;
  }
  return first;
}

}  // namespace tanist::deploy
