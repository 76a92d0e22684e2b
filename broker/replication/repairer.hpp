#pragma once

#include <deque>
#include <map>

#include "broker/replication/context.hpp"

namespace tanist::replication {

/// Fetches the entries that this broker's archive lacks from its peers, and serves theirs. An entry
/// is missing if a topic keeps its batch, and a checkpoint skipped it or the disk damaged it.
///
/// Repair ignores epochs and roles. A request names each entry by its position, which is committed,
/// so any broker's copy is the right one (Log Matching).
class Repairer {
 public:
  explicit Repairer(Context& context) : context_(context) {}

  bool has_full_history() const;
  bool take_compaction_request() { return std::exchange(wants_compaction_, false); }

  /// Returns whether the message was the repairer's.
  bool handle(BrokerId from, const wire::PeerMessage::Body& body);

  /// Part of a large frame has come, which may be the entry that we wait for.
  void on_bulk_heard(BrokerId peer);
  /// The leader is asked last, since the live feed shares its disk and its links.
  void flush(std::optional<BrokerId> leader);

 private:
  /// Our request to one peer.
  struct Asking {
    std::uint64_t ticket;
    Instant asked_at;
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
  void ask(std::optional<BrokerId> leader);
  void write_gathered();
  void end_asking(bool peer_has_none);
  void end_round();

  /// Returns whether it is done.
  bool supply(BrokerId peer, Supplying& supplying);

  Context& context_;
  std::vector<BrokerId> peers_;           // Of this round.
  std::size_t peer_ = 0;                  // We stay with one for as long as it helps.
  std::vector<Position> wanted_;          // By index.
  std::vector<storage::Entry> gathered_;  // For one pack.
  std::size_t gathered_bytes_ = 0;
  std::size_t unhelpful_peers_ = 0;
  std::size_t denying_peers_ = 0;
  std::optional<Asking> asking_;
  Instant rest_until_{};
  bool wants_compaction_ = false;
  std::map<BrokerId, Supplying> supplying_;
};

}  // namespace tanist::replication
