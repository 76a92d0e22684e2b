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
      worker_(std::move(location), std::bind_front(&Coordinator::step, this)) {}

void Coordinator::request_epoch(std::optional<IssuedEpoch> next, EpochHandler handler) {
  const std::lock_guard lock(mutex_);
  requests_.next_epoch = next;
  requests_.on_epoch = std::move(handler);
  worker_.wake();
}

void Coordinator::set_leadership(std::optional<LeaderRecord> leadership) {
  const std::lock_guard lock(mutex_);
  requests_.leadership = std::move(leadership);
  requests_.leadership_changed = true;
  requests_.claims = {};
  worker_.wake();
}

void Coordinator::set_configuration(Epoch epoch, wire::Configuration configuration) {
  const std::lock_guard lock(mutex_);
  requests_.configuration = {epoch, std::move(configuration)};
  worker_.wake();
}

void Coordinator::mirror_claims(ClaimsUpdate update) {
  const std::lock_guard lock(mutex_);
  requests_.claims.merge(std::move(update));
  worker_.wake();
}

Result<> Coordinator::step(Session& session, bool changed) {
  Requests requests = [this] {
    const std::lock_guard lock(mutex_);
    return std::exchange(requests_, {});
  }();
  if (requests.leadership_changed) {
    leadership_ = requests.leadership;
    mirror_ = {};
  }
  if (requests.configuration) {
    configured_in_ = requests.configuration->first;
    membership_.set_configuration(std::move(requests.configuration->second));
    changed = true;
  }
  if (const Result<> all = mirror_.update(requests.claims); !all) handlers_.on_trouble(all.error());

  const Result<> membership = changed ? check_membership(session) : Result<>();
  if (requests.on_epoch && !is_member_) {
    requests.on_epoch(fail(Errc::unreachable, "not registered in ZooKeeper"));
  } else if (requests.on_epoch) {
    requests.on_epoch(requests.next_epoch ? take_epoch(session, *requests.next_epoch)
                                          : read_epoch(session));
  }
  if (!is_member_) mirror_.invalidate();
  TRY(membership);
  return is_member_ ? lead(session, changed || requests.leadership_changed) : Result<>();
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
  if (recheck && configured_in_ == leadership_->epoch)
    TRY(membership_.show_configuration(session, *fence_));
  // Only a leader, or one broker that was given a key could lock a running cluster out.
  if (recheck) acl_updater_.begin(root_path);
  const Result<bool> more_to_protect = acl_updater_.advance(session);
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
  mirror_.invalidate();
  // Our own watch fires on this write, and the next step finds the znode ours.
  return session.write(stored->replaced_by(leader_path, *leadership_));
}

}  // namespace tanist::zk
