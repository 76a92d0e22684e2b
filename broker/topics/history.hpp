#pragma once

#include <optional>
#include <span>
#include <vector>

#include "coordination/wire/queries.hpp"

namespace tanist::topics {

using wire::Timestamp;

/// A half-open range of offsets.
struct Span {
  Offset first{};
  Offset end{};

  std::uint64_t size() const { return end - first; }
  bool operator==(const Span&) const = default;
};

/// What some batches take.
struct Usage {
  std::uint64_t bytes = 0;
  std::uint64_t batches = 0;

  Usage operator+(Usage other) const { return {bytes + other.bytes, batches + other.batches}; }
  Usage operator-(Usage other) const { return {bytes - other.bytes, batches - other.batches}; }

  /// The difference, but not below zero.
  Usage beyond(Usage part) const {
    return *this - Usage{std::min(bytes, part.bytes), std::min(batches, part.batches)};
  }
};

/// When a batch was committed, in the log's order and by the leader's clock.
struct Stamp {
  Index entry{};
  Timestamp stored_at = 0;
};

/// What a trim does to a topic's summary. Only the leader has looked it up, and it may correct an
/// earlier count, so the amounts can be negative. The declaration is the disk format.
struct TrimEffect {
  std::int64_t freed_bytes;
  std::int64_t freed_batches;
  Stamp oldest;    // Of the first batch that stays.
  wire::Cuts cut;  // The part that goes for want of room.

  /// `freed` may have wrapped round below zero.
  static TrimEffect freeing(Usage freed, Stamp oldest, wire::Cuts cut = {}) {
    return {static_cast<std::int64_t>(freed.bytes), static_cast<std::int64_t>(freed.batches),
            oldest, cut};
  }
};

/// A listed batch. It ends where the next begins.
struct Batch {
  Offset first;
  Index entry;
  Timestamp stored_at;
  std::uint64_t bytes_before;  // Of all the topic's earlier batches, kept or not.

  Stamp stamp() const { return {entry, stored_at}; }
};

/// What one topic keeps. The summary is the same on every broker. The list has only the batches
/// that this broker has yet to index, which at level 1 is all of them: see docs/storage.md.
class History {
 public:
  struct Summary {
    Usage usage{};
    Stamp oldest{};
    wire::Cuts cuts{};
  };

  History() = default;

  /// Without a summary, every kept batch is listed.
  History(Span span, std::uint64_t total_bytes, std::vector<Batch> listed,
          std::optional<Offset> last_key, std::optional<Summary> summary);

  Span span() const { return span_; }
  const Summary& summary() const { return summary_; }
  Usage usage() const { return summary_.usage; }
  std::uint64_t bytes() const { return usage().bytes; }

  /// Of all the batches that the topic has had, kept or not.
  std::uint64_t total_bytes() const { return total_bytes_; }

  /// Nothing if it is no longer kept.
  std::optional<Offset> last_key() const {
    return last_key_ >= span().first ? last_key_ : std::nullopt;
  }
  void note_key(Offset key) { last_key_ = key; }

  /// Where the last `count` messages begin, or the last key message if that is earlier.
  Offset first_within(std::uint64_t count) const;

  /// The newest batches. The first may begin before the span does.
  std::span<const Batch> listed() const { return std::span(listed_).subspan(dropped_); }

  /// The kept offsets that come before the listed ones.
  Span indexed() const;

  /// `offset` is listed.
  const Batch& batch_at(Offset offset) const;
  Offset end_of(const Batch& batch) const;
  std::uint64_t bytes_of(const Batch& batch) const;

  /// The batch of a message that was trimmed while it was listed, or null. From level 2 on, it is
  /// remembered until `unlist_through` has passed it.
  const Batch* trimmed_at(Offset offset) const;

  /// Of `batch` and all after it.
  Usage usage_from(const Batch& batch) const;

  void add(std::uint64_t count, Stamp stamp, std::uint64_t bytes);

  /// It keeps nothing, and its messages up to `end` were relayed.
  void pass_to(Offset end) { span_ = {end, end}; }

  /// Without an effect, every kept batch is listed.
  void trim(Offset first, const std::optional<TrimEffect>& effect);
  void unlist_through(Index entry);

  /// A copy whose list ends with the first batch after `entry`, of which it has only the start.
  History abridged_after(Index entry) const;

 private:
  void summarise_list();
  void forget(std::size_t count);

  Span span_;
  std::uint64_t total_bytes_ = 0;
  Summary summary_;
  std::vector<Batch> listed_;
  std::optional<Offset> last_key_;
  std::size_t dropped_ = 0;  // They stay at the front until moving the rest is worth it.
};

}  // namespace tanist::topics
