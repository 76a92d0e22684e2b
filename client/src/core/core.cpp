#include "client/src/core/core.hpp"

#include "coordination/base/overloaded.hpp"
#include "coordination/base/text.hpp"

namespace tanist::client {
namespace {

constexpr Duration seeking_tick = 10ms;
constexpr Duration longest_tick = 100ms;
constexpr Duration longest_ping_interval = 200ms;
constexpr int pings_per_lease = 5;

}  // namespace

Core::Core(SessionId session)
    : clock_(3 * longest_tick),
      finder_(session, now_, out_),
      uplink_{now_, out_},
      ping_interval_(longest_ping_interval) {}

template <class Action>
void Core::with_outbox(HandleId publisher, Action action) {
  const auto found = outboxes_.find(publisher);
  if (found == outboxes_.end()) return;
  action(found->second);
  if (found->second.has_something_to_send()) {
    ready_.insert(publisher);
  } else if (found->second.has_ended()) {
    outboxes_.erase(found);
  }
}

HandleId Core::open_publisher(wire::ClaimTerms terms, Duration timeout) {
  const HandleId id = next_handle();
  ping_interval_ = std::min(ping_interval_, terms.lease / pings_per_lease);
  outboxes_.emplace(id, Outbox(id, std::move(terms), timeout, uplink_));
  ready_.insert(id);
  if (failure_) end(id, failure_);
  return id;
}

void Core::publish(HandleId publisher, std::string_view payload, WallTime sent_at) {
  with_outbox(publisher, [&](Outbox& outbox) { outbox.add(payload, sent_at); });
}

std::size_t Core::unsettled_bytes(HandleId publisher) const {
  const auto found = outboxes_.find(publisher);
  return found == outboxes_.end() ? 0 : found->second.unsettled_bytes();
}

HandleId Core::subscribe(std::string topic, wire::Start start, std::size_t buffer_bytes) {
  const HandleId id = next_handle();
  Inbox& inbox =
      inboxes_.emplace(id, Inbox(id, std::move(topic), start, buffer_bytes, out_)).first->second;
  if (connected_) inbox.on_connected();
  if (failure_) end(id, failure_);
  return id;
}

void Core::on_consumed(HandleId subscription, std::size_t bytes) {
  const auto found = inboxes_.find(subscription);
  if (found != inboxes_.end()) found->second.on_consumed(bytes);
}

HandleId Core::ask(wire::Question question) {
  const HandleId id = next_handle();
  if (connected_) out_.send.emplace_back(wire::Query{id, question});
  questions_.emplace(id, std::move(question));
  if (failure_) end(id, failure_);
  return id;
}

void Core::close(HandleId handle) {
  if (outboxes_.contains(handle)) return with_outbox(handle, [](Outbox& o) { o.close(); });
  if (connected_ && inboxes_.contains(handle)) out_.send.emplace_back(wire::Unsubscribe{handle});
  end(handle, std::nullopt);
}

void Core::end(HandleId handle, const std::optional<Error>& error) {
  with_outbox(handle, [&](Outbox& outbox) { outbox.end(error); });
  if (inboxes_.erase(handle) + questions_.erase(handle) > 0) {
    out_.events.push_back({handle, Ended{error}});
  }
}

void Core::fail_all(const Error& error) {
  if (failure_) return;
  failure_ = error;
  while (!outboxes_.empty()) end(outboxes_.begin()->first, error);
  while (!inboxes_.empty()) end(inboxes_.begin()->first, error);
  while (!questions_.empty()) end(questions_.begin()->first, error);
  finder_.on_closed(error.message);
  follow_finder();
}

void Core::tick() {
  if (failure_) return;
  finder_.tick();
  for (auto& [id, outbox] : outboxes_) {
    outbox.tick();
    if (outbox.has_something_to_send()) ready_.insert(id);
  }
  if (connected_ && now_ - last_sent_ >= ping_interval_) ping();
}

void Core::ping() { out_.send.emplace_back(wire::Ping{std::exchange(received_bytes_, 0)}); }

Duration Core::tick_interval() const {
  return connected_ || failure_ ? std::min(longest_tick, ping_interval_) : seeking_tick;
}

void Core::on_leader(const LeaderHint& hint) {
  if (failure_) return;
  if (const Result<> taken = finder_.on(hint); !taken) fail_all(taken.error());
  follow_finder();
}

void Core::on_closed(const std::string& reason) {
  finder_.on_closed(reason);
  follow_finder();
}

void Core::follow_finder() {
  if (connected_ == finder_.is_connected()) return;
  connected_ = finder_.is_connected();
  if (connected_) {
    for (auto& [id, inbox] : inboxes_) inbox.on_connected();
    for (const auto& [id, question] : questions_) out_.send.emplace_back(wire::Query{id, question});
    return;
  }
  received_bytes_ = 0;
  for (auto& [id, inbox] : inboxes_) inbox.on_connection_lost();
  for (auto& [id, outbox] : outboxes_) {
    outbox.on_connection_lost();
    ready_.insert(id);
  }
}

void Core::deliver(const auto& delivery, const Bytes& body) {
  received_bytes_ += wire::cost_of(body);
  if (received_bytes_ >= wire::receipt_interval_bytes) ping();
  const auto found = inboxes_.find(delivery.subscription);
  if (found == inboxes_.end()) return;
  if (const Result<> taken = found->second.on(delivery); !taken)
    finder_.on_closed(taken.error().message);
}

void Core::on_reply(const wire::Reply& reply) {
  std::visit(Overloaded{
                 [&](const wire::Welcome& welcome) {
                   finder_.on(welcome);
                   if (!finder_.is_connected()) return;
                   uplink_.max_message_bytes =
                       std::min(welcome.max_message_bytes, wire::message_ceiling_bytes);
                   uplink_.window_bytes = wire::max_window_bytes;
                 },
                 [&](const wire::Redirect& redirect) { finder_.on(redirect); },
                 [&](const wire::PublishWindow& window) { uplink_.window_bytes = window.bytes; },
                 [&](const wire::Standing& standing) {
                   with_outbox(standing.publisher, [&](Outbox& outbox) { outbox.on(standing); });
                 },
                 [&](const wire::Verdict& verdict) {
                   with_outbox(verdict.publisher, [&](Outbox& outbox) { outbox.on(verdict); });
                 },
                 [&](const wire::ClaimEnded& ended) {
                   with_outbox(ended.publisher, [&](Outbox& outbox) { outbox.on(ended); });
                 },
                 [&](const wire::Subscribed& subscribed) {
                   const auto found = inboxes_.find(subscribed.subscription);
                   if (found != inboxes_.end()) found->second.on(subscribed);
                 },
                 [&](const wire::Deliver& batch) { deliver(batch, batch.batch); },
                 [&](const wire::DeliverPart& part) { deliver(part, part.bytes); },
                 [&](const wire::Skip& skip) { deliver(skip, {}); },
                 [&](const wire::TopicDeleted& deleted) { deliver(deleted, {}); },
                 [&](const wire::Refusal& refusal) { on(refusal); },
                 [&](const wire::Answer& answer) {
                   if (questions_.contains(answer.query))
                     out_.events.push_back({answer.query, answer.report});
                   end(answer.query, std::nullopt);
                 },
             },
             reply);
  follow_finder();
}

void Core::on(const wire::Refusal& refusal) {
  std::vector<HandleId> refused{refusal.handle};
  // A session that is refused keeps what it had, and tries again. Only new calls fail.
  if (refusal.handle == HandleId{}) {
    for (const auto& [id, outbox] : outboxes_) {
      if (!outbox.was_granted()) refused.push_back(id);
    }
    for (const auto& [id, inbox] : inboxes_) {
      if (!inbox.has_started()) refused.push_back(id);
    }
    for (const auto& [id, question] : questions_) refused.push_back(id);
  }
  for (const HandleId id : refused) end(id, Error{Errc::refused, printable(refusal.reason)});
}

bool Core::can_send_from_outboxes() const {
  return connected_ && !ready_.empty() && uplink_.in_flight_bytes < uplink_.window_bytes;
}

bool Core::needs_flush() const {
  return can_send_from_outboxes() || !out_.send.empty() || !out_.events.empty();
}

Effects Core::flush() {
  while (can_send_from_outboxes()) {
    const auto next = ready_.upper_bound(last_served_);
    last_served_ = ready_.extract(next == ready_.end() ? ready_.begin() : next).value();
    with_outbox(last_served_, [](Outbox& outbox) {
      if (outbox.has_something_to_send()) outbox.send_next();
    });
  }
  if (!out_.send.empty()) last_sent_ = now_;
  return std::exchange(out_, {});
}

}  // namespace tanist::client
