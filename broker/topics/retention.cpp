#include "broker/topics/retention.hpp"

#include <algorithm>
#include <numeric>

namespace tanist::topics {
namespace {

constexpr std::uint64_t unlimited = wire::Retention::unlimited;

/// One topic, and how much of it is to stay.
struct Keeping {
  const std::string& topic;
  const History& history;
  std::span<const Batch> batches;

  Usage usage_from(const Batch& batch) const {
    return {history.bytes_from(batch), static_cast<std::uint64_t>(&batches.back() - &batch) + 1};
  }

  /// `is_too_old` holds for some of the oldest batches, and for no others.
  void drop(const auto& is_too_old) {
    batches = {std::ranges::partition_point(batches, is_too_old), batches.end()};
  }
};

/// The highest level such that, with every size above it cut down to it, they fit in `total`.
std::uint64_t fair_level(std::vector<std::uint64_t> sizes, std::uint64_t total) {
  std::ranges::sort(sizes);
  for (std::size_t small = 0; small < sizes.size(); ++small) {
    const std::uint64_t share = total / (sizes.size() - small);
    if (sizes[small] > share) return share;
    total -= sizes[small];
  }
  return unlimited;
}

void share_out(std::vector<Keeping>& topics, std::uint64_t budget, const auto& measure) {
  std::vector<std::uint64_t> sizes;
  for (Keeping& keeping : topics) {
    // What could not stay even alone must not take a share from the others.
    if (!keeping.batches.empty() && measure(keeping.usage_from(keeping.batches.back())) > budget)
      keeping.batches = {};
    if (!keeping.batches.empty())
      sizes.push_back(measure(keeping.usage_from(keeping.batches.front())));
  }
  if (std::reduce(sizes.begin(), sizes.end()) <= budget) return;
  // A little under, or every batch would need a trim of its own.
  const std::uint64_t level = fair_level(std::move(sizes), budget - budget / 16);
  for (Keeping& keeping : topics) {
    keeping.drop([&](const Batch& batch) { return measure(keeping.usage_from(batch)) > level; });
  }
}

}  // namespace

bool is_over_budget(const State& state, const Limits& limits, std::size_t history_bytes) {
  return state.usage().disk_bytes() > history_bytes || state.usage().batches > limits.max_batches;
}

std::vector<Trim> plan_trims(const State& state, const Limits& limits, std::size_t history_bytes,
                             const Ages& ages) {
  std::vector<Keeping> topics;
  for (const auto& [topic, history] : state.histories()) {
    const wire::Retention retention = state.metadata().retention_of(topic).over(limits.retention);
    const std::uint64_t longest = retention.microseconds.value_or(unlimited);
    const Offset first = state.readable_span(topic, limits.retention).first;
    Keeping& keeping = topics.emplace_back(Keeping{topic, history, history.batches()});
    keeping.drop([&](const Batch& batch) {
      return keeping.history.end_of(batch) <= first ||
             (longest != unlimited && ages.exceeds(batch, longest)) ||
             keeping.history.bytes_from(batch) > retention.bytes.value_or(unlimited);
    });
  }
  share_out(topics, history_bytes, [](Usage usage) { return usage.disk_bytes(); });
  share_out(topics, limits.max_batches, [](Usage usage) { return usage.batches; });

  std::vector<Trim> trims;
  for (const auto& [topic, history, batches] : topics) {
    const Span readable = state.readable_span(topic, limits.retention);
    const Offset first =
        batches.empty() ? readable.end : std::max(readable.first, batches.front().first);
    if (first > history.span().first)
      trims.push_back({topic, state.metadata().generation_of(topic), first});
  }
  return trims;
}

}  // namespace tanist::topics
