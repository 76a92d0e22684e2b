#include "broker/replication/repairer.hpp"

#include <algorithm>

namespace tanist::replication {
namespace {

constexpr std::size_t entries_per_fetch = 4096;

/// How long we wait for an asked peer's next entry, in leader timeouts.
constexpr int fetch_timeouts = 5;

/// And for the whole answer, since a large frame may be something else, and the answer lost.
constexpr int longest_fetch_timeouts = 200;

}  // namespace

bool Repairer::has_full_history() const {
  const storage::Archive& archive = context_.log.archive();
  return archive.is_loaded() && !archive.has_missing() && archive.suspects().empty() &&
         wanted_.empty() && !archive.is_repairing();
}

bool Repairer::handle(BrokerId from, const wire::PeerMessage::Body& body) {
  if (const auto* fetch = std::get_if<wire::Fetch>(&body)) {
    if (fetch->entries.size() > entries_per_fetch) return true;
    supplying_[from] = {fetch->ticket, {fetch->entries.begin(), fetch->entries.end()}};
  } else if (const auto* fetched = std::get_if<wire::Fetched>(&body)) {
    if (asking_ && asking_->ticket == fetched->ticket) on(*fetched);
  } else if (const auto* end = std::get_if<wire::FetchEnd>(&body)) {
    if (asking_ && asking_->ticket == end->ticket) end_asking(end->has_none);
  } else {
    return false;
  }
  return true;
}

void Repairer::on(const wire::Fetched& fetched) {
  std::vector<storage::Entry>& received = asking_->received;
  if (!std::ranges::binary_search(wanted_, fetched.position)) return;
  if (!received.empty() && received.back().position >= fetched.position) return;
  received.push_back({fetched.position, fetched.data});
  asking_->deadline = context_.now + fetch_timeouts * context_.config.leader_timeout;
}

void Repairer::on_bulk_heard(BrokerId peer) {
  if (asking_ && peer == peers_[peer_]) {
    asking_->deadline = context_.now + fetch_timeouts * context_.config.leader_timeout;
  }
}

void Repairer::flush(std::optional<BrokerId> leader) {
  std::erase_if(supplying_, [this](const auto& asked) {
    return supply(asked.first, supplying_.at(asked.first));
  });
  if (asking_ && context_.now >= std::min(asking_->deadline, asking_->final_deadline))
    end_asking(false);
  if (!asking_ && context_.now >= rest_until_ && context_.health.has_room) ask(leader);
}

void Repairer::ask(std::optional<BrokerId> leader) {
  if (context_.log.archive().is_repairing()) return;
  const bool begins_round = wanted_.empty();
  if (begins_round) wanted_ = context_.log.archive().take_missing(entries_per_fetch);
  if (wanted_.empty()) return;
  if (peers_ != context_.peers) {
    peers_ = context_.peers;
    peer_ = unhelpful_peers_ = denying_peers_ = 0;
  }
  if (unhelpful_peers_ == peers_.size()) return end_round();
  if (begins_round && peers_[peer_] == leader) peer_ = (peer_ + 1) % peers_.size();
  const Duration timeout = context_.config.leader_timeout;
  asking_ = {context_.random.nonzero(), context_.now, context_.now + fetch_timeouts * timeout,
             context_.now + longest_fetch_timeouts * timeout};
  context_.send(peers_[peer_], wire::Fetch{asking_->ticket, wanted_});
}

void Repairer::end_asking(bool peer_has_none) {
  std::vector<storage::Entry> received = std::move(asking_->received);
  const Instant asked_at = std::exchange(asking_, std::nullopt)->asked_at;
  if (received.empty()) {
    peer_ = (peer_ + 1) % peers_.size();
    ++unhelpful_peers_;
    denying_peers_ += peer_has_none ? 1 : 0;
    return;
  }
  unhelpful_peers_ = denying_peers_ = 0;
  std::erase_if(wanted_, [&](Position wanted) {
    return std::ranges::binary_search(received, wanted, {}, &storage::Entry::position);
  });
  std::size_t bytes = 0;
  for (storage::Entry& entry : received)
    bytes += storage::record_size(gathered_.emplace_back(std::move(entry)));
  rest_until_ = asked_at + Duration(bytes * 1'000'000 / context_.config.copy_bytes_per_second);

  // A compaction would write smaller packs all over again.
  gathered_bytes_ += bytes;
  if (wanted_.empty() || gathered_bytes_ > context_.config.max_unacked_bytes) write_gathered();
}

void Repairer::write_gathered() {
  if (std::exchange(gathered_bytes_, 0) == 0) return;
  std::ranges::sort(gathered_, {}, &storage::Entry::position);
  context_.log.archive().repair({std::exchange(gathered_, {})});
}

void Repairer::end_round() {
  write_gathered();
  storage::Archive& archive = context_.log.archive();
  // Subscribers are told of a gap only if every peer has denied it. Silence is no denial (P1).
  if (denying_peers_ == peers_.size()) {
    archive.give_up(wanted_);
  } else {
    archive.return_missing(wanted_);
    wants_compaction_ = true;
    rest_until_ = context_.now + context_.config.leader_timeout;
  }
  wanted_.clear();
  unhelpful_peers_ = denying_peers_ = 0;
}

bool Repairer::supply(BrokerId peer, Supplying& supplying) {
  storage::Log& log = context_.log;
  if (!log.archive().is_loaded()) return false;  // "I have none" must be true.
  for (; !supplying.entries.empty() && supplying.bytes < context_.config.max_unacked_bytes / 8;
       supplying.entries.pop_front()) {
    const Position position = supplying.entries.front();
    // What lies beyond our log may yet come, or lie in a pack that we cannot interpret yet.
    if (position.index > log.last().index) supplying.has_none = false;
    if (!log.holds(position)) continue;
    const storage::Entry* entry = log.fetch(position.index);
    if (entry == nullptr) return false;
    context_.send(peer, wire::Fetched{supplying.ticket, position, entry->data});
    supplying.has_none = false;
    supplying.bytes += wire::cost_of(entry->data);
  }
  context_.send(peer, wire::FetchEnd{supplying.ticket, supplying.has_none});
  return true;
}

}  // namespace tanist::replication
