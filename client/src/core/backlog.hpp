#pragma once

#include <deque>
#include <map>
#include <variant>

#include "coordination/wire/client_protocol.hpp"

namespace tanist::client {

/// The messages [from, end) of `batch`, after missing those from `missed_from` up to `from`.
struct Delivered {
  Offset missed_from;
  Offset from;
  Offset end;
  Offset start;  // Those before it only fill a history window.
  Offset first_offset;
  std::string publisher;
  Bytes batch;
  std::optional<wire::Timestamp> committed_at{};  // A broker of 0.1 gives none.
  Index entry{};                                  // Nor this, which a relayed batch lacks too.
};

struct Missed {
  Offset from;
  Offset to;
  bool is_final = false;  // The subscriber would rather fail than go on.
  bool is_lag = false;    // The cluster still has them, but the subscriber is too far behind.
  std::optional<wire::SkipCause> cause{};  // A broker of 0.1 gives none.
};

/// The topic was deleted. The subscription goes on at offset 0.
struct Restarted {
  Index entry{};  // 0 if it is not known.
};

/// The offsets [to, from) will come again: after a seek of the durable subscription or, with other
/// messages, because the cluster has gone back in time.
struct Rewound {
  Offset from;
  Offset to;
};

/// What a subscription has for its application, about one topic.
struct Item {
  std::string topic;
  Generation generation;
  std::variant<Delivered, Missed, Restarted, wire::Handover, Rewound> what;
  std::uint64_t branch = 0;  // How many rewinds its subscription had had when it arrived.

  /// Whether the offsets after it begin anew. Nothing replaces such an item.
  bool is_break() const {
    return std::holds_alternative<Restarted>(what) || std::holds_alternative<Rewound>(what);
  }

  /// What it holds of the subscription's credit.
  std::size_t cost() const {
    const auto* delivered = std::get_if<Delivered>(&what);
    return wire::cost_of(delivered != nullptr ? delivered->batch : Bytes());
  }
};

/// How far the application has got in one topic, with the items of one branch.
struct ReadPosition {
  std::string topic;
  Generation generation;
  Offset next;
  std::uint64_t branch = 0;
};

/// Items that wait for the application: all in order or, with `latest`, only the newest message of
/// each topic, and the topics in turn. The subscription's credit bounds all items in the first
/// mode, and the breaks in the second.
class Backlog {
 public:
  explicit Backlog(bool latest) : latest_(latest) {}

  bool empty() const { return round_robin_.empty(); }
  void push(Item item);
  std::optional<Item> pop();

  /// Drops the items of one generation of a topic, but no break. Returns what they cost.
  std::size_t discard(const std::string& topic, Generation generation);

 private:
  using Queue = std::deque<Item>;

  static void supersede(Queue& queue, Item& item);

  bool latest_;
  std::map<std::string, Queue> queues_;  // One for each topic with `latest`; else one in all.
  std::deque<std::string> round_robin_;
};

}  // namespace tanist::client
