#pragma once

#include <atomic>

#include "tests/bench/peers/payload.hpp"
#include "tests/bench/peers/works.hpp"

namespace tanist::bench {

/// What one subscriber got. Message N belongs to topic N modulo the number of topics. Any thread
/// may ask for `greetings` and `received`; the rest is for when it has unsubscribed.
class alignas(128) Tally {
 public:
  /// The number of a message that only shows that its topic is ready.
  static constexpr std::uint64_t greeting = UINT64_MAX;

  struct Arrival {
    std::uint64_t number;
    Clock::time_point at;
  };

  Tally(const Load& load, std::uint64_t max_messages)
      : load_(load), seen_(max_messages), topic_ends_(load.topics) {}

  /// A message that is not one of ours counts for nothing, and so shows as a loss.
  void count(std::string_view payload) {
    if (payload.size() != load_.message_bytes) return;
    const std::uint64_t number = number_of(payload.data());
    if (number == greeting) ++greetings_;
    if (number >= seen_.size()) return;
    if (seen_[number]) {
      ++repeated_;
      return;
    }
    seen_[number] = true;
    std::uint64_t& topic_end = topic_ends_[load_.topics == 1 ? 0 : number % load_.topics];
    if (number < topic_end) ++reordered_;
    topic_end = std::max(topic_end, number + 1);
    if (load_.aim != Aim::throughput) arrivals_.push_back({number, Clock::now()});
    received_.store(received() + 1, std::memory_order_relaxed);
  }

  std::uint64_t greetings() const { return greetings_; }
  std::uint64_t received() const { return received_.load(std::memory_order_relaxed); }
  std::uint64_t repeated() const { return repeated_; }
  std::uint64_t reordered() const { return reordered_; }

  /// Empty in a run for throughput, which reading the clock would slow.
  const std::vector<Arrival>& arrivals() const { return arrivals_; }

 private:
  Load load_;
  std::vector<bool> seen_;
  std::vector<std::uint64_t> topic_ends_;
  std::vector<Arrival> arrivals_;
  std::uint64_t repeated_ = 0;
  std::uint64_t reordered_ = 0;
  std::atomic<std::uint64_t> greetings_ = 0;
  std::atomic<std::uint64_t> received_ = 0;
};

}  // namespace tanist::bench
