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

Replica::Replica(const Config& config, storage::Log& log, Machine& machine, Index applied)
    : context_{config, log, machine, Random(config.seed), applied},
      recovery_(context_.random.nonzero()),
      mender_(context_) {
  context_.health.whole = false;
  follower_.emplace(context_, vote_floor_, recovery_);
  if (config.voters.size() > 1) follower_->trust(BrokerId{});  // There may be a leader already.
}

bool Replica::is_peer(BrokerId broker) const {
  return broker != context_.config.self && std::ranges::count(context_.config.voters, broker) > 0;
}

bool Replica::is_new_enough(Position candidate) const { return candidate >= context_.log.last(); }

/// A broker that may have forgotten an ack cannot tell by its own log what a candidate lacks (P1).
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
  mender_.on_bulk_heard(peer);
}

void Replica::on_peer_lost(BrokerId peer) {
  follower_->on_peer_lost(peer);
  if (leader_ && is_peer(peer)) leader_->on_peer_lost(peer);
}

void Replica::on(BrokerId from, const wire::PeerMessage& message) {
  if (!is_peer(from) || message.epoch > highest_epoch || mender_.take(from, message.body)) return;
  // Polls stand outside epochs: neither side gives anything up.
  if (const auto* poll = std::get_if<wire::Poll>(&message.body)) return answer(from, *poll);
  if (const auto* reply = std::get_if<wire::PollReply>(&message.body)) {
    if (campaign_) campaign_->on(from, message.epoch, *reply);
    return vote_floor_.on(from, *reply);
  }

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
                 [&](const wire::CheckpointPart& part) { to_follower(part); },
                 [&](const wire::CheckpointWanted& wanted) { to_leader(wanted); },
                 [&](const wire::Ack& ack) { to_leader(ack); },
                 [&](const wire::Mismatch& mismatch) { to_leader(mismatch); },
                 [&](const wire::VoteRequest& request) { answer(from, request); },
                 [&](const wire::VoteReply& reply) {
                   if (campaign_) campaign_->on(from, reply);
                 },
                 [&](const wire::TakeOver&) {
                   if (!leader_ && context_.log.ballot().vouches_for_log())
                     campaign_.emplace(context_, true);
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
  follower_.emplace(context_, vote_floor_, recovery_);
}

void Replica::answer(BrokerId from, const wire::Poll& poll) {
  const bool content = follower_->trusts_someone() || (leader_ && leader_->takes_proposals()) ||
                       (campaign_ && campaign_->is_asking_for_votes());
  const bool new_enough = is_new_enough(poll.last);
  // A recovering broker is the minority that has lost data. Its log must not hold up a vote floor.
  const bool willing =
      !content && (new_enough || context_.recovering()) && may_elect(poll.last, poll.survivor);
  context_.send(from, wire::PollReply{poll.round, willing});
  if (!poll.survivor) vote_floor_.on_candidate(poll.last);
  if (campaign_ && !new_enough) campaign_->poll_again(from);
}

void Replica::answer(BrokerId from, const wire::VoteRequest& request) {
  if (!may_elect(request.last, request.survivor)) return;
  const BrokerId vote = context_.log.ballot().vote;
  const bool granted = (vote == BrokerId{} || vote == from) && is_new_enough(request.last);
  if (granted) {
    context_.change_ballot([from](storage::Ballot& ballot) { ballot.vote = from; });
    follower_->trust(from);
  }
  context_.send(from, wire::VoteReply{granted});
}

bool Replica::yields_to_others() const {
  return context_.stalled_at && context_.now - *context_.stalled_at < stall_memory &&
         context_.now - content_at_ < yield_timeouts * context_.config.leader_timeout;
}

void Replica::advance_campaign() {
  const bool content = follower_->trusts_someone();
  if (leader_ || content) content_at_ = context_.now;
  if (leader_ || !context_.log.ballot().vouches_for_log()) return;
  if (campaign_ && (campaign_->is_over() || (content && !campaign_->is_invited()))) {
    campaign_.reset();
  }
  if (!campaign_ && !content && !yields_to_others()) campaign_.emplace(context_, false);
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
  context_.health = health_;
  context_.health.whole = mender_.is_whole();
  vote_floor_.restore_vote();
  advance_campaign();
  if (leader_) leader_->advance_commit();
  announce_changes();
}

Effects Replica::flush() {
  mender_.flush();
  if (leader_) {
    leader_->flush();
  } else {
    follower_->flush();
  }

  // Every message speaks for the ballot, so none leaves before that is on disk.
  Effects effects = std::exchange(context_.out, {});
  if (!context_.log.ballot_is_synced()) {
    std::swap(effects.send, context_.out.send);
    if (context_.out.send.size() > max_held_messages) context_.out.send.clear();
  }
  return effects;
}

}  // namespace tanist::replication
