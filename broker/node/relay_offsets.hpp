#pragma once

#include "broker/node/proposer.hpp"

namespace tanist::node {

/// Gives relayed messages their offsets, out of ranges that it reserves in the log. R1 to R3 are in
/// docs/delivery.md. Borrows all that it is given.
class RelayOffsets {
 public:
  struct Grant {
    wire::OffsetRange range;
    Index after;  // The messages may be delivered once this entry is committed.
  };

  RelayOffsets(const topics::Limits& limits, Proposer& proposer)
      : limits_(limits), proposer_(proposer) {}

  Grant take(const std::string& topic, std::uint64_t messages);

  /// Of a relayed topic: the offset that `take` would give next.
  Offset end_of(const std::string& topic) const;

  /// A publisher that gets through has come back with its claim.
  void resume(const topics::Claim& claim, const std::optional<wire::RelayProgress>& progress);

  // These do nothing to a topic that is not relayed.

  /// Before a change of its claims, so that a handover comes at the true end (R3).
  void record_end(const std::string& topic);

  /// After that change, and before a deletion. With no offset reserved, a failover leaves no gap.
  void release_if_unused(const std::string& topic);
  void release(const std::string& topic);

 private:
  struct Count {
    Offset next;
    Index after{};     // Never falls, so that batches keep their order.
    Offset covered{};  // The limit as of `after`.
    Index advanced_at{};
  };

  Count& count_of(const std::string& topic);
  void advance(const std::string& topic, Offset limit);

  const topics::Limits& limits_;
  Proposer& proposer_;
  const topics::Metadata& pending_ = proposer_.pending();
  std::map<std::string, Count> counts_;  // Of the topics whose end this leader knows.
};

}  // namespace tanist::node
