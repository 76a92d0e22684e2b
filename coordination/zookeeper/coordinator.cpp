#include "coordination/zookeeper/coordinator.hpp"

namespace tanist::zk {
namespace {

Result<IssuedEpoch> read_epoch(Session& session) {
  const auto stored = load<EpochRecord>(session, epoch_path);
  TRY(stored);
  if (!stored->znode) return IssuedEpoch{};
  return IssuedEpoch{stored->record.value_or(EpochRecord{}).epoch, stored->znode->version};
}

Result<IssuedEpoch> take_epoch(Session& session, IssuedEpoch next) {
  const Write::Kind kind = next.version < 0 ? Write::Kind::create : Write::Kind::set;
  TRY(session.write({kind, epoch_path, encode(EpochRecord{next.epoch}), next.version}));
  return IssuedEpoch{next.epoch, next.version + 1};
}

}  // namespace

Coordinator::Coordinator(Location location, BrokerId id, const BrokerRecord& self,
                         Handlers handlers)
    : handlers_(std::move(handlers)),
      membership_(id, self),
      worker_(std::move(location), [this](const Worker::Turn& turn) { return step(turn); }) {}

void Coordinator::request_epoch(std::optional<IssuedEpoch> next, EpochHandler handler) {
  const std::lock_guard lock(mutex_);
  wishes_.next_epoch = next;
  wishes_.on_epoch = std::move(handler);
  worker_.wake();
}

void Coordinator::set_leadership(std::optional<LeaderRecord> leadership) {
  const std::lock_guard lock(mutex_);
  wishes_.leadership = std::move(leadership);
  wishes_.leadership_changed = true;
  wishes_.claims.clear();
  wishes_.claims_complete = false;
  worker_.wake();
}

void Coordinator::mirror_claims(ClaimsByTopic topics, bool complete) {
  const std::lock_guard lock(mutex_);
  if (!complete) topics.merge(wishes_.claims);
  wishes_.claims = std::move(topics);
  wishes_.claims_complete = wishes_.claims_complete || complete;
  worker_.wake();
}

Result<> Coordinator::step(const Worker::Turn& turn) {
  Wishes wishes = [this] {
    const std::lock_guard lock(mutex_);
    return std::exchange(wishes_, {});
  }();
  if (wishes.leadership_changed) {
    leadership_ = wishes.leadership;
    mirror_ = {};
  }
  if (const Result<> all = mirror_.update(wishes.claims, wishes.claims_complete); !all)
    handlers_.on_trouble(all.error());

  const Result<> membership = turn.changed ? check_membership(turn.session) : Result<>();
  if (wishes.on_epoch && !is_member_) {
    wishes.on_epoch(fail(Errc::unreachable, "not registered in ZooKeeper"));
  } else if (wishes.on_epoch) {
    wishes.on_epoch(wishes.next_epoch ? take_epoch(turn.session, *wishes.next_epoch)
                                      : read_epoch(turn.session));
  }
  if (!is_member_) mirror_.distrust();
  TRY(membership);
  return is_member_ ? lead(turn.session, turn.changed || wishes.leadership_changed) : Result<>();
}

Result<> Coordinator::check_membership(Session& session) {
  const Result<Members> members = membership_.reconcile(session);
  is_member_ = members && members->cluster;
  if (!members) {
    handlers_.on_trouble(members.error());
    return members.error();
  }
  handlers_.on_members(*members);
  return {};
}

Result<> Coordinator::lead(Session& session, bool recheck) {
  if (!leadership_) return {};
  if (recheck) TRY(announce(session));
  if (!fence_) return {};
  // Only a leader, or one broker that was given a key could lock a running cluster out.
  if (recheck) protector_.begin(root_path);
  const Result<bool> more_to_protect = protector_.advance(session);
  TRY(more_to_protect);
  const Result<bool> more = mirror_.advance(session, *fence_);
  TRY(more);
  // One batch a step, so that an election never waits for long.
  if (*more || *more_to_protect) worker_.wake();
  return {};
}

Result<> Coordinator::announce(Session& session) {
  fence_.reset();
  const auto stored = load<LeaderRecord>(session, leader_path, Watch::yes);
  TRY(stored);
  if (stored->record && stored->record->epoch > leadership_->epoch) return {};  // Deposed.
  if (stored->znode && stored->znode->data == encode(*leadership_)) {
    fence_ = stored->znode->version;
    return {};
  }
  mirror_.distrust();
  // Our own watch fires on this write, and the next step finds the znode ours.
  return session.write(stored->replaced_by(leader_path, *leadership_));
}

}  // namespace tanist::zk
