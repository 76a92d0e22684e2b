#include "broker/topics/producers.hpp"

namespace tanist::topics {

bool Producers::is_duplicate(const std::string& topic, wire::ProducerSequence batch) const {
  const auto found = highest_.find({batch.producer, topic});
  return found != highest_.end() && batch.sequence <= found->second.sequence;
}

void Producers::note_stored(const std::string& topic, wire::ProducerSequence batch) {
  Key key{batch.producer, topic};
  Highest& highest = highest_[key];
  by_turn_.erase(highest.turn);
  highest = {batch.sequence, ++turns_};
  by_turn_.emplace_hint(by_turn_.end(), turns_, std::move(key));
  if (size() > max_pairs) highest_.erase(by_turn_.extract(by_turn_.begin()).mapped());
}

std::vector<Producers::Record> Producers::records() const {
  std::vector<Record> records;
  records.reserve(size());
  for (const auto& [turn, key] : by_turn_)
    records.push_back({key.second, {key.first, highest_.at(key).sequence}});
  return records;
}

}  // namespace tanist::topics
