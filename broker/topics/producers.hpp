#pragma once

#include <map>
#include <string>
#include <vector>

#include "coordination/wire/terms.hpp"

namespace tanist::topics {

/// The highest sequence that each topic has stored of each producer. It is what lets different
/// clients publish one message, and have it stored once.
class Producers {
 public:
  /// Beyond it, the pair that stored least recently is forgotten. It is no flag, since every broker
  /// must forget the same one.
  static constexpr std::size_t max_pairs = 100'000;

  /// The declaration is the disk format.
  struct Record {
    std::string topic;
    wire::ProducerSequence highest;
  };

  bool is_duplicate(const std::string& topic, wire::ProducerSequence batch) const;
  void note_stored(const std::string& topic, wire::ProducerSequence batch);
  std::size_t size() const { return highest_.size(); }

  /// The least recently stored comes first, so noting them in this order makes a true copy.
  std::vector<Record> records() const;

 private:
  using Key = std::pair<std::uint64_t, std::string>;

  struct Highest {
    std::uint64_t sequence = 0;
    std::uint64_t turn = 0;
  };

  std::map<Key, Highest> highest_;
  std::map<std::uint64_t, Key> by_turn_;
  std::uint64_t turns_ = 0;
};

}  // namespace tanist::topics
