#pragma once

#include <optional>
#include <span>
#include <vector>

#include "coordination/base/ids.hpp"

namespace tanist::topics {

/// A half-open range of offsets.
struct Span {
  Offset first{};
  Offset end{};
};

/// A stored batch. It ends where the next begins.
struct Batch {
  Offset first;
  Index entry;
  std::uint64_t stored_at;     // Microseconds since 1970, by the leader's clock; never falling.
  std::uint64_t bytes_before;  // Of all the topic's earlier batches, kept or not.
};

/// Where one topic's committed messages are on disk.
class History {
 public:
  History() = default;
  History(Span span, std::uint64_t total_bytes, std::vector<Batch> batches,
          std::optional<Offset> last_key)
      : span_(span), total_bytes_(total_bytes), batches_(std::move(batches)), last_key_(last_key) {}

  Span span() const { return span_; }

  /// Of all the batches that the topic has had, kept or not.
  std::uint64_t total_bytes() const { return total_bytes_; }

  /// Nothing if it is no longer kept.
  std::optional<Offset> last_key() const {
    return last_key_ >= span().first ? last_key_ : std::nullopt;
  }
  void note_key(Offset key) { last_key_ = key; }

  /// The first may begin before the span does.
  std::span<const Batch> batches() const { return std::span(batches_).subspan(dropped_); }
  std::uint64_t bytes() const { return batches().empty() ? 0 : bytes_from(batches().front()); }
  std::uint64_t bytes_from(const Batch& batch) const { return total_bytes_ - batch.bytes_before; }

  /// `offset` is in the span.
  const Batch& batch_at(Offset offset) const;
  Offset end_of(const Batch& batch) const;

  void add(std::uint64_t count, Index entry, std::uint64_t stored_at, std::uint64_t bytes);
  void trim(Offset first);

 private:
  Span span_;
  std::uint64_t total_bytes_ = 0;
  std::vector<Batch> batches_;
  std::optional<Offset> last_key_;
  std::size_t dropped_ = 0;  // They stay at the front until moving the rest is worth it.
};

}  // namespace tanist::topics
