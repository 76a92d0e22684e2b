#include "broker/replication/progress.hpp"

namespace tanist::replication {
namespace {

/// A follower sees only whole packets. On a link that is slower than this, raise the leader
/// timeout.
constexpr std::size_t slowest_bytes_per_second = 64_KiB;

}  // namespace

Progress::Progress(Context& context, BrokerId peer)
    : context_(context), peer_(peer), sent_(context.log.last().index), heard_at_(context.now) {
  lanes_.fill({context.now, context.now});
}

Duration Progress::timeout_of(wire::Lane lane) const {
  const std::size_t waiting = snapshot_ ? snapshot_->checkpoint.state.size() : unacked_bytes_;
  const std::size_t packet =
      lane == wire::Lane::bulk ? std::min(waiting, wire::max_packet_bytes) : 0;
  return context_.config.stall_timeout(adaptive_timeout_.timeout(context_.now)) +
         Duration(1s) * static_cast<Duration::rep>(packet) /
             static_cast<Duration::rep>(slowest_bytes_per_second);
}

bool Progress::is_blocked(wire::Lane lane) const {
  return context_.now - lanes_.at(raw(lane)).moved_at >= timeout_of(lane);
}

void Progress::note_movement(const wire::Ack& ack) {
  if (ack.round > round_) watch_of(wire::Lane::control).moved_at = context_.now;
  if (ack.synced > synced_) repeated_acks_ = 0;
  // An ack with no news stands for a packet of a large entry. They count only as far as they can be
  // true, or a link that always breaks half way through an entry would pass for a slow one.
  const bool is_packet = ack.round == round_ && ack.synced == synced_ &&
                         repeated_acks_++ < 2 * (unacked_bytes_ / wire::max_packet_bytes);
  if (ack.synced > synced_ || is_packet) watch_of(wire::Lane::bulk).moved_at = context_.now;
}

void Progress::watch_lanes() {
  if (synced_ >= last_to_send()) watch_of(wire::Lane::bulk).moved_at = context_.now;
  for (const wire::Lane lane : {wire::Lane::control, wire::Lane::bulk}) {
    auto& [moved_at, dialed_at] = watch_of(lane);
    if (is_silent()) moved_at = context_.now;
    if (!is_blocked(lane) || !health_.disk_responds || context_.now - dialed_at < timeout_of(lane))
      continue;
    // TCP can hold a dead connection open for many minutes, and a new one may well get through.
    dialed_at = context_.now;
    context_.out.redial.emplace_back(peer_, lane);
  }
}

void Progress::on(const wire::Ack& ack) {
  if (ack.synced > context_.log.last().index) return;
  if (connected_) adaptive_timeout_.on_silence_ended(context_.now - heard_at_, context_.now);
  note_movement(ack);
  heard_at_ = context_.now;
  connected_ = true;
  round_ = ack.round;
  health_ = ack.health;
  synced_ = ack.synced;  // It may fall: a restarted follower vouches for nothing until probed.
  sent_ = std::max(sent_, synced_);
  if (snapshot_ && sent_ >= snapshot_->checkpoint.position.index) snapshot_.reset();
  for (; !unacked_.empty() && unacked_.front().index <= synced_; unacked_.pop_front()) {
    unacked_bytes_ -= unacked_.front().bytes;
  }

  if (ack.recovery == admission_.recovery) return;
  // The barrier. It is appended now and can only be committed without this follower, so it comes
  // after anything that the follower promised and forgot.
  admission_ = {ack.recovery,
                ack.recovery == 0 ? Index{0} : context_.log.append(context_.epoch(), {})};
}

void Progress::on(const wire::Mismatch& mismatch) {
  if (mismatch.attempt != attempt_) return;
  ++attempt_;
  sent_ = context_.log.catalog().last_within(mismatch.hint).value_or(Position{}).index;
  synced_ = std::min(synced_, sent_);
  unacked_.clear();
  unacked_bytes_ = 0;
}

void Progress::on(const wire::InstallSnapshotReply& wanted) {
  if (!snapshot_ || wanted.position != snapshot_->checkpoint.position) return;
  const std::size_t size = snapshot_->checkpoint.state.size();
  const std::size_t offset = std::min(wanted.offset, size);
  if (offset > std::exchange(snapshot_->reached, offset))
    watch_of(wire::Lane::bulk).moved_at = context_.now;
  if (std::exchange(snapshot_->offset, offset) != offset && offset < size) send_snapshot_part();
}

void Progress::send_snapshot_part() {
  const auto& [position, state] = snapshot_->checkpoint;
  snapshot_->sent_at = context_.now;
  context_.send(peer_, wire::InstallSnapshot{
                           position, state.size(), snapshot_->offset,
                           state.slice(snapshot_->offset, context_.config.checkpoint_part_bytes)});
}

void Progress::send_heartbeat(std::uint64_t round, bool isolated) {
  // Until the barrier commits, this may be a deposed leader that only the wiped broker follows.
  const bool admitted = context_.commit_index >= admission_.barrier;
  context_.send(peer_, wire::Heartbeat{round, context_.commit_index, isolated,
                                       admitted ? admission_ : wire::Admission{}});
}

void Progress::probe_if_stuck() {
  if (is_silent() || !is_behind_log()) snapshot_.reset();
  if (snapshot_ && context_.now - snapshot_->sent_at > 3 * context_.config.leader_timeout) {
    // An empty part asks how far the follower has got, and costs nothing on a slow link.
    const auto& [position, state] = snapshot_->checkpoint;
    snapshot_->offset = SIZE_MAX;  // So that any answer counts as news.
    snapshot_->sent_at = context_.now;
    context_.send(peer_, wire::InstallSnapshot{position, state.size(), 0, {}});
  }
  if (is_behind_log()) return;
  const bool stuck = std::exchange(synced_at_last_probe_, synced_) == synced_ && synced_ < sent_;
  if (stuck && !is_silent()) context_.send(peer_, probe());
}

void Progress::send_entries() {
  if (is_behind_log()) {
    if (snapshot_ || !is_up()) return;
    snapshot_ = {context_.machine.snapshot()};
    return send_snapshot_part();
  }
  while (sent_ < last_to_send() && !is_silent() &&
         unacked_bytes_ < context_.config.max_unacked_bytes) {
    const storage::Entry* entry = context_.log.fetch(sent_ + 1);
    if (entry == nullptr) return;
    context_.send(peer_,
                  wire::Append{probe(), context_.commit_index, entry->position.epoch, entry->data});
    sent_ = sent_ + 1;
    unacked_.push_back({sent_, wire::cost_of(entry->data)});
    unacked_bytes_ += unacked_.back().bytes;
  }
}

}  // namespace tanist::replication
