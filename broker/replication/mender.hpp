#pragma once

#include <deque>
#include <map>

#include "broker/replication/context.hpp"

namespace tanist::replication {

/// Fills the holes in this broker's archive from its peers, and theirs from ours. A hole is a kept
/// batch that a checkpoint skipped or that the disk damaged. It is committed, so any copy will do.
class Mender {
 public:
  explicit Mender(Context& context);

  bool is_whole() const;
  bool take_wish_to_tidy() { return std::exchange(wishes_to_tidy_, false); }

  /// Returns whether the message was the mender's.
  bool take(BrokerId from, const wire::PeerMessage::Body& body);

  /// Part of a large frame has come, which may be the entry that we wait for.
  void on_bulk_heard(BrokerId peer);
  void flush();

 private:
  /// Our request to one peer.
  struct Asking {
    std::uint64_t ticket;
    Instant deadline;
    Instant final_deadline;
    std::vector<storage::Entry> received{};
  };

  /// One peer's request to us.
  struct Supplying {
    std::uint64_t ticket;
    std::deque<Position> entries;
    bool has_none = true;
    std::size_t bytes = 0;
  };

  void on(const wire::Fetched& fetched);
  void ask();
  void end_asking(bool peer_has_none);
  void end_round();

  /// Returns whether it is done.
  bool supply(BrokerId peer, Supplying& supplying);

  Context& context_;
  std::vector<BrokerId> peers_;
  std::size_t peer_ = 0;          // We stay with one for as long as it helps.
  std::vector<Position> wanted_;  // By index.
  std::size_t unhelpful_peers_ = 0;
  std::size_t denying_peers_ = 0;
  std::optional<Asking> asking_;
  Instant rest_until_{};
  bool wishes_to_tidy_ = false;
  std::map<BrokerId, Supplying> supplying_;
};

}  // namespace tanist::replication
