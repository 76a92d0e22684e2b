#include "broker/node/claim_reporter.hpp"

#include "broker/topics/reports.hpp"

namespace tanist::node {
namespace {

/// The znodes are right but for the last moments of the old leader, and to write so many again
/// would take the machine from the clients that are coming back.
constexpr std::size_t many_claims = 1000;
constexpr Duration time_to_come_back = 3s;

}  // namespace

ClaimReporter::ClaimReporter(const topics::State& state, std::size_t slice_topics, Instant now)
    : state_(state),
      slice_topics_(slice_topics),
      sweep_from_(state.metadata().claims().size() > many_claims ? now + time_to_come_back : now) {}

std::vector<wire::ClaimReport> ClaimReporter::live_claims_of(const std::string& topic) const {
  std::vector<wire::ClaimReport> claims = report_owners(state_, topic).claims;
  std::erase_if(claims, [](const wire::ClaimReport& claim) { return !claim.live; });
  return claims;
}

std::optional<ClaimsUpdate> ClaimReporter::take(Instant now, bool may_take_slice) {
  const bool sweeps = may_take_slice && is_sweep_due(now);
  if (changed_.empty() && !sweeps) return std::nullopt;
  ClaimsUpdate update{.begins = !std::exchange(has_begun_, true)};
  while (!changed_.empty() && update.changed.size() < slice_topics_) {
    const std::string topic = changed_.extract(changed_.begin()).value();
    update.changed.emplace(topic, live_claims_of(topic));
  }
  if (sweeps) sweep(update);
  return update;
}

void ClaimReporter::sweep(ClaimsUpdate& update) {
  const topics::Metadata::Topics& topics = state_.metadata().topics();
  auto next = topics.upper_bound(*swept_);
  for (std::size_t left = slice_topics_; left > 0 && next != topics.end(); --left, ++next) {
    swept_ = next->first;
    if (next->second.live_claims > 0) update.found.emplace(*swept_, live_claims_of(*swept_));
  }
  update.is_complete = next == topics.end();
  if (update.is_complete) swept_.reset();
}

}  // namespace tanist::node
