#include "broker/history/compaction.hpp"

#include <algorithm>

#include "broker/history/copier.hpp"
#include "broker/history/pack_set.hpp"

namespace tanist::history {
namespace {

// Readers wait for a compaction, so it reads only so many blocks of loose runs, merges so many
// runs, and empties sparse packs of so many packs' worth.
constexpr std::size_t max_loose_blocks = 70'000;
constexpr std::size_t max_merged_runs = 20'000;
constexpr std::size_t max_moved_packs = 4;

constexpr std::size_t many_small_packs = 16;

/// Reading one block costs as much as reading so many bytes more.
constexpr std::size_t read_cost_bytes = 4_KiB;

bool is_whole(const PackSet::Cover& cover) {
  const Span wanted = cover.topic->history.indexed();
  Offset next = wanted.first;
  for (const Run* run : cover.runs) {
    if (run->span.first <= next) next = std::max(next, run->span.end);
  }
  return next >= wanted.end;
}

class Compaction {
 public:
  Compaction(CompactionJob& job, Disk& disk, Index base)
      : job_(job), disk_(disk), base_(base), packs_(disk, job.kept, base, job.sizes) {}

  Result<> run(const std::map<PackId, std::vector<storage::Slot>>& retired) {
    TRY(packs_.load(retired, job_.suspects));
    job_.kept.unlist_through(base_);
    TRY(packs_.remove_dead());
    TRY(tighten());
    return merge();
  }

  bool is_unfinished() const { return is_unfinished_ || !packs_.unindexed().empty(); }

  Contents contents() const {
    Contents contents{.suspects = damaged_,
                      .is_complete = packs_.unindexed().empty(),
                      .rebuilds = packs_.rebuilds(),
                      .may_have_holes = !std::ranges::all_of(packs_.covers(), is_whole)};
    for (const PackId id : packs_.unindexed()) {
      if (job_.suspects.contains(id)) contents.suspects.insert(id);
    }
    for (const auto& [id, pack] : packs_.packs()) {
      if (!pack.is_readable) contents.suspects.insert(id);
    }
    std::size_t count = 0;
    for (const auto& [topic, runs] : packs_.covers()) count += runs.size();
    contents.runs.reserve(count);
    for (const auto& [topic, runs] : packs_.covers()) {
      for (const Run* run : runs) contents.runs.push_back(*run);
    }
    std::ranges::sort(contents.runs, {},
                      [](const Run& run) { return std::pair(run.generation, run.span.end); });
    return contents;
  }

 private:
  /// A full disk only ends the copying.
  Result<> copy_with(const std::function<Result<>(Copier&)>& work) {
    Copier copier(disk_, job_.kept, base_, job_.sizes);
    Result<> copied = work(copier);
    if (copied) copied = copier.finish();
    if (!copied && copied.error().code != Errc::full) return copied;
    damaged_.insert(copier.damaged().begin(), copier.damaged().end());
    if (copier.written().empty()) return {};
    for (auto& [id, index] : copier.written()) packs_.add(id, std::move(index));
    return packs_.remove_dead();
  }

  /// Rewrites loose runs as compact blocks, a pack at a time, so that each is read only once.
  Result<> tighten() {
    std::map<PackId, std::size_t> loose_blocks;
    for (const auto& [topic, runs] : packs_.covers()) {
      for (const Run* run : runs) {
        if (job_.sizes.is_loose(*run)) loose_blocks[run->pack] += run->blocks;
      }
    }
    return copy_with([&](Copier& copier) -> Result<> {
      std::size_t done = 0;
      for (const auto& [id, blocks] : loose_blocks) {
        const std::size_t pack_bytes = packs_.packs().at(id).index.pack_bytes;
        if (!packs_.packs().at(id).is_readable) continue;
        if (done > 0 && done + blocks > max_loose_blocks) {
          is_unfinished_ = true;
          break;
        }
        done += blocks;
        if (blocks * read_cost_bytes >= pack_bytes) TRY(copier.preload(id));
        TRY(tighten(id, copier));
      }
      return {};
    });
  }

  Result<> tighten(PackId pack, Copier& copier) const {
    const auto is_due = [&](const Run& run) {
      return run.pack == pack && job_.sizes.is_loose(run);
    };
    for (const auto& [topic, runs] : packs_.covers()) {
      for (const Merge& move : plan_moves(runs, topic->history.indexed(), job_.sizes, is_due))
        TRY(copier.copy(*topic, move));
    }
    return {};
  }

  /// Merges short runs, and empties the packs that are not worth keeping.
  Result<> merge() {
    const std::set<PackId> sparse = choose_sparse_packs();
    const auto must_move = [&](const Run& run) { return sparse.contains(run.pack); };
    return copy_with([&](Copier& copier) -> Result<> {
      std::size_t merged_runs = 0;
      std::size_t merged_bytes = 0;
      for (const auto& [topic, runs] : packs_.covers()) {
        const bool may_merge = merged_runs < max_merged_runs && merged_bytes < job_.sizes.pack;
        is_unfinished_ = is_unfinished_ || !may_merge;
        const auto plan = may_merge ? plan_merges : plan_moves;
        for (const Merge& merge : plan(runs, topic->history.indexed(), job_.sizes, must_move)) {
          TRY(copier.copy(*topic, merge));
          merged_runs += merge.runs.size();
          for (const Run* run : merge.runs) merged_bytes += must_move(*run) ? 0 : run->record_bytes;
        }
      }
      return {};
    });
  }

  std::set<PackId> choose_sparse_packs() {
    using Numbered = std::pair<const PackId, PackSet::Pack>;
    const auto is_small = [this](const Numbered& one) {
      return !one.second.is_ahead && one.second.live_bytes < job_.sizes.pack / 8;
    };
    const bool many_small = static_cast<std::size_t>(std::ranges::count_if(
                                packs_.packs(), is_small)) >= many_small_packs;
    std::size_t total = 0;
    std::vector<const Numbered*> emptiest_first;
    for (const Numbered& one : packs_.packs()) {
      total += one.second.file_bytes();
      if (!one.second.is_ahead && one.second.is_readable) emptiest_first.push_back(&one);
    }
    std::ranges::stable_sort(emptiest_first, {}, [](const Numbered* one) {
      return static_cast<double>(one->second.live_bytes) /
             static_cast<double>(one->second.index.pack_bytes);
    });

    std::set<PackId> chosen;
    std::size_t moved = 0;
    for (const Numbered* one : emptiest_first) {
      const PackSet::Pack& pack = one->second;
      const std::size_t size = pack.index.pack_bytes - storage::segment_header_bytes;
      const std::size_t dead = size - std::min(pack.live_bytes, size);
      // What a trim has freed is left for longer, since the rest of that pack is often next.
      const bool is_sparse = pack.live_bytes <= size / 8 || pack.superseded_bytes > size / 3;
      const bool is_needed_for_room = total > job_.target_bytes && dead > size / 16;
      if (!is_sparse && !is_needed_for_room && !(many_small && is_small(*one))) continue;
      if (moved >= max_moved_packs * job_.sizes.pack) {
        is_unfinished_ = true;
        break;
      }
      chosen.insert(one->first);
      moved += pack.live_bytes;
      total -= dead;
    }
    return chosen;
  }

  CompactionJob& job_;
  Disk& disk_;
  Index base_;
  PackSet packs_;
  std::set<PackId> damaged_;
  bool is_unfinished_ = false;
};

}  // namespace

Result<Compacted> perform(CompactionJob job, Disk& disk) {
  std::map<PackId, std::vector<storage::Slot>> slots;
  const auto retired = retire(std::move(job.retirement), disk, [&](storage::Pack pack) {
    slots.emplace(pack.id, std::move(pack.slots));
    return Result<>();
  });
  TRY(retired);
  Compaction compaction(job, disk, retired->base);
  TRY(compaction.run(slots));
  return Compacted{*retired, compaction.is_unfinished(), compaction.contents()};
}

}  // namespace tanist::history
