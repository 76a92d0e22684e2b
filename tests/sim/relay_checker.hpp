#pragma once

#include <map>
#include <set>

#include "broker/topics/command.hpp"

namespace tanist::sim {

/// Checks R1 to R3 of docs/delivery.md, and that no standby's message is relayed.
class RelayChecker {
 public:
  // From the committed log. `generation` is 0 while the topic has had no message.
  void on_advance(const topics::AdvanceRelay& advance, Generation generation);
  void on_handover(const std::string& topic, Offset at, const std::string& owner);
  void on_deleted(const std::string& topic);

  // From clients. Every payload is different.
  void on_published(const std::string& payload, const wire::ClaimTerms& terms);
  void on_refused(const std::string& payload);
  void on_delivered(const wire::TopicPosition& at, const std::string& payload);

  bool knows(const std::string& payload) const { return messages_.contains(payload); }
  std::size_t count_delivered() const { return delivered_; }

 private:
  struct Message {
    wire::ClaimTerms terms;
    bool was_refused = false;
    std::optional<std::pair<Generation, Offset>> delivered_at{};
  };

  /// One generation of a topic.
  struct Feed {
    Offset limit{};
    std::map<Offset, std::string> delivered;
    std::map<Offset, std::string> owners;  // From each offset on; empty while it is shared.
  };

  std::map<std::string, Message> messages_;
  std::map<Generation, Feed> feeds_;
  std::map<std::string, Generation> generations_;
  std::map<std::string, std::string> owners_;
  std::size_t delivered_ = 0;
};

}  // namespace tanist::sim
