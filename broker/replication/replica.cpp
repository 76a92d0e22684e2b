#include "broker/replication/replica.hpp"

#include <algorithm>

#include "coordination/base/overloaded.hpp"

namespace tanist::replication {
namespace {

/// Messages that wait for a slow ballot write. Beyond this they are dropped, as a network might.
constexpr std::size_t max_held_messages = 1024;

/// A broker that stalled as leader lets the others stand first, by so many leader timeouts. It has
/// the longest log, and could otherwise win, and stall, for ever.
constexpr int yield_timeouts = 3;
constexpr Duration stall_memory = 1min;

}  // namespace

Replica::Replica(const Config& config, storage::Log& log, StateMachine& machine,
                 RepairSubject& ranges, Index applied)
    : context_{config, log, machine, Random(config.seed), applied},
      recovery_(context_.random.nonzero()),
      range_repairer_(context_, ranges) {
  context_.health.has_full_history = false;
  context_.update_configuration();
  follower_.emplace(context_, vote_floor_, recovery_);
  // There may be a leader already.
  if (!configuration().is_only_voter(config.self)) follower_->trust(BrokerId{});
}

/// One that is not a member may have been added since, and may even lead.
bool Replica::is_peer(BrokerId broker) const {
  const std::optional<wire::Configuration>& committed = context_.machine.configuration();
  return broker != context_.config.self && !(committed && committed->is_removed(broker));
}

/// A candidate votes for itself, so a broker whose vote would not count may not stand.
bool Replica::may_stand() const {
  return context_.log.ballot().vouches_for_log() && context_.is_voter(context_.config.self);
}

/// Leader Completeness: the majority that committed an entry and the one that elects a leader share
/// a broker, and that one refuses a candidate whose log ends before its own.
bool Replica::is_up_to_date(Position candidate) const { return candidate >= context_.log.last(); }

/// Leader Completeness again. A broker whose folder was wiped or damaged may have been the only
/// voter of this majority to hold a committed entry, and its shorter log would now let a candidate
/// pass that lacks it. It may also have voted in this epoch already, against Election Safety. So it
/// elects nobody until it is readmitted. One with a lost tail goes by its vote floor.
bool Replica::may_elect(Position candidate, bool is_survivor) const {
  return is_survivor || (!context_.recovering() && vote_floor_.admits(candidate));
}

void Replica::tick() {
  if (!follower_->trusts_someone()) vote_floor_.poll();
  if (leader_) leader_->tick();
  if (campaign_) campaign_->tick();
}

void Replica::on(const EpochReply& reply) {
  if (campaign_) campaign_->on(reply);
}

void Replica::on_bulk_heard(BrokerId peer) {
  follower_->on_bulk_heard(peer);
  entry_repairer_.on_bulk_heard(peer);
  range_repairer_.on_bulk_heard(peer);
}

void Replica::on_peer_lost(BrokerId peer) {
  follower_->on_peer_lost(peer);
  if (leader_) leader_->on_peer_lost(peer);
}

void Replica::on(BrokerId from, const wire::PeerMessage& message) {
  if (!is_peer(from) || message.epoch > highest_epoch ||
      entry_repairer_.handle(from, message.body) || range_repairer_.handle(from, message.body))
    return;
  // A pre-vote changes nobody's epoch, so a broker that is cut off disturbs no leader on return.
  if (const auto* pre_vote = std::get_if<wire::PreVote>(&message.body))
    return answer(from, *pre_vote);
  if (const auto* reply = std::get_if<wire::PreVoteReply>(&message.body)) {
    if (campaign_) campaign_->on(from, message.epoch, *reply);
    return vote_floor_.on(from, *reply);
  }

  // A higher epoch ends every role of the lower one, and messages of a lower epoch are never acted
  // on. A voter that still took an old leader's entries could help it commit what the new one lacks
  // (Leader Completeness).
  if (message.epoch > epoch()) {
    campaign_.reset();
    enter_epoch(message.epoch, BrokerId{});
  }
  if (message.epoch == epoch()) return route(from, message.body);
  // The epoch on this answer tells a deposed leader so.
  if (std::holds_alternative<wire::Heartbeat>(message.body)) {
    context_.send(from, wire::VoteReply{.granted = false});
  }
}

void Replica::route(BrokerId from, const wire::PeerMessage::Body& body) {
  const auto to_follower = [&](const auto& message) {
    if (!leader_) follower_->on(from, message);
  };
  const auto to_leader = [&](const auto& message) {
    if (leader_) leader_->on(from, message);
  };
  std::visit(Overloaded{
                 [&](const wire::Heartbeat& heartbeat) { to_follower(heartbeat); },
                 [&](const wire::Probe& probe) { to_follower(probe); },
                 [&](const wire::Append& append) { to_follower(append); },
                 [&](const wire::InstallSnapshot& part) { to_follower(part); },
                 [&](const wire::Commit& commit) { to_follower(commit); },
                 [&](const wire::InstallSnapshotReply& wanted) { to_leader(wanted); },
                 [&](const wire::Ack& ack) { to_leader(ack); },
                 [&](const wire::Mismatch& mismatch) { to_leader(mismatch); },
                 [&](const wire::VoteRequest& request) { answer(from, request); },
                 [&](const wire::VoteReply& reply) {
                   if (campaign_) campaign_->on(from, reply);
                 },
                 [&](const wire::TimeoutNow&) {
                   if (!leader_ && may_stand()) campaign_.emplace(context_, true);
                 },
                 [](const auto&) {},  // Those that ignore epochs.
             },
             body);
}

void Replica::enter_epoch(Epoch epoch, BrokerId vote) {
  context_.change_ballot([&](storage::Ballot& ballot) {
    ballot.epoch = epoch;
    ballot.vote = vote;
  });
  leader_.reset();
  // What matched the last leader's log says nothing of the next one's (Log Matching).
  follower_.emplace(context_, vote_floor_, recovery_);
}

/// Safety does not rest on a pre-vote. It only keeps a leader that a majority still hears.
void Replica::answer(BrokerId from, const wire::PreVote& pre_vote) {
  const bool has_leader = follower_->trusts_someone() || (leader_ && leader_->takes_proposals()) ||
                          (campaign_ && campaign_->is_asking_for_votes());
  const bool up_to_date = is_up_to_date(pre_vote.last);
  // A recovering broker is the minority that has lost data. Its log must not hold up a vote floor.
  const bool willing = !has_leader && (up_to_date || context_.recovering()) &&
                       may_elect(pre_vote.last, pre_vote.survivor);
  context_.send(from, wire::PreVoteReply{pre_vote.round, willing});
  if (!pre_vote.survivor) vote_floor_.on_candidate(pre_vote.last);
  if (campaign_ && !up_to_date) campaign_->repeat_pre_vote(from);
}

/// This is where a vote is granted. A broker has one for each epoch, so two candidates cannot both
/// have a majority (Election Safety).
void Replica::answer(BrokerId from, const wire::VoteRequest& request) {
  if (!may_elect(request.last, request.survivor)) return;
  const BrokerId vote = context_.log.ballot().vote;
  const bool granted = (vote == BrokerId{} || vote == from) && is_up_to_date(request.last);
  if (granted) {
    context_.change_ballot([from](storage::Ballot& ballot) { ballot.vote = from; });
    follower_->trust(from);
  }
  context_.send(from, wire::VoteReply{granted});
}

bool Replica::yields_to_others() const {
  return context_.stalled_at && context_.now - *context_.stalled_at < stall_memory &&
         context_.now - had_leader_at_ < yield_timeouts * context_.config.leader_timeout;
}

void Replica::advance_campaign() {
  const bool has_leader = follower_->trusts_someone();
  if (leader_ || has_leader) had_leader_at_ = context_.now;
  if (leader_ || !may_stand()) return campaign_.reset();
  if (campaign_ && (campaign_->is_over() || (has_leader && !campaign_->is_transfer()))) {
    campaign_.reset();
  }
  if (!campaign_ && !has_leader && !yields_to_others()) campaign_.emplace(context_, false);
  if (!campaign_) return;

  if (const auto issued = campaign_->issued_epoch()) {
    CHECK(*issued > epoch());  // Meeting a higher epoch ends a campaign.
    enter_epoch(*issued, context_.config.self);
    campaign_->ask_for_votes();
  }
  // Even a lone voter waits for its ballot: clients never go back from an epoch that it announced.
  if (campaign_->has_won() && context_.log.ballot_is_synced()) {
    campaign_.reset();
    leader_.emplace(context_);
  }
}

void Replica::announce_changes() {
  const std::optional<BrokerId> leader = this->leader();
  const std::optional<BrokerId> before = std::exchange(announced_leader_, leader);
  if (leader == before) return;
  if (leader_) {
    context_.out.notices.push_back(fmt::format("leading epoch {}", epoch()));
  } else if (leader) {
    context_.out.notices.push_back(
        fmt::format("following broker {} in epoch {}", *leader, epoch()));
  } else {
    context_.out.notices.push_back(fmt::format("broker {} no longer leads", *before));
  }
}

void Replica::decide() {
  context_.update_configuration();
  context_.health = health_;
  context_.health.has_full_history = has_full_history();
  vote_floor_.restore_vote();
  advance_campaign();
  if (leader_) leader_->advance_commit();
  announce_changes();
}

Effects Replica::flush() {
  entry_repairer_.flush(follower_->leader());
  range_repairer_.flush(follower_->leader());
  if (leader_) {
    leader_->flush();
  } else {
    follower_->flush();
    context_.update_configuration();  // It may have installed a checkpoint.
  }

  // No message leaves before the ballot is on disk. After a crash the broker could otherwise vote
  // twice in one epoch, or ack an older leader after a vote for a newer one (Election Safety,
  // Leader Completeness).
  Effects effects = std::exchange(context_.out, {});
  if (!context_.log.ballot_is_synced()) {
    std::swap(effects.send, context_.out.send);
    if (context_.out.send.size() > max_held_messages) context_.out.send.clear();
  }
  return effects;
}

}  // namespace tanist::replication
