#include "broker/node/retention_service.hpp"

#include "broker/topics/retention.hpp"
#include "broker/topics/validate.hpp"

namespace tanist::node {
namespace {

/// A check looks at every topic, so with very many it is done less often.
constexpr Duration retention_interval = 100ms;
constexpr Duration retention_interval_per_topic = 20us;

constexpr std::size_t trims_per_entry = 512;

}  // namespace

Result<> RetentionService::set_retention(const Rights& rights,
                                         const wire::AskSetRetention& request) {
  TRY(rights.check_administer(request.topic));
  const auto command = topics::validate_retention(proposer_.pending(), limits_, request);
  TRY(command);
  proposer_.propose(*command);
  return {};
}

Result<> RetentionService::delete_topic(const Rights& rights, const wire::AskDelete& request) {
  TRY(rights.check_administer(request.topic));
  TRY(check_topic_name(request.topic));
  if (proposer_.pending().topics().contains(request.topic) &&
      proposer_.pending().generation_of(request.topic) == request.generation) {
    proposer_.propose(topics::DeleteTopic{request.topic});
  }
  return {};
}

void RetentionService::trim_if_due(Instant now, const topics::Ages& ages) {
  if (!proposer_.is_applied(last_trim_)) return;  // The state would call for the same trims again.
  const bool over_budget = is_over_budget(state_, limits_, history_bytes_);
  if (now < next_check_ && !over_budget) return;
  if (over_budget && !std::exchange(warned_of_budget_, true)) {
    warnings_.push_back(fmt::format(
        "the history has reached {}, so the largest topics are being trimmed",
        state_.usage().batches > limits_.max_batches ? "--max-batches" : "half of --disk-budget"));
  }
  const auto count = static_cast<std::int64_t>(state_.histories().size());
  next_check_ = now + std::max(retention_interval, count * retention_interval_per_topic);
  const auto trims = plan_trims(state_, limits_, history_bytes_, ages);
  topics::TrimTopics command;
  for (const topics::Trim& trim : trims) {
    command.trims.push_back(trim);
    if (command.trims.size() < trims_per_entry && &trim != &trims.back()) continue;
    proposer_.propose(std::exchange(command, {}));
    last_trim_ = proposer_.last_index();
  }
}

}  // namespace tanist::node
