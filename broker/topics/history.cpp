#include "broker/topics/history.hpp"

#include <algorithm>

namespace tanist::topics {

const Batch& History::batch_at(Offset offset) const {
  return *std::prev(std::ranges::upper_bound(batches(), offset, {}, &Batch::first));
}

Offset History::end_of(const Batch& batch) const {
  return &batch == &batches().back() ? span().end : (&batch + 1)->first;
}

void History::add(std::uint64_t count, Index entry, std::uint64_t stored_at, std::uint64_t bytes) {
  if (!batches().empty()) stored_at = std::max(stored_at, batches().back().stored_at);
  batches_.push_back({span().end, entry, stored_at, total_bytes_});
  span_.end = span().end + count;
  total_bytes_ += bytes;
}

void History::trim(Offset first) {
  span_.first = std::clamp(first, span().first, span().end);
  while (!batches().empty() && end_of(batches().front()) <= span().first) ++dropped_;
  if (dropped_ <= batches().size() / 4) return;
  batches_ = {batches().begin(), batches().end()};
  dropped_ = 0;
}

}  // namespace tanist::topics
