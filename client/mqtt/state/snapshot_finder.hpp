#pragma once

#include <map>

#include "client/mqtt/state/checkpoint.hpp"

namespace tanist::mqtt {

/// Is shown the journal from its oldest record on, and finds the latest complete snapshot. That
/// need not be the last, since a gateway may have been frozen while it wrote one.
class SnapshotFinder {
 public:
  void add(Offset offset, std::string_view bytes) {
    oldest_ = oldest_.value_or(offset);
    Result<Record> record = decode_record(bytes);
    auto* part = record ? std::get_if<SnapshotPart>(&*record) : nullptr;
    if (part == nullptr || part->taken_at < std::max(taken_at_, *oldest_)) return;
    auto& [count, gathered] = partial_[part->gateway];
    if (part->index == 0) count = 0, gathered.clear();
    if (part->index != count) return;
    gathered += part->bytes;
    if (++count < part->count) return;
    taken_at_ = part->taken_at;
    best_ = std::exchange(gathered, {});
  }

  /// `end` is the offset after the last that it was shown.
  Result<Checkpoint> finish(Offset end) const {
    if (best_) {
      Result<SessionTable> table = SessionTable::from_snapshot(*best_);
      TRY(table);
      return Checkpoint{std::move(*table), taken_at_};
    }
    if (oldest_.value_or(end) == Offset{0}) return Checkpoint{};
    return fail(Errc::corrupt, "it has been trimmed past its last snapshot");
  }

 private:
  std::optional<Offset> oldest_;
  std::map<GatewayId, std::pair<std::uint32_t, std::string>> partial_;
  std::optional<std::string> best_;
  Offset taken_at_{};
};

}  // namespace tanist::mqtt
