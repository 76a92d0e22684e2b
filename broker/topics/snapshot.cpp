// How a `State` is written into a checkpoint. The structs below, with `Claim` and `History::Image`,
// are the disk format: see docs/disk-format.md.
#include <algorithm>

#include "broker/topics/state.hpp"
#include "coordination/wire/codec.hpp"

namespace tanist::topics {
namespace {

struct TopicImage {
  std::string name;
  Generation generation;
  wire::Retention retention;
  std::optional<wire::Mark> last_mark;
  Index reign;
  std::vector<wire::Handover> handovers;
  History::Image history;
};

struct Acknowledged {
  std::string topic;
  Offset next;
};

struct DurableImage {
  std::string seat;
  std::vector<Acknowledged> positions;
};

struct StateImage {
  std::vector<Position> epoch_starts;
  std::vector<Claim> claims;
  std::vector<TopicImage> topics;
  std::vector<DurableImage> durables;
};

/// What `State` relies on when it looks things up. A checksum does not vouch for a peer's logic.
bool is_sound(const History::Image& history, const StateImage& image, Index applied) {
  const auto& [span, total_bytes, batches, last_key] = history;
  if (last_key >= span.end) return false;
  if (batches.empty()) return span.first == span.end;
  const auto out_of_order = [](const Batch& a, const Batch& b) {
    return a.first >= b.first || a.entry >= b.entry || a.stored_at > b.stored_at ||
           a.bytes_before > b.bytes_before;
  };
  return std::ranges::adjacent_find(batches, out_of_order) == batches.end() &&
         batches.front().first <= span.first && span.first < span.end &&
         batches.back().first < span.end && batches.back().entry <= applied &&
         batches.back().bytes_before <= total_bytes && !image.epoch_starts.empty() &&
         image.epoch_starts.front().index <= batches.front().entry;
}

}  // namespace

storage::Checkpoint State::snapshot() const {
  // A topic at a time, rather than a `StateImage`, which would be a second copy of everything.
  wire::codec::Encoder encoder;
  encoder.write(epoch_starts_);
  encoder.write(static_cast<std::uint32_t>(ledger_.claims().size()));
  for (const auto& [key, claim] : ledger_.claims()) encoder.write(claim);
  encoder.write(static_cast<std::uint32_t>(ledger_.topics().size()));
  for (const auto& [name, topic] : ledger_.topics()) {
    encoder.write(TopicImage{name, topic.generation, topic.retention, topic.last_mark, topic.reign,
                             topic.handovers, history_of(name).image()});
  }
  encoder.write(static_cast<std::uint32_t>(ledger_.durables().size()));
  for (const auto& [seat, positions] : ledger_.durables()) {
    DurableImage durable{seat, {}};
    for (const auto& [topic, next] : positions) durable.positions.push_back({topic, next});
    encoder.write(durable);
  }
  return {applied_, encoder.finish().head};
}

Result<State> State::restore(const storage::Checkpoint& checkpoint) {
  State state;
  if (checkpoint.position == Position{}) return state;
  auto image = wire::codec::decode<StateImage>({checkpoint.state, {}}, "checkpoint");
  TRY(image);
  const Error unsound = fail(Errc::corrupt, "a checkpoint that contradicts itself");
  if (!std::ranges::is_sorted(image->epoch_starts, {}, &Position::index)) return unsound;

  Ledger::Topics topics;
  for (TopicImage& topic : image->topics) {
    if (!is_sound(topic.history, *image, checkpoint.position.index)) return unsound;
    Topic restored{topic.history.span.end, topic.generation, topic.retention,
                   topic.last_mark,        topic.reign,      std::move(topic.handovers)};
    if (!topics.emplace(topic.name, std::move(restored)).second) return unsound;
    if (topic.history.span.end == Offset{0}) continue;
    const History& history = state.histories_[topic.name] = History(std::move(topic.history));
    state.usage_ = {state.usage_.bytes + history.bytes(),
                    state.usage_.batches + history.batches().size()};
  }
  Ledger::Durables durables;
  for (const DurableImage& durable : image->durables) {
    auto& positions = durables[durable.seat];
    for (const auto& [topic, next] : durable.positions) positions[topic] = next;
  }
  auto ledger = Ledger::restore(std::move(topics), std::move(image->claims), std::move(durables));
  TRY(ledger);
  state.ledger_ = std::move(*ledger);
  state.applied_ = checkpoint.position;
  state.epoch_starts_ = std::move(image->epoch_starts);
  return state;
}

}  // namespace tanist::topics
