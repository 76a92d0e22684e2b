#pragma once

#include <algorithm>
#include <charconv>
#include <map>
#include <stdexcept>
#include <vector>

#include <fmt/core.h>

namespace tanist::deploy {

/// What one MQTT publisher has sent: the numbers from 0 up to `count`.
struct MqttFeed {
  int qos = 1;
  std::size_t count = 0;
};

inline std::string mqtt_payload(std::size_t feed, std::size_t number) {
  return fmt::format("{} {}", feed, number);
}

/// The feeds share two topics, and each changes from one to the other every few messages.
inline std::string mqtt_topic(std::size_t number) {
  return fmt::format("devices/{}/reading", number / 3 % 2);
}

/// What one reader, or one group of them, has got of the feeds.
class MqttTally {
 public:
  struct Findings {
    std::size_t lost = 0;
    std::size_t repeated = 0;    // At QoS 2.
    std::size_t duplicates = 0;  // At QoS 1, which allows them.
    std::size_t reordered = 0;
  };

  /// `qos` is the most that the reader gets. A group is not `ordered`.
  MqttTally(std::string name, int qos, bool ordered)
      : name_(std::move(name)), qos_(qos), is_ordered_(ordered) {}

  const std::string& name() const { return name_; }

  /// Throws if no feed has sent the message.
  void note(const std::vector<MqttFeed>& feeds, std::string_view topic, std::string_view payload) {
    std::size_t feed = 0;
    std::size_t number = 0;
    const char* end = payload.data() + payload.size();
    const char* space = std::from_chars(payload.data(), end, feed).ptr;
    if (space != end) std::from_chars(space + 1, end, number);
    if (payload != mqtt_payload(feed, number) || topic != mqtt_topic(number) ||
        feed >= feeds.size() || number >= feeds[feed].count)
      throw std::runtime_error(fmt::format("{} has got '{}' on {}", name_, payload, topic));

    Seen& seen = seen_[feed];
    if (number >= seen.numbers.size()) seen.numbers.resize(number + 1);
    if (seen.numbers[number]) {
      ++(std::min(qos_, feeds[feed].qos) == 2 ? found_.repeated : found_.duplicates);
      return;
    }
    seen.numbers[number] = true;
    ++distinct_;
    // Order is promised for the first copies of one publisher's messages on one topic.
    std::size_t& highest = seen.highest[std::string(topic)];
    if (is_ordered_ && number < highest) ++found_.reordered;
    highest = std::max(highest, number);
  }

  /// Whether it has got something that each feed has sent since it was as in `then`.
  bool has_passed(const std::vector<MqttFeed>& then) const {
    return seen_.size() == then.size() && std::ranges::all_of(seen_, [&](const auto& entry) {
             return entry.second.numbers.size() > then[entry.first].count;
           });
  }

  Findings findings(const std::vector<MqttFeed>& feeds) const {
    Findings found = found_;
    for (const MqttFeed& feed : feeds) found.lost += feed.count;
    found.lost -= distinct_;
    return found;
  }

 private:
  struct Seen {
    std::vector<bool> numbers;
    std::map<std::string, std::size_t> highest;  // By topic.
  };

  std::string name_;
  int qos_;
  bool is_ordered_;
  std::map<std::size_t, Seen> seen_;  // By feed.
  std::size_t distinct_ = 0;
  Findings found_;
};

}  // namespace tanist::deploy
