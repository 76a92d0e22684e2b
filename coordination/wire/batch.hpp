#pragma once

#include <optional>
#include <string>

#include "coordination/base/bytes.hpp"
#include "coordination/base/result.hpp"
#include "coordination/base/time.hpp"
#include "coordination/wire/binary.hpp"

namespace tanist::wire {

/// Gathers messages into a batch: the bytes that are sent, stored and delivered unchanged.
class BatchBuilder {
 public:
  void add(std::string_view payload, WallTime sent_at);

  std::uint32_t count() const { return count_; }
  std::size_t size() const { return bytes_.size(); }

  /// Leaves the builder empty. Needs at least one message.
  Bytes finish();

 private:
  std::string bytes_;
  std::uint32_t count_ = 0;
  WallTime first_sent_at_;
};

struct BatchSummary {
  std::uint32_t count = 0;
  std::size_t largest_payload = 0;
};

/// Checks the checksum and every length.
Result<BatchSummary> check_batch(std::string_view batch);

struct BatchedMessage {
  std::string_view payload;
  WallTime sent_at;
};

/// Walks the messages of a batch, which it borrows. It stops early in one that is malformed.
class BatchReader {
 public:
  explicit BatchReader(std::string_view batch);

  std::optional<BatchedMessage> next();

 private:
  friend Result<BatchSummary> check_batch(std::string_view batch);

  Reader reader_;
  std::uint32_t unread_ = 0;
  std::uint64_t first_sent_at_ = 0;
};

}  // namespace tanist::wire
