#pragma once

#include "client/mqtt/core/claims.hpp"
#include "client/mqtt/core/groups.hpp"
#include "client/mqtt/core/journal_writer.hpp"
#include "client/mqtt/core/limits.hpp"
#include "client/mqtt/core/stats.hpp"
#include "client/mqtt/protocol/encode.hpp"
#include "coordination/base/random.hpp"

namespace tanist::mqtt {

/// What the connections of one gateway share.
struct Context {
  Limits limits;
  Cluster& cluster;
  Stats& stats;
  std::function<void(const std::string&)> warn;
  Random random;
  const SessionTable& table;
  JournalWriter journal;
  Claims claims;
  Groups groups;

  Instant now{};
  std::size_t waiting_bytes = 0;  // Of messages that wait for the cluster.
  std::size_t input_bytes = 0;    // Of packets that have yet to be taken.

  /// A message is a little larger than its packet. The shell sees to it that the journal has room.
  bool fits_in_record(const auto& message) const {
    return message.size() <= limits.max_packet_bytes + 1_KiB;
  }

  Answer may_retain(const ApplicationMessage& message) const {
    const std::size_t bytes = table.retained().bytes_with(message);
    if (fits_in_record(message) &&
        bytes <= std::max(limits.max_retained_bytes, table.retained().bytes()))
      return {};
    return {Reason::quota_exceeded,
            fmt::format("retained messages have their limit of {} (--max-retained)",
                        format_size(limits.max_retained_bytes))};
  }
};

/// One connection, as its parts see it.
///
/// An event only notes what has happened, and wakes the connection, which acts in its next turn. So
/// nothing is ever destroyed under a caller, and a turn's packets leave in one write.
struct Peer {
  Context& context;
  std::function<void()> wake;

  ConnectionKey key{};
  std::shared_ptr<const User> user{};
  ProducerId producer{};
  bool is_persistent = false;
  Encoder out{};

  /// Why the gateway ends the connection, which it does in the next turn.
  std::optional<Answer> failure{};

  void fail(Answer answer) {
    if (!failure) failure = std::move(answer);
    wake();
  }

  bool is_v5() const { return out.terms().version == Version::v5; }

  /// Null once it has been taken over.
  const Session* session() const { return context.table.find(key); }
};

}  // namespace tanist::mqtt
