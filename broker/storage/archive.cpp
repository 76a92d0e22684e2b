#include "broker/storage/archive.hpp"

#include <algorithm>

namespace tanist::storage {
namespace {

auto first_from(const Pack& pack, Index index) {
  if (pack.slots.empty() || pack.slots.back().position.index < index) return pack.slots.end();
  if (pack.slots.front().position.index >= index) return pack.slots.begin();
  return std::ranges::lower_bound(pack.slots, index, {},
                                  [](const Slot& slot) { return slot.position.index; });
}

}  // namespace

void Archive::adopt(std::vector<Pack> packs, const std::vector<Position>& holes) {
  surveyed_ = true;
  packs_ = std::move(packs);
  std::ranges::sort(packs_, {}, &Pack::id);
  suspects_.clear();
  holes_.clear();
  const std::set<Index> lost = std::exchange(lost_, {});
  for (const Position hole : holes) {
    if (lost.contains(hole.index)) {
      lost_.insert(hole.index);
    } else {
      holes_.push_back(hole);
    }
  }
}

bool Archive::holds(Position position) const {
  return std::ranges::any_of(packs_, [&](const Pack& pack) {
    const auto slot = first_from(pack, position.index);
    return slot != pack.slots.end() && slot->position == position;
  });
}

std::optional<Stretch> Archive::stretch_from(Index index, std::size_t bytes) const {
  for (const Pack& pack : packs_) {
    const auto slot = first_from(pack, index);
    if (slot != pack.slots.end() && slot->position.index == index)
      return storage::stretch_from(pack, slot, bytes);
  }
  return std::nullopt;
}

std::optional<Stretch> Archive::next_to_scrub(std::size_t bytes) {
  const auto [id, index] = std::exchange(scrub_at_, {});
  for (const Pack& pack : packs_) {
    const auto slot = first_from(pack, pack.id == id ? index : Index{0});
    if (pack.id < id || slot == pack.slots.end()) continue;
    Stretch stretch = storage::stretch_from(pack, slot, bytes);
    scrub_at_ = {pack.id, stretch.slots.back().position.index + 1};
    return stretch;
  }
  return std::nullopt;
}

void Archive::on_damage(const std::string& file, Index index) {
  for (Pack& pack : packs_) {
    if (pack_file(pack.id) != file) continue;
    pack.slots.erase(first_from(pack, index));
    suspects_.insert(pack.id);
  }
}

std::vector<Position> Archive::take_holes(std::size_t count) {
  std::vector<Position> taken;
  for (; !holes_.empty() && taken.size() < count; holes_.pop_back()) {
    if (!holds(holes_.back())) taken.push_back(holes_.back());
  }
  std::ranges::sort(taken);
  taken.erase(std::unique(taken.begin(), taken.end()), taken.end());
  return taken;
}

void Archive::return_holes(const std::vector<Position>& holes) {
  holes_.insert(holes_.begin(), holes.begin(), holes.end());
}

void Archive::give_up(const std::vector<Position>& holes) {
  for (const Position hole : holes) lost_.insert(hole.index);
}

}  // namespace tanist::storage
