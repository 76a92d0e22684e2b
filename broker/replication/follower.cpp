#include "broker/replication/follower.hpp"

namespace tanist::replication {

void Follower::trust(BrokerId broker, Duration time) {
  trusted_ = broker;
  trusted_until_ = context_.now + time;
}

/// Entries prove the leader alive too, and on a busy link its heartbeats may wait behind them. But
/// not for ever: without heartbeats it can answer no query.
void Follower::renew_trust(BrokerId peer) {
  const Duration timeout = context_.adaptive_timeout.timeout(context_.now);
  if (peer == leader() && !leader_is_isolated_ && heartbeat_at_ &&
      context_.now - *heartbeat_at_ < context_.config.stall_timeout(timeout)) {
    trust(peer, timeout);
  }
}

void Follower::on_bulk_heard(BrokerId peer) {
  renew_trust(peer);
  owes_ack_ |= peer == leader_;  // Only so can the leader tell a slow link from a blocked one.
}

void Follower::on_peer_lost(BrokerId peer) {
  if (peer == trusted_) trusted_until_ = context_.now;
}

void Follower::on(BrokerId from, const wire::Heartbeat& heartbeat) {
  leader_ = from;
  if (const auto before = std::exchange(heartbeat_at_, context_.now)) {
    context_.adaptive_timeout.on_silence_ended(context_.now - *before, context_.now);
  }
  // A longer timeout is for a leader that may be well, not for one that says that it is not.
  if (heartbeat.isolated)
    trusted_until_ = std::min(trusted_until_, context_.now + context_.config.leader_timeout);
  leader_is_isolated_ = heartbeat.isolated;
  if (!heartbeat.isolated) trust(from, context_.adaptive_timeout.timeout(context_.now));
  round_ = std::max(round_, heartbeat.round);
  owes_ack_ = true;
  learn_commit(heartbeat.commit);

  context_.change_ballot([](storage::Ballot& ballot) { ballot.survivor = false; });
  const wire::Admission& admission = heartbeat.admission;
  if (admission.recovery == recovery_) vote_floor_.on_admitted(admission.barrier);
  // Readmission. The barrier was appended after this broker's return and committed without it. So
  // the log up to it holds all that forgotten acks can have committed, and no forgotten vote can
  // still elect anybody (Leader Completeness, Election Safety). The whole history must be back too,
  // or wiping the brokers in turn would lose the last copy of a message (Durability).
  if (context_.recovering() && admission.recovery == recovery_ && synced() >= admission.barrier &&
      context_.health.has_full_history) {
    // Whatever vote it has forgotten, it gives no other in this epoch.
    context_.change_ballot([from](storage::Ballot& ballot) {
      ballot.vote = from;
      ballot.recovering = ballot.lost_tail = false;
    });
    context_.out.notices.emplace_back(context_.is_voter(context_.config.self)
                                          ? "recovered; voting again"
                                          : "caught up, as a learner");
  }
}

void Follower::on(BrokerId from, const wire::Probe& probe) { owes_ack_ |= fits(from, probe); }

void Follower::on(BrokerId from, const wire::Append& append) {
  renew_trust(from);
  const Position previous = append.after.previous;
  const Position position{append.entry_epoch, previous.index + 1};
  const bool plausible =
      position.epoch >= std::max(previous.epoch, Epoch{1}) && position.epoch <= context_.epoch();
  // Log Matching: an entry is taken only on top of the one that precedes it in the leader's log.
  if (!plausible || !fits(from, append.after) || has_forked(position)) return;

  storage::Log& log = context_.log;
  // Only a conflict cuts the log. A late copy of an old append must not take back entries that have
  // been acked since (Durability).
  if (!has(position)) {
    if (position.index <= std::max(context_.commit_index, matched_))
      return;  // No true leader asks this.
    if (log.last().index > previous.index) log.cut_after(previous.index);
    log.append(position.epoch, append.data);
  }
  matched_ = std::max(matched_, position.index);
  learn_commit(append.commit);
  vote_floor_.on_accepted(append);
}

/// The checkpoint says which batches the topics keep, but does not hold them: see `Repairer`.
void Follower::on(BrokerId from, const wire::InstallSnapshot& part) {
  leader_ = from;
  if (has_forked(part.position)) return;
  if (has(part.position)) {
    matched_ = std::max(matched_, part.position.index);
    owes_ack_ = true;
    return;
  }
  if (part.position.epoch > context_.epoch()) return;
  if (!incoming_ || incoming_->position != part.position) incoming_ = {part.position, "", false};
  std::string& bytes = incoming_->bytes;
  if (part.offset == bytes.size() && part.offset + part.data.size() <= part.total_bytes) {
    bytes += part.data.view();
  }
  incoming_->is_complete = bytes.size() == part.total_bytes;
  context_.send(from, wire::InstallSnapshotReply{part.position, bytes.size()});
}

void Follower::install_snapshot() {
  if (!incoming_ || !incoming_->is_complete || !context_.log.can_install()) return;
  const storage::Checkpoint checkpoint{incoming_->position, Bytes(std::move(incoming_->bytes))};
  incoming_.reset();
  // A log that reaches the checkpoint may go on with entries that were acked, and so must stay
  // (Durability).
  if (has(checkpoint.position) || checkpoint.position.index <= context_.commit_index) return;
  if (const Result<> restored = context_.machine.restore(checkpoint); !restored) {
    return context_.out.notices.push_back("the leader sent " + restored.error().message);
  }
  context_.log.install(checkpoint);
  context_.commit_index = matched_ = checkpoint.position.index;
  context_.health.has_full_history = false;
  context_.out.notices.push_back(
      fmt::format("catching up from the leader's checkpoint at entry {}", matched_));
}

bool Follower::has(Position position) const {
  // What lies before the base is committed, and so the same in every leader's log.
  const storage::Catalog& catalog = context_.log.catalog();
  return position.index < catalog.base().index || catalog.holds(position);
}

/// Leader Completeness rules this out, unless an operator has given that up.
bool Follower::has_forked(Position of_leader) {
  if (!context_.machine.contradicts(of_leader)) return false;
  context_.out.fatal = fail(
      Errc::refused,
      "this broker has committed another entry {} than its leader, so the cluster has gone back "
      "in time without it; set its data folder aside, and start it with an empty one",
      of_leader.index);
  return true;
}

bool Follower::fits(BrokerId from, const wire::Probe& probe) {
  leader_ = from;
  if (has_forked(probe.previous)) return false;
  const storage::Catalog& catalog = context_.log.catalog();
  if (!has(probe.previous)) {
    context_.send(from,
                  wire::Mismatch{probe.attempt,
                                 catalog.last_within(probe.previous).value_or(catalog.base())});
    return false;
  }
  matched_ = std::max(matched_, probe.previous.index);
  return true;
}

void Follower::learn_commit(Index commit) {
  leader_commit_ = std::max(leader_commit_, commit);
  // Beyond `matched_` this log may hold entries that the leader will replace (Log Matching).
  context_.commit_index = std::max(context_.commit_index, std::min(commit, matched_));
}

void Follower::flush() {
  install_snapshot();
  if (!leader_ || (!owes_ack_ && synced() == acked_)) return;
  owes_ack_ = false;
  acked_ = synced();
  // The leader answers a new recovery with an entry, which gives a vote floor in an idle cluster.
  const bool is_recovering = context_.recovering() || vote_floor_.is_unknown();
  context_.send(*leader_,
                wire::Ack{round_, acked_, is_recovering ? recovery_ : 0, context_.health});
}

}  // namespace tanist::replication
