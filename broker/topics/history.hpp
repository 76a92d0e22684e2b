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
  /// All of it, for a checkpoint.
  struct Image {
    Span span;
    std::uint64_t total_bytes;
    std::vector<Batch> batches;
    std::optional<Offset> last_key{};
  };

  History() = default;
  explicit History(Image image) : image_(std::move(image)) {}
  Image image() const {
    return {span(), image_.total_bytes, {batches().begin(), batches().end()}, last_key()};
  }

  Span span() const { return image_.span; }

  /// Nothing if it is no longer kept.
  std::optional<Offset> last_key() const {
    return image_.last_key >= span().first ? image_.last_key : std::nullopt;
  }
  void note_key(Offset key) { image_.last_key = key; }

  /// The first may begin before the span does.
  std::span<const Batch> batches() const { return std::span(image_.batches).subspan(dropped_); }
  std::uint64_t bytes() const { return batches().empty() ? 0 : bytes_from(batches().front()); }
  std::uint64_t bytes_from(const Batch& batch) const {
    return image_.total_bytes - batch.bytes_before;
  }

  /// `offset` is in the span.
  const Batch& batch_at(Offset offset) const;
  Offset end_of(const Batch& batch) const;

  void add(std::uint64_t count, Index entry, std::uint64_t stored_at, std::uint64_t bytes);
  void trim(Offset first);

 private:
  Image image_{};
  std::size_t dropped_ = 0;  // They stay at the front until moving the rest is worth it.
};

}  // namespace tanist::topics
