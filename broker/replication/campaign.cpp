#include "broker/replication/campaign.hpp"

namespace tanist::replication {
namespace {

constexpr Duration resend_interval = 20ms;
constexpr Duration longest_back_off = 60ms;

/// How long any one stage may take, in leader timeouts.
constexpr int stage_timeouts = 4;

}  // namespace

Campaign::Campaign(Context& context, bool is_transfer)
    : context_(context), is_transfer_(is_transfer) {
  enter(Stage::reading);
  context_.out.epoch_request = EpochRequest{.ticket = ticket_};
}

/// Any broker answers, since it may be a voter and not know it yet. But only voters count: a
/// majority with a learner in it need share no broker with the one that committed an entry (Leader
/// Completeness, Election Safety).
bool Campaign::has_majority() const {
  const auto votes = std::ranges::count_if(
      supporters_, [this](BrokerId supporter) { return context_.is_voter(supporter); });
  return static_cast<std::size_t>(votes) + 1 >= context_.majority();
}

void Campaign::enter(Stage stage) {
  stage_ = stage;
  deadline_ = context_.now + stage_timeouts * context_.config.leader_timeout;
  ticket_ = context_.random.nonzero();
  supporters_.clear();
}

void Campaign::back_off() {
  enter(Stage::backing_off);
  deadline_ = context_.now + context_.random.between(resend_interval, longest_back_off);
}

void Campaign::tick() {
  if (stage_ == Stage::backing_off) return;
  if (context_.now >= deadline_) return back_off();
  if (context_.now >= next_resend_) send_requests();
}

void Campaign::send_requests() {
  next_resend_ = context_.now + resend_interval;
  if (stage_ == Stage::pre_voting)
    context_.send_to_peers(wire::PreVote{ticket_, context_.log.last(), context_.survivor()});
  if (stage_ == Stage::voting)
    context_.send_to_peers(wire::VoteRequest{context_.log.last(), context_.survivor()});
}

void Campaign::repeat_pre_vote(BrokerId peer) {
  if (stage_ == Stage::pre_voting)
    context_.send(peer, wire::PreVote{ticket_, context_.log.last(), context_.survivor()});
}

void Campaign::on(const EpochReply& reply) {
  if (reply.ticket != ticket_) return;
  if (!reply.ok) return back_off();
  if (stage_ == Stage::taking) return enter(Stage::issued);

  // Anybody may have written the znode. Nonsense counts as an empty one, with epochs to spare.
  highest_ = raw(reply.epoch) < raw(highest_epoch) / 2 ? reply.epoch : Epoch{0};
  znode_version_ = reply.version;
  enter(Stage::pre_voting);
  if (is_transfer_ || has_majority()) return take_epoch();
  send_requests();
}

void Campaign::on(BrokerId from, Epoch epoch, const wire::PreVoteReply& reply) {
  if (stage_ != Stage::pre_voting || reply.round != ticket_) return;
  highest_ = std::max(highest_, epoch);
  if (reply.willing) {
    supporters_.insert(from);
  } else {
    supporters_.erase(from);
  }
  if (has_majority()) take_epoch();
}

void Campaign::take_epoch() {
  // Peers' epochs count too: ZooKeeper may have come back empty, or from an old backup.
  highest_ = std::max(highest_, context_.epoch()) + 1;
  enter(Stage::taking);
  context_.out.epoch_request = EpochRequest{ticket_, highest_, znode_version_};
}

std::optional<Epoch> Campaign::issued_epoch() const {
  return stage_ == Stage::issued ? std::optional(highest_) : std::nullopt;
}

void Campaign::ask_for_votes() {
  enter(Stage::voting);
  send_requests();
}

void Campaign::on(BrokerId from, const wire::VoteReply& reply) {
  if (stage_ != Stage::voting) return;
  if (reply.granted) {
    supporters_.insert(from);
  } else {
    // That peer is likely the better candidate, and cannot stand while we do.
    deadline_ = std::min(deadline_, context_.now + longest_back_off);
  }
}

}  // namespace tanist::replication
