#include "broker/node/task_scheduler.hpp"

namespace tanist::node {
namespace {

/// Each scrub reads 256 KiB, so 1 GiB is verified in about seven minutes.
constexpr Duration scrub_interval = 100ms;
constexpr Duration inspection_interval = 20s;

}  // namespace

std::optional<storage::Task> TaskScheduler::next(Instant now, Index needed) {
  std::optional<storage::Task> task = log_.can_begin_task() ? choose(now, needed) : std::nullopt;
  if (task) log_.on_task_begun(*task);
  return task;
}

std::optional<storage::Task> TaskScheduler::choose(Instant now, Index needed) {
  if (now - inspected_at_ >= inspection_interval) {
    inspected_at_ = now;
    return storage::InspectJob{};
  }

  // A compaction gets every other turn at most, so that a flood of writes starves no reader.
  const bool is_due = compactor_.is_due(now, needed);
  if (!is_due || std::exchange(just_compacted_, false)) {
    const bool may_scrub = !is_due && now - scrubbed_at_ >= scrub_interval;
    if (may_scrub) scrubbed_at_ = now;
    if (auto repair = log_.archive().take_repair()) return repair;
    if (auto read = log_.next_read()) return read;
    if (!is_due) return may_scrub ? log_.next_scrub() : std::nullopt;
  }
  just_compacted_ = true;
  return compactor_.begin(now, needed);
}

Result<storage::Warning> TaskScheduler::on_done(Result<storage::TaskResult> outcome) {
  if (!log_.on_task_ended()) return {std::nullopt};
  TRY(outcome);
  storage::TaskResult& done = *outcome;
  if (auto* read = std::get_if<storage::WasRead>(&done)) return log_.on_read(std::move(*read));
  if (auto* inspected = std::get_if<storage::Inspected>(&done)) return on_inspected(*inspected);
  if (auto* repaired = std::get_if<storage::Repaired>(&done)) {
    log_.archive().on_repaired(std::move(*repaired));
  } else {
    compactor_.on_compacted(std::get<storage::Compacted>(std::move(done)));
  }
  return {std::nullopt};
}

storage::Warning TaskScheduler::on_inspected(storage::Inspected inspected) {
  // Memory still has all that either file should hold.
  const bool checkpoint = !inspected.checkpoint_is_good && compactor_.on_checkpoint_lost();
  if (!inspected.ballot_is_good) log_.rewrite_ballot();
  if (inspected.ballot_is_good && !checkpoint) return std::nullopt;
  return fmt::format("the {} is damaged or missing; writing it again",
                     checkpoint ? "checkpoint" : "ballot");
}

}  // namespace tanist::node
