#include "broker/replication/vote_floor.hpp"

namespace tanist::replication {
namespace {

constexpr Duration poll_interval = 20ms;
constexpr Duration first_report_delay = 3s;
constexpr Duration report_interval = 1min;

}  // namespace

bool VoteFloor::admits(Position candidate) const {
  return !context_.log.ballot().lost_tail || (floor_ && candidate >= *floor_);
}

void VoteFloor::lower_to(Position floor) {
  if (context_.log.ballot().lost_tail) floor_ = std::min(floor_.value_or(floor), floor);
}

void VoteFloor::on_accepted(const wire::Append& append) {
  // The leader credits a follower with no more than it has sent it, which ends with this entry.
  // What it had committed on earlier credit is in `commit`, or is of an earlier epoch.
  lower_to({context_.epoch(), std::max(append.commit, append.after.previous.index + 1)});
}

void VoteFloor::begin_poll(Position position, bool is_second) {
  poll_ = {position, context_.random.nonzero(), is_second, context_.now + first_report_delay};
}

/// One whose removal is committed is not needed: the majority that committed that holds all that
/// came before it.
std::vector<BrokerId> VoteFloor::awaited() const {
  std::vector<BrokerId> voters = context_.configuration.voters;
  std::erase_if(voters, [this](BrokerId voter) {
    return voter == context_.config.self || poll_->agreed.contains(voter) ||
           std::ranges::count(context_.removed, voter) > 0;
  });
  return voters;
}

void VoteFloor::report_wait() {
  poll_->report_at = context_.now + report_interval;
  for (const BrokerId peer : awaited()) {
    context_.out.notices.push_back(fmt::format(
        "cannot vote until broker {} answers, which may have entries that this one has lost; if it "
        "is dead for good, start it with an empty folder",
        peer));
  }
}

void VoteFloor::poll() {
  if (!context_.log.ballot().lost_tail || context_.now < next_poll_) return;
  next_poll_ = context_.now + poll_interval;
  if (!poll_)
    begin_poll(std::max(context_.log.last(), std::exchange(newest_candidate_, {})), false);
  if (awaited().empty()) return end_round();
  if (context_.now >= poll_->report_at) report_wait();
  // As a survivor, so that peers which cannot vote answer too. No request for votes follows.
  context_.send_to_peers(wire::PreVote{poll_->round, poll_->position, true});
}

void VoteFloor::on(BrokerId from, const wire::PreVoteReply& reply) {
  if (!poll_ || reply.round != poll_->round) return;
  if (!context_.is_voter(from)) return;
  if (!reply.willing) return poll_.reset();
  poll_->agreed.insert(from);
  if (awaited().empty()) end_round();
}

void VoteFloor::end_round() {
  // One round could miss an entry that is committed between two answers, by a leader that then
  // loses it in a power cut. After one, any leader that could still count our lost acks has shown
  // that its log ends no later than the position.
  if (poll_->is_second) return lower_to(std::exchange(poll_, std::nullopt)->position);
  begin_poll(poll_->position, true);
  next_poll_ = context_.now;
}

void VoteFloor::restore_vote() {
  const storage::Log& log = context_.log;
  // Only synced entries count, or the next power cut would lose them with the doubt already gone.
  if (!floor_ || log.synced() < log.catalog().base().index ||
      log.catalog().position_at(log.synced()) < *floor_) {
    return;
  }
  floor_.reset();
  poll_.reset();
  context_.change_ballot([](storage::Ballot& ballot) { ballot.lost_tail = false; });
  context_.out.notices.emplace_back("the log lacks nothing that it had acked; voting again");
}

}  // namespace tanist::replication
