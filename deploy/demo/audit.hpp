#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "coordination/base/time.hpp"

namespace tanist::deploy {

/// One message as a subscriber got it. The payload is the publisher's own count, from 0.
struct Delivery {
  std::uint64_t offset;
  std::string publisher;
  std::uint64_t number;
  Instant sent_at{};
  Instant received_at{};

  bool is_same_message(const Delivery& other) const {
    return offset == other.offset && publisher == other.publisher && number == other.number;
  }
};

/// What a publisher was told of one message.
struct PublishResult {
  std::string status;
  std::uint64_t offset = 0;
};

struct Audit {
  std::uint64_t committed = 0;
  std::uint64_t lost = 0;  // Committed, and not delivered at the offset that was promised.
  std::uint64_t repeated = 0;
  std::uint64_t reordered = 0;  // Out of its publisher's order, or not at the next offset.
  std::uint64_t leaked = 0;  // Delivered, although its publisher was told that it was not stored.

  bool is_clean() const { return lost + repeated + reordered + leaked == 0; }
};

/// Compares what one subscriber got, from offset 0, with what each publisher was told, in order.
Audit audit(const std::map<std::string, std::vector<PublishResult>>& told,
            const std::vector<Delivery>& deliveries);

}  // namespace tanist::deploy
