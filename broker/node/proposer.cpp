#include "broker/node/proposer.hpp"

#include <algorithm>

namespace tanist::node {

void Proposer::propose(const topics::Command& command) {
  last_index_ = leader_.propose(topics::encode(command, level()));
  CHECK(pending_.apply(last_index_, command));
}

Result<> Proposer::reconfigure(const wire::Configuration& next) {
  const Result<Index> index = leader_.reconfigure(next);
  TRY(index);
  last_index_ = std::max(last_index_, *index);
  return {};
}

void Proposer::reply_on_commit(Session& session, wire::Reply reply, std::size_t cost) {
  hold(last_index_, session, std::move(reply), cost);
}

void Proposer::reply_after(Index index, Session& session, wire::Reply reply, std::size_t cost) {
  hold(std::max(index, session.held_until), session, std::move(reply), cost);
}

void Proposer::hold(Index until, Session& session, wire::Reply reply, std::size_t cost) {
  if (!session.connection) return;
  session.unanswered_bytes += cost;
  session.held_until = until;
  unanswered_bytes_ += cost;
  held_.insert(std::ranges::upper_bound(held_, until, {}, &Held::until),
               {until, {*session.connection, std::move(reply)}, cost});
}

void Proposer::flush() {
  for (; !held_.empty() && is_applied(held_.front().until); held_.pop_front()) {
    Held& held = held_.front();
    unanswered_bytes_ -= held.cost;
    if (Session* session = sessions_.find(held.answer.to)) {
      session->unanswered_bytes -= held.cost;
      out_.push_back(std::move(held.answer));
    }
  }
}

}  // namespace tanist::node
