#pragma once

#include "client/mqtt/core/publish_targets.hpp"

namespace tanist::mqtt {

/// One connection's PUBLISH and PUBREL packets, from their arrival to their answers. They pass in
/// order through the steps that docs/mqtt-design.md lists. It must live until it is idle.
class Inbound final : ClaimUser {
 public:
  Inbound(Peer& peer, const AskedRank& rank) : peer_(peer), targets_(peer, rank) {}

  bool has_room() const;
  bool is_idle() const { return items_.empty(); }

  void add(Publish publish);
  void add_release(PacketId id);

  /// Takes each packet as far as it can go now.
  void advance();
  void tick();

 private:
  enum class Stage { arrived, recording, ready, publishing, settled };

  struct Item {
    Publish publish;
    bool is_release = false;
    bool is_repeat = false;  // Of a QoS 2 message that has come on this connection.
    std::size_t bytes = 0;
    Instant since{};
    Stage stage = Stage::arrived;
    std::shared_ptr<TopicClaim> claim{};
    PublishTerms terms{};
    Answer answer{};
    bool is_in_doubt = false;  // The client gets no answer, and the connection ends.

    void settle(Answer final) {
      stage = Stage::settled;
      answer = std::move(final);
    }
  };

  Item& push(Item item);
  Item& item_at(std::uint64_t ticket) { return items_[ticket - first_]; }
  bool is_stored_once(const Item& item) const;
  Retained retention_of(const ApplicationMessage& message) const;
  bool stops_the_rest(const Item& item) const;

  bool record(Item& item);
  void record_release(Item& item);
  void record_receipt(Item& item, bool retains);
  void refuse(Item& item, Answer answer);
  void append(Item& item, Change change, std::function<void(const Applied&)> on_accepted);
  bool publish(Item& item, std::uint64_t ticket);
  void answer(Item& item);

  void on_claim_answered() override { peer_.wake(); }
  void on_outcome(std::uint64_t ticket, const Outcome& outcome) override;

  Peer& peer_;
  PublishTargets targets_;
  std::deque<Item> items_;
  std::size_t bytes_ = 0;

  // Tickets count the items. These are of the oldest, and of the next for each step.
  std::uint64_t first_ = 0;
  std::uint64_t next_to_record_ = 0;
  std::uint64_t next_to_publish_ = 0;

  std::optional<std::uint64_t> storing_once_;  // The last such item that was published.
  std::optional<std::uint64_t> stopped_at_;    // No item after this one is published.
  std::set<PacketId> unreleased_;              // The QoS 2 messages of this connection.
};

}  // namespace tanist::mqtt
