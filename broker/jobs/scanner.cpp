#include "broker/jobs/scanner.hpp"

#include <algorithm>

namespace tanist::jobs {
namespace {

using topics::OpenJobs;
using topics::SettleJobs;

constexpr std::size_t max_open_in_group = 65'536;
constexpr std::size_t max_open_in_all = 131'072;
constexpr std::size_t assured_open = 64;  // To each group, whatever the others have.

constexpr std::size_t offsets_in_all_lanes = 524'288;

/// While workers have so many jobs that they have yet to begin, the frontier rests if the lanes are
/// crowded. To go on would only scatter the later jobs, and overfill the lanes.
constexpr std::size_t plenty_assigned = 1024;

/// Finding a batch costs as much as looking at so many messages.
constexpr std::size_t steps_per_reading = 32;

std::size_t less(std::size_t amount, std::size_t part) { return amount - std::min(amount, part); }

}  // namespace

Scanner::Scanner(history::Store& store, const topics::Metadata& pending,
                 const topics::Limits& limits, const topics::Group& group)
    : store_(store), pending_(pending), limits_(limits), group_(group) {
  for (const auto& [topic, partition] : group.partitions()) {
    for (const auto& [offset, job] : partition.jobs) {
      if (job.key != JobKey{}) lanes_of(topic).restore(offset, job, partition.frontier);
    }
    if (keyed_.contains(topic)) sweeping_.push_back(topic);
  }
}

Lanes& Scanner::lanes_of(const std::string& topic) {
  const Generation generation = pending_.generation_of(topic);
  Keyed& keyed = keyed_[topic];
  if (keyed.generation != generation) keyed = {generation};
  return keyed.lanes;
}

void Scanner::review() {
  std::erase_if(keyed_, [this](const auto& one) {
    return one.second.generation != pending_.generation_of(one.first);
  });
}

void Scanner::wake(const std::string& topic) {
  if (is_unread_.insert(topic).second) unread_.push_back(topic);
}

void Scanner::wake_all() {
  for (const std::string& topic : store_.state().topics_matching(group_.id().pattern)) wake(topic);
  wake(group_.settings().dead_letter);
}

std::size_t Scanner::room_for_jobs() const {
  const std::size_t open = group_.counts().open;
  return std::max(
      less(assured_open, open),
      std::min(less(max_open_in_group, open), less(max_open_in_all, pending_.count_open_jobs())));
}

std::size_t Scanner::room_in_lanes() const {
  return std::clamp<std::size_t>(offsets_in_all_lanes / (pending_.count_open_jobs() + 1), 1,
                                 limits_.max_lane_offsets);
}

/// Only committed messages are jobs, and none of a topic whose deletion is on its way.
Offset Scanner::end_of(const std::string& topic) const {
  const topics::Topic& applied = store_.state().metadata().topic_named(topic);
  if (applied.generation != pending_.generation_of(topic) || applied.is_relayed()) return Offset{0};
  const Offset end = std::min(applied.end, group_.end_in(topic, applied.end));
  if (topic != group_.settings().dead_letter) return end;

  // A redrive counts once it is applied, since a trim before it may yet take its letters (W5).
  const topics::Group* known = store_.state().metadata().find_group(group_.id().name);
  return known == nullptr ? Offset{0} : std::min(end, known->end_in(topic, end));
}

bool Scanner::open(std::size_t wanted, topics::UpdateJobs& update, std::size_t& steps) {
  bool has_room = room_for_jobs() > 0 || group_.counts().open >= max_open_in_group;
  wanted = std::min({wanted, room_for_jobs(), std::size_t{wire::max_held_jobs}});
  for (std::size_t turns = unread_.size(); turns > 0 && wanted > 0 && steps > 0; --turns, --steps) {
    std::string topic = std::move(unread_.front());
    unread_.pop_front();
    const Offset before = group_.partition(topic).frontier;
    topics::PartitionChange change{topic, before};
    const bool has_place =
        before > Offset{0} || pending_.count_positions() < limits_.max_positions();
    has_room = has_room && (has_place || before >= end_of(topic));
    if (has_place && before < end_of(topic)) {
      std::size_t own_steps = steps - 1;
      scan(change, std::max<std::size_t>(wanted / turns, 1), own_steps);
      steps = own_steps + 1;
    }
    for (const topics::JobChange& opened : change.changes) wanted -= opened.jobs.size();

    // One that is ordered by topic is woken when its job settles.
    const bool is_busy =
        group_.settings().orders_by_topic && has_place && topic != group_.settings().dead_letter;
    if (change.frontier < end_of(topic) && !is_busy) {
      unread_.push_back(std::move(topic));
    } else {
      is_unread_.erase(topic);
    }
    if (change.frontier > before) update.partitions.push_back(std::move(change));
  }
  is_unfinished_ = is_unfinished_ || steps == 0;
  return has_room;
}

void Scanner::scan(topics::PartitionChange& change, std::size_t wanted, std::size_t& steps) {
  const wire::GroupSettings& settings = group_.settings();
  const std::string& topic = change.topic;
  if (!settings.order_header.empty() || topic == settings.dead_letter)
    return scan_keys(change, wanted, steps);

  // The messages themselves make no difference, so none is read.
  const JobKey key = settings.orders_by_topic ? key_of(topic) : JobKey{};
  if (key != JobKey{} && lanes_of(topic).contains(key)) return;
  const Offset first = std::max(change.frontier, store_.state().history_of(topic).span().first);
  change.passed = std::min<std::uint64_t>(end_of(topic) - first, key != JobKey{} ? 1 : wanted);
  change.frontier = first + change.passed;
  if (change.passed == 0) return;
  change.changes.push_back({{first, change.frontier}, OpenJobs{key}});
  if (key != JobKey{}) lanes_of(topic).add(key);
}

void Scanner::scan_keys(topics::PartitionChange& change, std::size_t wanted, std::size_t& steps) {
  Lanes& lanes = lanes_of(change.topic);
  const std::size_t room = room_in_lanes();
  std::size_t opened = 0;
  const auto is_done = [&] {
    return opened == wanted ||
           (group_.counts().assigned + opened >= plenty_assigned && lanes.are_crowded());
  };
  const auto pass = [&](Offset offset, const wire::BatchedMessage& message) {
    if (is_done()) return false;
    const std::optional<JobKey> key = key_of(group_, change.topic, message);
    if (!key) return true;
    ++change.passed;
    // This is where a job waits for the earlier one of its key (W3).
    if (lanes.contains(*key)) {
      lanes.note(*key, offset, room);
      return true;
    }
    if (*key != JobKey{}) lanes.add(*key);
    change.add(offset, OpenJobs{*key});
    ++opened;
    return true;
  };
  for (const Offset end = end_of(change.topic); change.frontier < end && !is_done() && steps > 0;) {
    const std::optional<Reading> reading = read_at(store_, change.topic, change.frontier);
    is_unfinished_ = is_unfinished_ || !reading;
    if (!reading) return;
    change.frontier = reading->visit({change.frontier, end}, pass);
    steps = less(steps, steps_per_reading + (change.frontier - reading->span.first));
  }
}

void Scanner::settle(topics::PartitionChange& change, Offset offset, JobKey key) {
  change.add(offset, SettleJobs{});
  if (key == JobKey{}) return;
  const Lanes::Next next = lanes_of(change.topic).take_next(key, offset);
  if (next.job) return change.add(*next.job, OpenJobs{key});
  if (group_.settings().orders_by_topic) wake(change.topic);
  if (!next.is_sought) return;
  change.add(offset, OpenJobs{key, topics::JobState::settled});
  if (std::ranges::count(sweeping_, change.topic) == 0) sweeping_.push_back(change.topic);
}

void Scanner::sweep(topics::UpdateJobs& update, std::size_t& steps) {
  for (std::size_t turns = sweeping_.size(); turns > 0 && steps > 0; --turns) {
    std::string topic = std::move(sweeping_.front());
    sweeping_.pop_front();
    if (keyed_.contains(topic) && sweep(topic, update, steps))
      sweeping_.push_back(std::move(topic));
  }
}

/// Returns whether there is more to do.
bool Scanner::sweep(const std::string& topic, topics::UpdateJobs& update, std::size_t& steps) {
  Lanes& lanes = lanes_of(topic);
  const Offset frontier = group_.partition(topic).frontier;
  const std::size_t room = room_in_lanes();
  const auto offer = [&](Offset offset, const wire::BatchedMessage& message) {
    const JobKey key = key_of(group_, topic, message).value_or(JobKey{});
    if (const std::optional<Offset> settled = lanes.offer(key, offset, room)) {
      update.in(topic).add(*settled, SettleJobs{});
      update.in(topic).add(offset, OpenJobs{key});
    }
    return true;
  };
  while (const std::optional<Offset> from = lanes.sweep_from()) {
    if (steps == 0) return true;
    const std::optional<Reading> reading =
        *from < frontier ? read_at(store_, topic, *from) : Reading{{frontier, frontier}};
    if (!reading) return true;
    const Span read{reading->span.first, std::min(reading->span.end, frontier)};
    lanes.join(read, room);
    reading->visit(read, offer);
    for (const Offset settled : lanes.sweep_to(read.end, frontier))
      update.in(topic).add(settled, SettleJobs{});
    steps = less(steps, steps_per_reading + read.size());
  }
  return false;
}

}  // namespace tanist::jobs
