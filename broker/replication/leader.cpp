#include "broker/replication/leader.hpp"

#include <algorithm>

namespace tanist::replication {
namespace {

constexpr int transfer_timeouts = 3;

/// How long a leader puts up with a trouble that a transferee does not have, in leader timeouts.
constexpr int disk_trouble_timeouts = 10;
constexpr int zookeeper_trouble_timeouts = 30;

/// A follower that has been silent for so many leader timeouts is not just stalled for a moment.
constexpr int absence_timeouts = 10;

bool is_blocked(const Progress& peer) {
  return peer.is_blocked(wire::Lane::control) || peer.is_blocked(wire::Lane::bulk);
}

bool has_sound_disk(const wire::Health& health) { return health.has_room && health.disk_responds; }
bool is_fit(const wire::Health& health) { return has_sound_disk(health) && health.has_zookeeper; }

}  // namespace

Leader::Leader(Context& context)
    : context_(context), fit_at_(context.now), synced_at_(context.now) {
  track_members();
  // Raft's no-op. Without it, an idle leader could never commit what earlier epochs left.
  if (configuration().level == Level::one) {
    epoch_start_ = propose({});
    return;
  }
  wire::Configuration same = configuration();
  same.stamp = context.random.nonzero();
  epoch_start_ = append(same);
}

Index Leader::append(const wire::Configuration& configuration) {
  const Index index = propose(storage::encode_configuration(configuration));
  context_.update_configuration();
  return index;
}

/// A broker that is removed is sent nothing more, not even that entry. With it, its log could be
/// too long for it to vote for any other, while it would no longer stand itself.
void Leader::track_members() {
  std::erase_if(followers_,
                [this](const auto& one) { return !configuration().is_member(one.first); });
  for (const BrokerId peer : context_.peers) followers_.try_emplace(peer, context_, peer);
}

Result<Index> Leader::reconfigure(wire::Configuration next) {
  if (next == configuration()) return last_configured();
  CHECK(next.is_voter(context_.config.self));
  // One change at a time, and none before an entry of this epoch is committed. Two configurations
  // that are two changes apart can have majorities that share no broker, and each could elect a
  // leader (Election Safety, Leader Completeness).
  if (!takes_proposals() || context_.commit_index < last_configured())
    return fail(Errc::busy, "one change runs at a time, and the last is not yet committed");

  // The followers' progress begins at the end of the log, and a new one must be sent this entry.
  for (const BrokerId learner : next.learners) followers_.try_emplace(learner, context_, learner);
  next.changed_at = context_.log.last().index + 1;
  const Index index = append(next);
  track_members();
  return index;
}

void Leader::promote_learner() {
  if (context_.now >= next_sample_) {
    next_sample_ = context_.now + context_.config.leader_timeout;
    recent_commits_ = {recent_commits_.back(), context_.commit_index};
  }
  if (auto next = rules().promote()) std::ignore = reconfigure(std::move(*next));  // Or next time.
}

Index Leader::propose(Bytes data) { return context_.log.append(context_.epoch(), std::move(data)); }

template <class T>
T Leader::reached_by_majority(T own, T (Progress::*of_follower)() const) const {
  std::vector<T> reached{own};
  for (const auto& [id, follower] : followers_) reached.push_back((follower.*of_follower)());
  std::ranges::sort(reached, std::greater{});
  return reached[context_.majority() - 1];
}

std::uint64_t Leader::request_read_index() {
  round_wanted_ = true;
  // The round under way began before the read came, so its acks prove nothing about it.
  return round_ + 1;
}

std::uint64_t Leader::confirmed_round() const {
  return reached_by_majority(round_ + 1, &Progress::counted_round);
}

std::size_t Leader::count_followers(const auto& test) const {
  return static_cast<std::size_t>(std::ranges::count_if(followers_, [&](const auto& follower) {
    return follower.second.is_voter() && test(follower.second);
  }));
}

bool Leader::majority_of(const auto& test) const {
  return 1 + count_followers(test) >= context_.majority();
}

bool Leader::has_room() const {
  // Silence is no full disk. Without a majority that answers, messages wait.
  const auto is_present = [this](const Progress& peer) {
    return peer.silence() < absence_timeouts * context_.config.leader_timeout;
  };
  const auto can_store = [&](const Progress& peer) {
    return is_present(peer) && peer.health().has_room;
  };
  return context_.health.has_room && (majority_of(can_store) || !majority_of(is_present));
}

Index Leader::needed() const {
  Index oldest = context_.log.last().index;
  for (const auto& [id, follower] : followers_) {
    if (follower.is_up()) oldest = std::min(oldest, follower.needed());
  }
  return oldest;
}

/// Lots decide among equals. A transferee that cannot lead hands back, and must not be chosen for
/// ever.
const Progress* Leader::best_transferee() const {
  const auto merit = [](const Progress& peer) {
    // A follower can be up, by its acks for entries, and yet be out of reach for TimeoutNow.
    return std::tuple(!peer.is_blocked(wire::Lane::control), is_fit(peer.health()),
                      peer.health().has_full_history, peer.synced());
  };
  const Progress* transferee = nullptr;
  for (const auto& [id, follower] : followers_) {
    if (!follower.is_voter() || !follower.is_up() || follower.is_recovering()) continue;
    if (transferee == nullptr || merit(follower) > merit(*transferee) ||
        (merit(follower) == merit(*transferee) && context_.random.below(2) == 0))
      transferee = &follower;
  }
  return transferee;
}

void Leader::check_fitness() {
  const Progress* transferee = is_fit(context_.health) ? nullptr : best_transferee();
  if (transferee == nullptr || !is_fit(transferee->health())) fit_at_ = context_.now;
  const bool disk = !has_sound_disk(context_.health);
  const int timeouts = disk ? disk_trouble_timeouts : zookeeper_trouble_timeouts;
  if (context_.now - fit_at_ < timeouts * context_.config.leader_timeout) return;
  fit_at_ = context_.now;
  context_.out.notices.emplace_back(disk ? "this broker's disk is full or has stalled"
                                         : "this broker has lost ZooKeeper, and another has not");
  std::ignore = transfer_leadership();
}

Result<> Leader::transfer_leadership() {
  const Progress* transferee = best_transferee();
  if (transferee == nullptr) return fail(Errc::refused, "no other broker is ready to lead");
  if (!transfer_) {
    transfer_ = {transferee->peer(),
                 context_.now + transfer_timeouts * context_.config.leader_timeout};
    context_.out.notices.push_back(fmt::format("handing over to broker {}", transferee->peer()));
  }
  return {};
}

std::vector<wire::BrokerReport> Leader::report() const {
  using enum wire::BrokerRole;
  std::vector<wire::BrokerReport> brokers{
      {.id = context_.config.self,
       .role = leader,
       .details = wire::BrokerDetails{.is_voter = true,
                                      .is_caught_up = context_.health.has_full_history}}};
  for (const auto& [id, peer] : followers_) {
    const bool is_whole = !peer.is_recovering() && peer.health().has_full_history;
    const wire::BrokerRole role_if_up = !peer.is_voter() ? learner
                                        : is_whole       ? follower
                                                         : recovering;
    brokers.push_back(
        {.id = id,
         .role = peer.is_up() ? role_if_up : down,
         .lag = context_.commit_index - std::min(peer.synced(), context_.commit_index),
         .details = wire::BrokerDetails{.is_voter = peer.is_voter(),
                                        .is_joining = id == configuration().joining,
                                        .is_caught_up = rules().is_caught_up(peer)}});
  }
  std::ranges::sort(brokers, {}, &wire::BrokerReport::id);
  return brokers;
}

void Leader::tick() {
  watch_own_disk();
  for (auto& [id, follower] : followers_) follower.watch_lanes();
  report_followers();
  check_quorum();
  check_progress();
  check_fitness();
  promote_learner();
  if (transfer_ && context_.now >= transfer_->deadline) {
    context_.out.notices.push_back(
        fmt::format("broker {} did not take over; still leading", transfer_->transferee));
    transfer_.reset();
  }
  if (context_.now < next_heartbeat_) return;
  next_heartbeat_ = context_.now + context_.config.leader_timeout / heartbeats_per_timeout;
  round_wanted_ = true;
  for (auto& [id, follower] : followers_) follower.probe_if_stuck();
}

void Leader::on_peer_lost(BrokerId peer) {
  if (followers_.contains(peer)) followers_.at(peer).on_lost();
  if (transfer_ && transfer_->transferee == peer) transfer_->deadline = context_.now;
}

void Leader::report_followers() {
  for (const auto& [id, follower] : followers_) {
    if (follower.is_silent() && silent_.insert(id).second)
      context_.out.notices.push_back(fmt::format("broker {} does not answer", id));
    if (follower.is_up() && silent_.erase(id) > 0)
      context_.out.notices.push_back(fmt::format("broker {} answers again", id));
    if (is_blocked(follower) && follower.health().disk_responds && blocked_.insert(id).second) {
      context_.out.notices.push_back(fmt::format(
          "broker {} answers, but does not get all that it is sent; check the link and its MTU",
          id));
    }
    if (!is_blocked(follower)) blocked_.erase(id);
  }
}

void Leader::watch_own_disk() {
  const Index synced = context_.log.synced();
  if (std::exchange(synced_, synced) != synced || synced == context_.log.last().index)
    synced_at_ = context_.now;
}

/// Heartbeats prove only that a leader runs. It must also get its entries onto a majority's disks.
bool Leader::has_stalled() const {
  const Config& config = context_.config;
  const bool syncs = context_.now - synced_at_ < config.stall_timeout(config.leader_timeout);
  const std::size_t advancing = count_followers(
      [](const Progress& peer) { return !peer.is_silent() && peer.counts() && !is_blocked(peer); });
  if (advancing + (syncs ? 1 : 0) >= context_.majority()) return false;

  // With too many stalled disks no other leader would do better.
  const std::size_t stalled_disks = count_followers(
      [](const Progress& peer) { return !peer.is_silent() && !peer.health().disk_responds; });
  return configuration().voters.size() - stalled_disks - (syncs ? 0 : 1) >= context_.majority();
}

/// Check-quorum. Raft would step down; this leader pauses, and resumes in the same epoch if a
/// majority returns first. Safety does not depend on it: without a majority nothing commits.
void Leader::check_quorum() {
  if (majority_of([](const Progress& peer) { return peer.is_up() && !peer.is_recovering(); })) {
    context_.change_ballot([](storage::Ballot& ballot) { ballot.survivor = false; });
  }
  const bool paused =
      !majority_of([](const Progress& peer) { return !peer.is_silent() && peer.counts(); });
  if (std::exchange(paused_, paused) == paused) return;
  context_.out.notices.emplace_back(paused ? "paused: no majority of the brokers answers"
                                           : "resumed: a majority answers again");
}

/// It keeps its clients and helps no candidate: the others may be no better off, and if they are,
/// they are a majority without it.
void Leader::check_progress() {
  const bool stalled = !paused_ && has_stalled();
  if (stalled) context_.stalled_at = context_.now;
  if (std::exchange(stalled_, stalled) == stalled || paused_) return;
  context_.out.notices.emplace_back(
      stalled ? "stalled: a majority answers but gets no further, and may elect another leader"
              : "resumed: a majority gets further again");
}

/// This is where an entry commits. Only synced copies count, the leader's own included, so it can
/// send an entry while its own disk still writes it (Durability).
void Leader::advance_commit() {
  const Index held = reached_by_majority(context_.log.synced(), &Progress::counted_index);
  // An entry of an earlier epoch may be on a majority and still be replaced, by a candidate whose
  // log ends in a later epoch. So it commits only with an entry of this epoch that follows it
  // (Leader Completeness). Likewise an ack counts towards a new majority only once it covers the
  // change, so a `VoteFloor` knows of every configuration in which a lost ack can have counted.
  if (held >= last_configured()) context_.commit_index = std::max(context_.commit_index, held);
}

void Leader::flush() {
  if (std::exchange(round_wanted_, false)) {
    ++round_;
    for (auto& [id, follower] : followers_) follower.send_heartbeat(round_, is_isolated());
  }
  for (auto& [id, follower] : followers_) follower.send_entries();
  send_timeout_now();
}

void Leader::send_timeout_now() {
  if (!transfer_ || transfer_->is_sent) return;
  // With a shorter log it would be refused the votes.
  if (followers_.at(transfer_->transferee).synced() < context_.log.last().index) return;
  context_.send(transfer_->transferee, wire::TimeoutNow{});
  transfer_->is_sent = true;
}

}  // namespace tanist::replication
