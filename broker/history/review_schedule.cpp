#include "broker/history/review_schedule.hpp"

namespace tanist::history {

void ReviewSchedule::review_by(const std::string& topic, Instant due) {
  auto& [name, entry] = *entries_.try_emplace(topic).first;
  if (entry.due && *entry.due <= due) return;
  if (entry.due) due_.erase({*entry.due, name});
  due_.emplace(*(entry.due = due), name);
}

std::vector<std::string> ReviewSchedule::take(Instant time, std::size_t count) {
  std::set<std::string> taken;
  // Half at most, so that a sweep holds up no busy topic's trim, nor the other way round.
  const std::size_t most_due = sweeps_left_ > 0 ? count / 2 : count;
  for (; !due_.empty() && due_.begin()->first <= time && taken.size() < most_due;
       due_.erase(due_.begin())) {
    entries_.find(due_.begin()->second)->second.due.reset();
    taken.emplace(due_.begin()->second);
  }
  const topics::State::Histories& histories = state_.histories();
  for (std::size_t left = count - taken.size(); left > 0 && sweeps_left_ > 0; --left) {
    const auto next = histories.upper_bound(swept_);
    if (next == histories.end()) {
      swept_.clear();
      --sweeps_left_;
    } else {
      taken.insert(swept_ = next->first);
    }
  }
  return {taken.begin(), taken.end()};
}

void ReviewSchedule::on_reviewed(const std::string& topic, const TopicReview& review, Instant now) {
  const auto found = entries_.try_emplace(topic).first;
  Entry& entry = found->second;
  promised_ = promised_ - std::exchange(entry.promised, review.promised) + review.promised;
  yielding_topics_ -= std::exchange(entry.yields, review.yields) ? 1U : 0U;
  yielding_topics_ += review.yields ? 1U : 0U;
  if (review.again_in) review_by(topic, now + *review.again_in);
  if (!entry.due && !state_.histories().contains(topic)) entries_.erase(topic);
}

}  // namespace tanist::history
