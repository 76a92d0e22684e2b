#pragma once

#include <map>

#include "broker/node/stats.hpp"
#include "broker/replication/leader.hpp"
#include "broker/topics/state.hpp"
#include "coordination/backup/format.hpp"

namespace tanist::node {

/// Gives a client what it needs for a backup. The client sets the pace. Nothing is pinned for it,
/// so a slow or dead one never keeps a trim from freeing the disk. Borrows all that it is given.
class BackupService {
 public:
  /// An image is held until its client has the last part, or has left or lost interest.
  static constexpr std::size_t max_images = 2;
  static constexpr Duration image_patience = 1min;

  BackupService(ClusterId cluster, const topics::State& state, storage::Log& log,
                const replication::Leader& leader, BackupCounts& counts)
      : cluster_(cluster), state_(state), log_(log), leader_(leader), counts_(counts) {}

  /// Nothing while the image is being made: ask again later.
  Result<std::optional<wire::Report>> answer(ConnectionId asker, HandleId query,
                                             const wire::AskImage& ask, Instant now);
  wire::Report answer(ConnectionId asker, const wire::AskImagePart& ask, Instant now);

  /// Nothing if the first batch must be read from the disk: ask again after the next task.
  std::optional<wire::Report> answer(const wire::AskBatches& ask);

  void drop(ConnectionId asker);
  void tick(Instant now);

 private:
  /// An image that has yet to be encoded.
  struct Draft {
    backup::Image image;
    Index shared;
    Instant due;
  };

  struct Held {
    Bytes image;
    Index shared;
    Instant asked_at;
  };

  /// By its asker and its checksum.
  using Images = std::map<std::pair<ConnectionId, std::uint32_t>, Held>;

  backup::Image make_image() const;
  wire::ImagePart take_part(Images::iterator held, std::uint64_t from, Instant now);

  /// Nothing while it may yet be fetched from a peer.
  std::optional<wire::BatchFate> fate_of(Position position) const;

  ClusterId cluster_;
  const topics::State& state_;
  storage::Log& log_;
  const replication::Leader& leader_;
  BackupCounts& counts_;
  std::map<std::pair<ConnectionId, HandleId>, Draft> drafts_;
  Images images_;
};

}  // namespace tanist::node
