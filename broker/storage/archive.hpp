#pragma once

#include <deque>

#include "broker/storage/tidying.hpp"

namespace tanist::storage {

/// The packs as the event loop sees them: which kept entries from before the log's base are on this
/// disk, and which are holes, to be fetched from a peer.
class Archive {
 public:
  /// False until a tidying has read the packs. Until then nothing is known to be there, or missing.
  bool is_surveyed() const { return surveyed_; }
  void adopt(std::vector<Pack> packs, const std::vector<Position>& holes);
  void add(Pack pack) { packs_.push_back(std::move(pack)); }

  bool holds(Position position) const;

  /// Nothing if the entry is not held.
  std::optional<Stretch> stretch_from(Index index, std::size_t bytes) const;

  /// Walks through every pack. It gives nothing once at the end, and then begins again.
  std::optional<Stretch> next_to_scrub(std::size_t bytes);

  /// The next tidying rewrites its pack, and finds the hole.
  void on_damage(const std::string& file, Index index);
  const std::set<PackId>& suspects() const { return suspects_; }

  bool has_holes() const { return !holes_.empty(); }

  /// The newest holes, by index. Whoever takes them fills them, returns them or gives them up.
  std::vector<Position> take_holes(std::size_t count);
  void return_holes(const std::vector<Position>& holes);

  /// No broker has these any more.
  void give_up(const std::vector<Position>& holes);
  bool is_lost(Index index) const { return lost_.contains(index); }

 private:
  bool surveyed_ = false;
  std::vector<Pack> packs_;  // By id.
  std::deque<Position> holes_;
  std::set<PackId> suspects_;
  std::set<Index> lost_;
  std::pair<PackId, Index> scrub_at_{};
};

}  // namespace tanist::storage
