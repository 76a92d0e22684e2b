#include "client/src/core/core.hpp"

#include "coordination/base/overloaded.hpp"
#include "coordination/base/text.hpp"

namespace tanist::client {
namespace {

constexpr Duration resting_tick = 10ms;
constexpr Duration longest_tick = 100ms;
constexpr Duration longest_ping_interval = 200ms;
constexpr int pings_per_lease = 5;
constexpr std::size_t max_call_bytes = wire::message_ceiling_bytes;

}  // namespace

Core::Core(SessionId session, wire::Identity identity)
    : clock_(3 * longest_tick),
      finder_(session, std::move(identity), now_, out_),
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
    answers_.erase(publisher);
  }
}

template <class Action>
void Core::with_inbox(HandleId subscription, Action action) {
  const auto found = inboxes_.find(subscription);
  if (found == inboxes_.end()) return;
  action(found->second);
  if (!found->second.is_done()) return;
  inboxes_.erase(found);
  if (outboxes_.contains(subscription)) return close(subscription);
  out_.events.push_back({subscription, Ended{}});
}

void Core::open_outbox(HandleId id, Outbox::Options options) {
  ping_interval_ = std::min(ping_interval_, options.terms.lease / pings_per_lease);
  if (options.terms.kind == wire::ClaimKind::replier) answers_[id];
  outboxes_.emplace(id, Outbox(id, std::move(options), uplink_));
  ready_.insert(id);
}

HandleId Core::claim(Outbox::Options options) {
  const HandleId id = next_handle();
  open_outbox(id, std::move(options));
  if (failure_) end(id, failure_);
  return id;
}

void Core::publish(HandleId publisher, const wire::BatchedMessage& message) {
  with_outbox(publisher, [&](Outbox& outbox) { outbox.add(message); });
}

std::size_t Core::unsettled_bytes(HandleId publisher) const {
  const auto found = outboxes_.find(publisher);
  return found == outboxes_.end() ? 0 : found->second.unsettled_bytes();
}

void Core::give_up(HandleId publisher, const std::string& cause) {
  with_outbox(publisher, [&](Outbox& outbox) { outbox.give_up(cause); });
}

HandleId Core::subscribe(Inbox::Options options, const std::string& name, Duration lease) {
  const HandleId id = next_handle();
  Inbox& inbox = inboxes_.emplace(id, Inbox(id, std::move(options), out_)).first->second;
  const wire::Interest& interest = inbox.interest();
  if (!interest.durable.empty()) {
    const wire::Seat seat{interest.durable, interest.pattern};
    open_outbox(id, {.terms = {seat.name(), name, 0, wire::ClaimKind::durable, lease},
                     .start = interest.start});
  } else if (connected_) {
    inbox.announce();
  }
  if (failure_) end(id, failure_);
  return id;
}

std::optional<Item> Core::take(HandleId subscription) {
  const auto found = inboxes_.find(subscription);
  return found == inboxes_.end() ? std::nullopt : found->second.take();
}

void Core::note_progress(HandleId subscription, const wire::Place& place) {
  with_inbox(subscription, [&](Inbox& inbox) { inbox.note_progress(place); });
}

void Core::acknowledge(HandleId subscription, const wire::Place& place) {
  with_inbox(subscription, [&](Inbox& inbox) { inbox.acknowledge(place); });
}

void Core::acknowledge_gap(HandleId subscription, const std::string& topic, Offset to) {
  with_inbox(subscription, [&](Inbox& inbox) { inbox.acknowledge_gap(topic, to); });
}

HandleId Core::ask(wire::Question question) {
  if (const auto* change = std::get_if<wire::AskSetStrength>(&question)) {
    with_outbox(change->publisher, [&](Outbox& outbox) { outbox.set_strength(change->strength); });
  }
  const HandleId id = next_handle();
  return send_until_answered(id, wire::Query{id, std::move(question)});
}

HandleId Core::call(std::string topic, const wire::BatchedMessage& request) {
  const HandleId id = next_handle();
  std::size_t waiting_bytes = request.size();
  for (const auto& [other, sent] : unanswered_) {
    if (const auto* call = std::get_if<wire::Call>(&sent)) waiting_bytes += call->batch.size();
  }
  const bool is_too_large = request.size() > uplink_.max_message_bytes;
  if (!is_too_large && waiting_bytes <= max_call_bytes)
    return send_until_answered(id, wire::Call{id, std::move(topic), wire::batch_of_one(request)});
  out_.events.push_back(
      {id, Ended{is_too_large ? Error{Errc::refused, uplink_.too_large("request")}
                              : fail(Errc::busy, "this client has {} of requests waiting",
                                     format_size(max_call_bytes))}});
  return id;
}

HandleId Core::send_until_answered(HandleId id, wire::Request request) {
  if (connected_) {
    out_.send.push_back(request);
    times_sent_[id] = 1;
  }
  unanswered_.emplace(id, std::move(request));
  if (failure_) end(id, failure_);
  return id;
}

void Core::reply(HandleId replier, wire::CallId call, bool failed,
                 const wire::BatchedMessage& reply) {
  if (!outboxes_.contains(replier)) return;
  wire::Return said{call, outboxes_.at(replier).terms().topic, failed, {}};
  if (reply.size() <= uplink_.max_message_bytes) {
    said.batch = wire::batch_of_one(reply);
  } else {
    said.failed = true;
    said.batch = wire::batch_of_one({uplink_.too_large("reply"), reply.sent_at});
  }
  answers_.at(replier).finish(said);
  if (connected_) out_.send.emplace_back(std::move(said));
}

void Core::close(HandleId handle) {
  if (inboxes_.contains(handle)) {
    if (connected_) out_.send.emplace_back(wire::Unsubscribe{handle});
    return with_inbox(handle, [](Inbox& inbox) { inbox.close(); });
  }
  if (outboxes_.contains(handle)) return with_outbox(handle, [](Outbox& o) { o.close(); });
  const auto request = unanswered_.find(handle);
  if (connected_ && request != unanswered_.end() &&
      std::holds_alternative<wire::Call>(request->second)) {
    out_.send.emplace_back(wire::Cancel{handle});
  }
  end(handle, std::nullopt);
}

void Core::end(HandleId handle, const std::optional<Error>& error) {
  times_sent_.erase(handle);
  const bool was_open = inboxes_.erase(handle) + unanswered_.erase(handle) > 0;
  if (outboxes_.contains(handle)) {
    with_outbox(handle, [&](Outbox& outbox) { outbox.end(error); });
  } else if (was_open) {
    out_.events.push_back({handle, Ended{error}});
  }
}

void Core::fail_all(const Error& error) {
  if (failure_) return;
  failure_ = error;
  while (!outboxes_.empty()) end(outboxes_.begin()->first, error);
  while (!inboxes_.empty()) end(inboxes_.begin()->first, error);
  while (!unanswered_.empty()) end(unanswered_.begin()->first, error);
  finder_.on_closed(error.message);
  follow_finder();
}

void Core::tick() {
  if (failure_) return;
  finder_.tick();
  uplink_.tick();
  for (auto& [id, outbox] : outboxes_) {
    outbox.tick();
    if (outbox.has_something_to_send()) ready_.insert(id);
  }
  if (connected_ && now_ - last_sent_ >= ping_interval_) ping();
}

void Core::ping() { out_.send.emplace_back(wire::Ping{std::exchange(received_bytes_, 0)}); }

Duration Core::tick_interval() const {
  return finder_.is_resting() && !failure_ ? resting_tick : std::min(longest_tick, ping_interval_);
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

void Core::on_turned_away(const std::string& reason) {
  on(wire::Refusal{HandleId{}, reason, wire::Ground::forbidden});
  finder_.on_turned_away(reason);
}

void Core::follow_finder() {
  if (connected_ == finder_.is_connected()) return;
  connected_ = finder_.is_connected();
  if (connected_) {
    for (auto& [id, inbox] : inboxes_) {
      if (!outboxes_.contains(id)) inbox.announce();  // A durable one waits for its claim.
    }
    for (const auto& [id, request] : unanswered_) {
      out_.send.push_back(request);
      ++times_sent_[id];
    }
    return;
  }
  received_bytes_ = 0;
  for (auto& [id, inbox] : inboxes_) inbox.on_connection_lost();
  for (auto& [id, outbox] : outboxes_) {
    outbox.on_connection_lost();
    ready_.insert(id);
  }
}

void Core::pass_to_inbox(const auto& frame) {
  with_inbox(frame.subscription, [&](Inbox& inbox) {
    if (const Result<> taken = inbox.on(frame); !taken) finder_.on_closed(taken.error().message);
  });
}

void Core::deliver(const auto& delivery, const Bytes& body) {
  received_bytes_ += wire::cost_of(body);
  if (received_bytes_ >= wire::receipt_interval_bytes) ping();
  pass_to_inbox(delivery);
}

void Core::on_reply(const wire::Reply& reply) {
  const auto to_outbox = [this](const auto& frame) {
    with_outbox(frame.publisher, [&](Outbox& outbox) { outbox.on(frame); });
  };
  std::visit(Overloaded{
                 [&](const wire::Redirect& redirect) { finder_.on(redirect); },
                 [&](const wire::PublishWindow& window) { uplink_.window_bytes = window.bytes; },
                 [&](const wire::Verdict& verdict) { to_outbox(verdict); },
                 [&](const wire::ClaimEnded& ended) { to_outbox(ended); },
                 [&](const wire::Subscribed& subscribed) { pass_to_inbox(subscribed); },
                 [&](const wire::Acknowledged& acknowledged) { pass_to_inbox(acknowledged); },
                 [&](const wire::Deliver& batch) { deliver(batch, batch.batch); },
                 [&](const wire::DeliverPart& part) { deliver(part, part.bytes); },
                 [&](const wire::Skip& skip) { deliver(skip, {}); },
                 [&](const wire::TopicDeleted& deleted) { deliver(deleted, {}); },
                 [&](const wire::OwnerChanged& changed) { deliver(changed, {}); },
                 [&](const wire::Answer& answer) {
                   if (unanswered_.contains(answer.query))
                     out_.events.push_back({answer.query, answer.report});
                   end(answer.query, std::nullopt);
                 },
                 [this](const auto& other) { this->on(other); },
             },
             reply);
  follow_finder();
}

void Core::on(const wire::Welcome& welcome) {
  finder_.on(welcome);
  if (finder_.is_connected()) uplink_.on(welcome);
}

void Core::on(const wire::Standing& standing) {
  with_outbox(standing.publisher, [&](Outbox& outbox) {
    outbox.on(standing);
    if (outbox.is_claimed() && inboxes_.contains(standing.publisher))
      inboxes_.at(standing.publisher).announce();
  });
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
    for (const auto& [id, request] : unanswered_) refused.push_back(id);
  } else if (inboxes_.contains(refusal.handle) && outboxes_.contains(refusal.handle)) {
    // Either half of a durable subscription may have been granted.
    out_.send.insert(out_.send.end(),
                     {wire::Release{refusal.handle}, wire::Unsubscribe{refusal.handle}});
  }
  for (const HandleId id : refused) {
    // A refusal of the call itself speaks for this connection, and one of the session for none.
    const bool may_be_handled = times_sent_.contains(id) &&
                                times_sent_.at(id) > (id == refusal.handle ? 1 : 0) &&
                                std::holds_alternative<wire::Call>(unanswered_.at(id));
    end(id, Error{may_be_handled ? Errc::unreachable : wire::code_of(refusal.ground),
                  printable(refusal.reason)});
  }
}

void Core::on(const wire::Called& called) {
  const auto answers = answers_.find(called.replier);
  if (answers == answers_.end()) return;
  if (const auto whole = wire::check_batch(called.batch.view()); !whole)
    return finder_.on_closed(whole.error().message);
  if (answers->second.begin(called.call)) return out_.events.push_back({called.replier, called});
  if (const wire::Return* reply = answers->second.reply_to(called.call))
    out_.send.emplace_back(*reply);
}

void Core::on(wire::Returned returned) {
  if (!times_sent_.contains(returned.call)) return;
  if (returned.outcome <= wire::Outcome::failed) {
    if (const auto whole = wire::check_batch(returned.batch.view()); !whole)
      return finder_.on_closed(whole.error().message);
  }
  // An earlier leader may have found one.
  if (returned.outcome == wire::Outcome::no_replier && times_sent_.at(returned.call) > 1)
    returned.outcome = wire::Outcome::abandoned;
  out_.events.push_back({returned.call, returned});
  end(returned.call, std::nullopt);
}

void Core::on(const wire::RollCall& roll_call) {
  std::vector<wire::Activity> activities;
  for (const auto& [id, outbox] : outboxes_) {
    wire::Activity activity = outbox.activity();
    if (const auto answers = answers_.find(id); answers != answers_.end()) {
      activity = {activity.topic,
                  wire::Duty::replier,
                  activity.name,
                  answers->second.answered(),
                  answers->second.in_hand(),
                  !outbox.owns()};
    } else if (const auto seat = wire::Seat::named(activity.topic)) {
      if (outbox.owns()) continue;
      activity = {seat->pattern, wire::Duty::subscriber, seat->durable, 0, 0, true};
    }
    activities.push_back(std::move(activity));
  }
  for (const auto& [id, inbox] : inboxes_) {
    if (!outboxes_.contains(id) || outboxes_.at(id).owns()) inbox.describe(activities);
  }
  const std::size_t all = activities.size();
  activities.resize(std::min(all, wire::max_activities));
  out_.send.emplace_back(wire::Present{roll_call.survey, activities, all - activities.size()});
}

bool Core::can_send_from_outboxes() const {
  return connected_ && !ready_.empty() && uplink_.has_room();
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
  if (ready_.empty()) uplink_.is_catching_up = false;
  if (!out_.send.empty()) last_sent_ = now_;
  return std::exchange(out_, {});
}

}  // namespace tanist::client
