#include "broker/node/retention_service.hpp"

#include "broker/topics/validate.hpp"
#include "coordination/base/text.hpp"

namespace tanist::node {
namespace {

/// With very many topics to look at, a round or a cut comes less often.
constexpr Duration retention_interval = 100ms;
constexpr Duration retention_interval_per_topic = 20us;
constexpr Duration urgent_interval_per_topic = 4us;

constexpr std::size_t trims_per_entry = 512;
constexpr Duration cut_line_interval = 1min;

constexpr std::uint64_t no_limit = wire::Retention::unlimited;

}  // namespace

Result<> RetentionService::set_retention(const Rights& rights,
                                         const wire::AskSetRetention& request) {
  TRY(rights.check_administer(request.topic));
  const auto command =
      topics::validate_retention(proposer_.pending(), limits_, request, proposer_.level());
  TRY(command);
  proposer_.propose(*command);
  if (!has_wildcard(request.topic)) schedule_.review_by(request.topic, round_at_);
  return {};
}

Result<> RetentionService::delete_topic(const Rights& rights, const wire::AskDelete& request) {
  TRY(rights.check_administer(request.topic));
  TRY(check_topic_name(request.topic));
  if (proposer_.pending().topics().contains(request.topic) &&
      proposer_.pending().generation_of(request.topic) == request.generation) {
    relay_offsets_.release(request.topic);  // So that subscribers are told where it ended.
    proposer_.propose(topics::DeleteTopic{request.topic});
  }
  return {};
}

Result<> RetentionService::admit(const topics::StoreBatch& batch) {
  const wire::Retention set = proposer_.pending().limits_of(batch.topic);
  const std::optional<topics::Hold> hold = proposer_.pending().hold_on(batch.topic);
  if (!set.is_set() && !hold) return {};

  // A job frees the room that it holds by settling, so a dead letter must not wait for that room.
  const bool is_dead_letter = batch.jobs && !batch.jobs->report;
  if (is_dead_letter && (!hold || (hold->is_group && *hold->name == batch.jobs->group))) return {};
  const wire::Retention limits = set.over(limits_.retention);
  if (Result<> fits = hold ? check_hold(batch, *hold, limits) : Result<>(); !fits) {
    counts_.refused_for_holds += batch.count;
    return fits;
  }
  if (is_dead_letter) return {};
  const topics::History& history = state_.history_of(batch.topic);
  const bool is_at_limit =
      history.bytes() + planner_.pending_bytes(batch.topic) + batch.batch.size() >
          limits.bytes.value_or(no_limit) ||
      batch.first_offset - std::min(batch.first_offset, history.span().first) + batch.count >
          limits.messages.value_or(no_limit);
  // Without the margin for results, a pipeline that has filled the room would never drain.
  return promise_room(batch, (is_at_limit && set.is_set()) || batch.jobs);
}

Result<> RetentionService::check_hold(const topics::StoreBatch& batch, const topics::Hold& hold,
                                      const wire::Retention& limits) {
  const bool is_applied = state_.metadata().generation_of(batch.topic) ==
                          proposer_.pending().generation_of(batch.topic);
  const topics::History& history = state_.history_of(is_applied ? batch.topic : "");
  const Offset first = std::max(hold.position, history.span().first);
  // A batch that is larger than the limit would otherwise never pass.
  if (first >= batch.first_offset) return {};

  const auto refuse = [&](const std::string& limit) {
    return fail(Errc::refused, "{} is at its limit of {}, and {}", quote(batch.topic), limit,
                hold.is_group
                    ? fmt::format("the group {} has not finished its job at offset {}",
                                  quote(*hold.name), first)
                    : fmt::format("the durable subscription {} holds what it has not acknowledged",
                                  quote(*hold.name)));
  };
  if (batch.first_offset - first + batch.count > limits.messages.value_or(no_limit))
    return refuse(fmt::format("{} messages", *limits.messages));

  const std::uint64_t most = limits.bytes.value_or(no_limit);
  std::uint64_t bytes = planner_.pending_bytes(batch.topic) + batch.batch.size();
  if (bytes + history.bytes() > most && first < history.span().end) {
    const auto match = history::find_offset(store_, batch.topic, first).match;
    bytes += match ? match->usage.bytes : history::estimate(store_, batch.topic, first).bytes;
  }
  return bytes > most ? refuse(format_size(most)) : Result<>();
}

Result<> RetentionService::promise_room(const topics::StoreBatch& batch, bool displaces_its_own) {
  // A topic at its own limit frees as much as it adds, unless its messages grow.
  history::Room with_margin = room_;
  with_margin.promised =
      room_.promised - topics::Usage{room_.promised.bytes / 16, room_.promised.batches / 16};
  if (displaces_its_own && !with_margin.is_all_promised()) return {};
  if (!room_.is_all_promised()) {
    room_.promised = room_.promised + topics::Usage{state_.disk_bytes({batch.batch.size(), 1}), 1};
    return {};
  }
  counts_.refused_for_promises += batch.count;
  const Error refusal = fail(
      Errc::refused,
      "no room: {} is taken by topics whose limits were set and by messages that are held, and "
      "those are never cut; have what is held read or released, lower a limit, or raise that flag",
      room_.is_fuller_in_batches() ? "--max-batches" : "the history's half of --disk-budget");
  if (!std::exchange(is_refusing_, true))
    warnings_.push_back(
        fmt::format("rejecting messages to {}: {}", quote(batch.topic), refusal.message));
  return refusal;
}

bool RetentionService::is_over_budget() const {
  const topics::Usage allowed = room_.promised + room_.for_yielding();
  return state_.disk_bytes(state_.usage()) > allowed.bytes ||
         state_.usage().batches > allowed.batches;
}

void RetentionService::trim_if_due(Instant now, const topics::Ages& ages,
                                   wire::Timestamp wall_time) {
  if (!proposer_.is_applied(last_trim_)) return;  // The state would call for the same trims again.
  const std::pair limits{proposer_.pending().limits_version(), state_.level()};
  if (std::exchange(swept_for_, limits) != limits) schedule_.review_all();
  if (!is_in_round_ && (is_waiting_ || now >= next_round_)) {
    is_in_round_ = true;
    is_waiting_ = false;
    round_at_ = next_round_ = now;
  }
  if (is_over_budget() && now >= next_cut_) cut_for_room(now, ages, wall_time);
  if (is_in_round_ && proposer_.is_applied(last_trim_)) review_slice(now, ages, wall_time);
  is_refusing_ = is_refusing_ && room_.fill() > 7.0 / 8;
}

void RetentionService::review_slice(Instant now, const topics::Ages& ages,
                                    wire::Timestamp wall_time) {
  const std::vector<std::string> topics = schedule_.take(round_at_, limits_.slice_topics);
  const history::TrimPlan plan = planner_.plan_limits(topics, ages, wall_time);
  for (std::size_t at = 0; at < topics.size(); ++at)
    schedule_.on_reviewed(topics[at], plan.reviews[at], now + 1us);  // Not in this round.
  propose(plan.trims);
  is_waiting_ = is_waiting_ || plan.is_waiting;
  is_in_round_ = schedule_.has_due(round_at_);
  next_round_ += std::ssize(topics) * retention_interval_per_topic;
  if (!is_in_round_) next_round_ = std::max(next_round_, round_at_ + retention_interval);

  // Until the round is over, the reviews may lack what has been promised since the last.
  const topics::Usage reviewed = schedule_.promised();
  const topics::Usage least = is_in_round_ ? room_.promised : topics::Usage{};
  const topics::Usage all{state_.disk_bytes(state_.usage()), state_.usage().batches};
  const topics::Usage promised{std::max(reviewed.bytes, least.bytes),
                               std::max(reviewed.batches, least.batches)};
  room_ = {plan.room.budget, promised, all.beyond(promised), schedule_.yielding_topics()};
}

void RetentionService::cut_for_room(Instant now, const topics::Ages& ages,
                                    wire::Timestamp wall_time) {
  next_cut_ = now + std::ssize(state_.histories()) * urgent_interval_per_topic;
  const history::TrimPlan plan = planner_.plan(ages, wall_time);
  room_ = plan.room;
  is_waiting_ = is_waiting_ || plan.is_waiting;
  note_cuts(now, plan.trims);
  propose(plan.trims);
  for (const topics::Trim& trim : plan.trims) schedule_.review_by(trim.topic, now);
}

void RetentionService::propose(const std::vector<topics::Trim>& trims) {
  topics::TrimTopics command;
  for (const topics::Trim& trim : trims) {
    command.trims.push_back(trim);
    if (command.trims.size() < trims_per_entry && &trim != &trims.back()) continue;
    proposer_.propose(std::exchange(command, {}));
    last_trim_ = proposer_.last_index();
  }
}

void RetentionService::note_cuts(Instant now, const std::vector<topics::Trim>& trims) {
  for (const topics::Trim& trim : trims) {
    const std::uint64_t messages = trim.effect->cut.messages;
    counts_.cut_messages += messages;
    unlogged_cuts_ += messages;
    if (messages > 0) last_cut_topic_ = trim.topic;
  }
  if (unlogged_cuts_ == 0 || now < next_cut_line_) return;
  next_cut_line_ = now + cut_line_interval;
  const bool is_by_count =
      room_.promised.batches + room_.yielding.batches > room_.budget.batches / 4 * 3;
  warnings_.push_back(fmt::format(
      "the history has reached {}, so the largest topics are being trimmed: {} message(s) were cut "
      "for want of room, the last from {}; 'tanist topics' shows how far back each reaches",
      is_by_count ? "--max-batches" : "half of --disk-budget", std::exchange(unlogged_cuts_, 0),
      quote(last_cut_topic_)));
}

}  // namespace tanist::node
