#pragma once

#include <functional>
#include <vector>

#include <tanist/publisher.hpp>

#include "coordination/wire/batch.hpp"

namespace tanist::client {

/// Messages for one publisher, which `Internals::publish_all` hands over in one step.
class Burst {
 public:
  /// Called for each run of messages with one fate, with the first one's receipt. It runs on the
  /// client's own thread and under its lock, so it must neither wait nor call the client.
  using OnSettled = std::function<void(std::uint64_t count, const Receipt&)>;

  /// For the message that is added next.
  void add_header(std::string_view name, std::string_view value) {
    wire::add_header(bytes_, {name, value});
  }

  /// With `once`, the message is stored only if that sequence is above every one that the topic has
  /// stored of that producer, through any client. Otherwise it is `committed`, without an offset.
  void add(std::string_view payload, std::optional<wire::Mark> mark = {},
           std::optional<wire::ProducerSequence> once = {}) {
    const std::size_t payload_at = bytes_.size();
    bytes_ += payload;
    items_.push_back({payload_at, bytes_.size(), mark, once});
  }

  std::size_t count() const { return items_.size(); }

  /// Calls `take(message, once)` with each.
  void for_each(WallTime sent_at, const auto& take) const {
    std::size_t begin = 0;
    for (const auto& [payload_at, end, mark, once] : items_) {
      const std::string_view all = std::string_view(bytes_).substr(0, end);
      take(wire::BatchedMessage{all.substr(payload_at), sent_at,
                                all.substr(begin, payload_at - begin), false, mark},
           once);
      begin = end;
    }
  }

 private:
  struct Item {
    std::size_t payload_at;  // Its headers come before.
    std::size_t end;
    std::optional<wire::Mark> mark;
    std::optional<wire::ProducerSequence> once;
  };

  std::string bytes_;
  std::vector<Item> items_;
};

}  // namespace tanist::client
