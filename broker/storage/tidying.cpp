#include "broker/storage/tidying.hpp"

#include <algorithm>

#include "broker/storage/writing.hpp"

namespace tanist::storage {
namespace {

class Tidier {
 public:
  Tidier(TidyJob job, Disk& disk) : job_(std::move(job)), disk_(disk) {}

  Result<Tidied> run() {
    const Result<> saved = job_.is_saved ? Result<>() : save_checkpoint(disk_, job_.checkpoint);
    if (!saved && saved.error().code != Errc::full) return saved.error();
    if (saved) TRY(retire_segments());
    TRY(survey_packs());
    // Even without the checkpoint, or a full disk would never get its room back: the trims are
    // committed, so after a restart the missing batches are holes only until those are replayed.
    TRY(free_space());

    Tidied tidied{bool(saved), is_unfinished_, job_.base, {}, {}};
    std::vector<bool> held(job_.live.size());
    for (Surveyed& surveyed : packs_) {
      keep_live_slots(surveyed.pack, held);
      if (!surveyed.pack.slots.empty()) tidied.packs.push_back(std::move(surveyed.pack));
    }
    for (std::size_t place = 0; place < held.size(); ++place) {
      if (!held[place]) tidied.holes.push_back(job_.live[place]);
    }
    return tidied;
  }

 private:
  struct Surveyed {
    Pack pack;
    std::size_t file_bytes;
    std::size_t live_bytes;
    bool is_ahead;  // Of the checkpoint, which therefore cannot say that all else in it is dead.
  };

  Result<> retire_segments() {
    for (TidyJob::Retiring& retiring : job_.retiring) {
      const auto id = shelve(disk_, retiring.segment);
      if (!id && id.error().code == Errc::full) break;
      TRY(id);
      job_.base = retiring.slots.back().position.index;
      TRY(append_footer(disk_, {*id, std::move(retiring.slots)}));
    }
    return {};
  }

  /// Drops the slots that are dead, or that `held` shows an earlier pack to have.
  std::size_t keep_live_slots(Pack& pack, std::vector<bool>& held) const {
    std::size_t bytes = 0;
    std::erase_if(pack.slots, [&](const Slot& slot) {
      const auto live = std::ranges::lower_bound(job_.live, slot.position);
      const auto place = static_cast<std::size_t>(live - job_.live.begin());
      if (live == job_.live.end() || *live != slot.position || held[place]) return true;
      held[place] = true;
      bytes += slot.size + slot_bytes;
      return false;
    });
    pack.slots.shrink_to_fit();
    return bytes;
  }

  Result<> survey_packs() {
    std::erase_if(job_.live, [this](Position live) { return live.index > job_.base; });
    std::ranges::sort(job_.live);
    std::vector<bool> held(job_.live.size());
    const auto files = disk_.list();
    TRY(files);
    // Newest first, so that a mended copy wins over the damaged one.
    for (auto file = files->rbegin(); file != files->rend(); ++file) {
      const std::optional<PackId> id = pack_id_of(*file);
      if (!id) continue;
      auto loaded = load_pack(disk_, *id);
      TRY(loaded);
      Pack& pack = loaded->pack;
      if (loaded->was_scanned) TRY(append_footer(disk_, pack));
      const auto size = disk_.size(*file);
      TRY(size);
      const bool is_ahead =
          !pack.slots.empty() && pack.slots.back().position.index > job_.checkpoint.position.index;
      const std::size_t live_bytes = keep_live_slots(pack, held);
      packs_.push_back({std::move(pack), *size, live_bytes, is_ahead});
    }
    return {};
  }

  /// Takes the packs that are worth rewriting out of `packs_`, emptiest first.
  std::vector<Surveyed> choose_packs() {
    std::ranges::sort(packs_, {}, [](const Surveyed& surveyed) {
      return static_cast<double>(surveyed.live_bytes) /
             static_cast<double>(surveyed.file_bytes + 1);
    });
    const auto is_small = [this](const Surveyed& surveyed) {
      return surveyed.live_bytes > 0 && surveyed.live_bytes < job_.pack_bytes / 8;
    };
    const bool many_small = std::ranges::count_if(packs_, is_small) >= 8;
    std::size_t total = 0;
    for (const Surveyed& surveyed : packs_) total += surveyed.file_bytes;

    std::size_t copied = 0;
    std::vector<Surveyed> chosen;
    for (Surveyed& surveyed : std::exchange(packs_, {})) {
      const std::size_t dead =
          surveyed.file_bytes - std::min(surveyed.live_bytes, surveyed.file_bytes);
      const bool needed_for_room = total > job_.target_bytes && dead > surveyed.file_bytes / 16;
      const bool worthwhile = surveyed.live_bytes <= surveyed.file_bytes / 8 || needed_for_room ||
                              (many_small && is_small(surveyed));
      const bool due = worthwhile && !surveyed.is_ahead;
      // Readers wait for this chore, so it copies only so much.
      const bool affordable = surveyed.live_bytes == 0 || copied < 4 * job_.pack_bytes;
      const bool choose = job_.suspects.contains(surveyed.pack.id) || (due && affordable);
      is_unfinished_ = is_unfinished_ || (due && !choose);
      if (choose) copied += surveyed.live_bytes;
      if (choose) total -= dead;
      (choose ? chosen : packs_).push_back(std::move(surveyed));
    }
    return chosen;
  }

  Result<> free_space() {
    std::vector<Surveyed> group;
    std::size_t group_bytes = 0;
    for (Surveyed& surveyed : choose_packs()) {
      if (surveyed.live_bytes == 0) {
        TRY(disk_.remove(pack_file(surveyed.pack.id)));
        continue;
      }
      group_bytes += group.emplace_back(std::move(surveyed)).live_bytes;
      if (group_bytes < job_.pack_bytes / 4) continue;
      TRY(merge(std::exchange(group, {})));
      group_bytes = 0;
    }
    return merge(std::move(group));
  }

  Result<> merge(std::vector<Surveyed> group) {
    std::vector<Entry> entries;
    for (const Surveyed& surveyed : group) {
      const auto salvaged = salvage_entries(disk_, surveyed.pack);
      TRY(salvaged);
      entries.insert(entries.end(), salvaged->begin(), salvaged->end());
    }
    std::ranges::sort(entries, {}, &Entry::position);
    if (!entries.empty()) {
      auto merged = write_pack(disk_, entries);
      if (!merged && merged.error().code == Errc::full) {
        std::ranges::move(group, std::back_inserter(packs_));
        return {};
      }
      TRY(merged);
      packs_.push_back({.pack = std::move(*merged)});
    }
    for (const Surveyed& surveyed : group) TRY(disk_.remove(pack_file(surveyed.pack.id)));
    return {};
  }

  TidyJob job_;
  Disk& disk_;
  std::vector<Surveyed> packs_;
  bool is_unfinished_ = false;
};

}  // namespace

Result<Tidied> perform(TidyJob job, Disk& disk) { return Tidier(std::move(job), disk).run(); }

}  // namespace tanist::storage
