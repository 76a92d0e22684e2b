#include "broker/node/read_index_queue.hpp"

namespace tanist::node {
namespace {

/// An answer can be large, so few are made at a time, and one client has few waiting.
constexpr int queries_per_flush = 16;
constexpr std::size_t max_waiting_queries = 256;

/// A name waits at a fixed cost, so it must be small.
bool is_small(const wire::Question& question) {
  return std::visit(
      [](const auto& ask) {
        if constexpr (requires { ask.topic; }) return ask.topic.size() <= max_name_bytes;
        if constexpr (requires { ask.after; }) return ask.after.size() <= 3 * max_name_bytes;
        return true;
      },
      question);
}

/// What a question costs while it waits. Only a backup's have lists.
Result<std::size_t> waiting_cost(const wire::Question& question) {
  const auto* image = std::get_if<wire::AskImage>(&question);
  const auto* batches = std::get_if<wire::AskBatches>(&question);
  const std::size_t epochs = image != nullptr     ? image->earlier.epochs.size()
                             : batches != nullptr ? batches->image.epochs.size()
                                                  : 0;
  const std::size_t positions = batches != nullptr ? batches->batches.size() : 0;
  if (epochs > wire::Lineage::max_epochs || positions > wire::max_asked_batches)
    return fail(Errc::invalid, "a backup's question is too long");
  return wire::cost_of({}) + epochs * sizeof(wire::EpochStart) + positions * sizeof(Position);
}

}  // namespace

Result<> ReadIndexQueue::admit(Session& session, const wire::Subscribe& request) {
  TRY(check_pattern(request.interest.pattern));
  if (!request.interest.durable.empty()) TRY(check_name("durable", request.interest.durable));
  if (request.lineage && request.lineage->epochs.size() > wire::Lineage::max_epochs)
    return fail(Errc::corrupt, "a lineage is too long");
  std::size_t cost = wire::cost_of({});
  if (request.positions) {
    for (const wire::TopicPosition& position : *request.positions)
      cost += sizeof position + position.topic.size();
  }
  queue(session, {request, cost});
  return {};
}

Result<> ReadIndexQueue::admit(Session& session, const wire::Query& query) {
  if (!is_small(query.question)) return fail(Errc::invalid, "a name is too long");
  const Result<std::size_t> cost = waiting_cost(query.question);
  TRY(cost);
  if (session.waiting_queries == max_waiting_queries) {
    out_.push_back(
        {*session.connection,
         wire::refusal_of(query.query, fail(Errc::busy, "this client has {} queries waiting",
                                            max_waiting_queries))});
    return {};
  }
  ++session.waiting_queries;
  queue(session, {query, *cost});
  return {};
}

void ReadIndexQueue::admit(Session& session, const wire::Unsubscribe& request) {
  queue(session, {request, wire::cost_of({})});
}

void ReadIndexQueue::queue(Session& session, Read read) {
  session.unanswered_bytes += read.cost;
  read.round = leader_.request_read_index();
  read.connection = *session.connection;
  reads_.push_back(std::move(read));
}

void ReadIndexQueue::flush(Instant now) {
  if (reads_.empty()) return;
  const std::uint64_t confirmed = leader_.confirmed_round();
  for (int queries = 0;
       !reads_.empty() && reads_.front().round <= confirmed && queries < queries_per_flush;) {
    Read read = std::move(reads_.front());
    reads_.pop_front();
    Session* session = sessions_.find(read.connection);
    if (session == nullptr) continue;
    if (auto* query = std::get_if<wire::Query>(&read.request)) {
      ++queries;
      if (!queries_.answer(*session, *query, now)) {
        reads_.push_back(std::move(read));
        continue;
      }
      --session->waiting_queries;
    } else if (const auto* request = std::get_if<wire::Subscribe>(&read.request)) {
      subscribe(*session, *request);
    } else {
      subscriptions_.unsubscribe(read.connection,
                                 std::get<wire::Unsubscribe>(read.request).subscription);
    }
    session->unanswered_bytes -= read.cost;
  }
}

void ReadIndexQueue::subscribe(const Session& session, const wire::Subscribe& request) {
  const Result<> allowed = session.rights->check_subscribe(request.interest.pattern);
  if (allowed) return subscriptions_.subscribe(*session.connection, session.id, request);
  out_.push_back({*session.connection, wire::refusal_of(request.subscription, allowed.error())});
}

}  // namespace tanist::node
