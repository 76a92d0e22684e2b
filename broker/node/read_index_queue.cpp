#include "broker/node/read_index_queue.hpp"

#include "broker/delivery/rewind.hpp"
#include "broker/topics/validate.hpp"

namespace tanist::node {
namespace {

/// An answer can be large, so few are made at a time, and one client has few waiting.
constexpr int queries_per_flush = 16;
constexpr int reads_per_flush = 256;
constexpr std::size_t max_waiting_queries = 256;

template <class T>
T take_first(std::deque<T>& queue) {
  T first = std::move(queue.front());
  queue.pop_front();
  return first;
}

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
  const auto* blocks = std::get_if<wire::AskBlocks>(&question);
  const std::size_t epochs = image != nullptr    ? image->earlier.epochs.size()
                             : blocks != nullptr ? blocks->image.epochs.size()
                                                 : 0;
  const std::size_t ranges = blocks != nullptr ? blocks->ranges.size() : 0;
  if (epochs > wire::Lineage::max_epochs || ranges > wire::max_asked_ranges)
    return fail(Errc::invalid, "a backup's question is too long");
  std::size_t cost = wire::cost_of({}) + epochs * sizeof(wire::EpochStart);
  for (std::size_t at = 0; at < ranges; ++at)
    cost += sizeof(wire::OffsetRange) + blocks->ranges[at].topic.size();
  return cost;
}

}  // namespace

template <class Request>
ReadIndexQueue::Waiting<Request> ReadIndexQueue::waiting(Session& session, Request request,
                                                         std::size_t cost) {
  session.unanswered_bytes += cost;
  return {std::move(request), cost, *session.connection, handlers_.request_round()};
}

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
  reads_.push_back(waiting<Read>(session, request, cost));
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
  queries_.push_back(waiting(session, query, *cost));
  return {};
}

void ReadIndexQueue::admit(Session& session, const wire::Unsubscribe& request) {
  reads_.push_back(waiting<Read>(session, request, wire::cost_of({})));
}

bool ReadIndexQueue::flush(bool may_take_slice) {
  if (may_take_slice && !unfinished_.empty()) answer(take_first(unfinished_));
  if (reads_.empty() && queries_.empty()) return !unfinished_.empty();
  const Confirmed confirmed = handlers_.confirmed();
  const bool has_reads = open_subscriptions(confirmed);
  return answer_queries(confirmed) || has_reads || !unfinished_.empty();
}

bool ReadIndexQueue::open_subscriptions(Confirmed confirmed) {
  const auto is_confirmed = [](const Waiting<Read>& read) { return read.commit.has_value(); };
  for (auto next = std::ranges::partition_point(reads_, is_confirmed);
       next != reads_.end() && next->round <= confirmed.round; ++next)
    next->commit = confirmed.commit;

  // The subscriber may come from a broker that has applied more, and even a leader can lag (F2).
  const auto is_due = [this] {
    return !reads_.empty() && reads_.front().commit && reads_.front().commit <= state_.applied();
  };
  for (int left = reads_per_flush; left > 0 && is_due(); --left, reads_.pop_front()) {
    Waiting<Read>& read = reads_.front();
    Session* session = sessions_.find(read.connection);
    if (session == nullptr) continue;
    session->unanswered_bytes -= read.cost;
    if (auto* request = std::get_if<wire::Subscribe>(&read.request)) {
      subscribe(*session, std::move(*request), read.cost);
    } else {
      const HandleId handle = std::get<wire::Unsubscribe>(read.request).subscription;
      seeks_.cancel(*session, SeekQueue::Kind::subscription, handle);
      subscriptions_.unsubscribe(read.connection, handle);
    }
  }
  return is_due();
}

bool ReadIndexQueue::answer_queries(Confirmed confirmed) {
  const auto is_due = [&] {
    return !queries_.empty() && queries_.front().round <= confirmed.round;
  };
  for (int left = queries_per_flush; left > 0 && is_due(); --left) answer(take_first(queries_));
  return is_due();
}

void ReadIndexQueue::answer(Waiting<wire::Query> query) {
  Session* session = sessions_.find(query.connection);
  if (session == nullptr) return;
  if (!handlers_.answer(*session, query.request)) return unfinished_.push_back(std::move(query));
  --session->waiting_queries;
  session->unanswered_bytes -= query.cost;
}

void ReadIndexQueue::subscribe(Session& session, wire::Subscribe request, std::size_t cost) {
  const HandleId handle = request.subscription;
  if (const Result<> known = topics::check_start(request.interest.start, state_.level()); !known)
    return out_.push_back({*session.connection, wire::refusal_of(handle, known.error())});
  history::Seek seek = session.rights->check_subscribe(request.interest.pattern)
                           ? delivery::seek_for(state_, request)
                           : history::Seek();
  seeks_.run(
      session, SeekQueue::Kind::subscription, handle, std::move(seek), cost,
      [this, request = std::move(request)](const Session& asker, history::Seek& found) mutable {
        // Its rights may have changed meanwhile.
        const Result<> allowed = asker.rights->check_subscribe(request.interest.pattern);
        if (allowed)
          return subscriptions_.subscribe(*asker.connection, asker.id, std::move(request),
                                          std::move(found));
        out_.push_back(
            {*asker.connection, wire::refusal_of(request.subscription, allowed.error())});
      });
}

}  // namespace tanist::node
