#include "broker/replication/follower.hpp"

namespace tanist::replication {

void Follower::trust(BrokerId broker) {
  trusted_ = broker;
  trusted_until_ = context_.now + context_.config.leader_timeout;
}

void Follower::on_peer_lost(BrokerId peer) {
  if (peer == trusted_) trusted_until_ = context_.now;
}

void Follower::on(BrokerId from, const wire::Heartbeat& heartbeat) {
  leader_ = from;
  if (!heartbeat.paused) trust(from);
  round_ = std::max(round_, heartbeat.round);
  owes_ack_ = true;
  learn_commit(heartbeat.commit);

  const wire::Admission& admission = heartbeat.admission;
  if (context_.recovering() && admission.recovery == recovery_ && synced() >= admission.barrier) {
    // Whatever vote it has forgotten, it gives no other in this epoch.
    context_.log.set_ballot({.epoch = context_.epoch(), .vote = from});
    context_.out.notices.emplace_back("recovered; voting again");
  }
}

void Follower::on(BrokerId from, const wire::Probe& probe) { owes_ack_ |= fits(from, probe); }

void Follower::on(BrokerId from, const wire::Append& append) {
  const Position previous = append.after.previous;
  const Position position{append.entry_epoch, previous.index + 1};
  const bool plausible =
      position.epoch >= std::max(previous.epoch, Epoch{1}) && position.epoch <= context_.epoch();
  if (!plausible || !fits(from, append.after)) return;

  storage::Log& log = context_.log;
  if (!log.catalog().holds(position)) {
    if (position.index <= std::max(context_.commit, matched_)) return;  // No true leader asks this.
    if (log.last().index > previous.index) log.cut_after(previous.index);
    log.append(position.epoch, append.data);
  }
  matched_ = std::max(matched_, position.index);
  learn_commit(append.commit);
}

bool Follower::fits(BrokerId from, const wire::Probe& probe) {
  leader_ = from;
  const storage::Catalog& catalog = context_.log.catalog();
  if (!catalog.holds(probe.previous)) {
    context_.send(from, wire::Mismatch{probe.attempt, catalog.last_within(probe.previous)});
    return false;
  }
  matched_ = std::max(matched_, probe.previous.index);
  return true;
}

void Follower::learn_commit(Index commit) {
  context_.commit = std::max(context_.commit, std::min(commit, matched_));
}

void Follower::flush() {
  if (!leader_ || (!owes_ack_ && synced() == acked_)) return;
  owes_ack_ = false;
  acked_ = synced();
  context_.send(*leader_, wire::Ack{round_, acked_, context_.recovering() ? recovery_ : 0});
}

}  // namespace tanist::replication
