#include "client/src/core/core.hpp"

#include "coordination/base/overloaded.hpp"
#include "coordination/base/text.hpp"

namespace tanist::client {
namespace {

constexpr Duration backoff_tick = 10ms;
constexpr Duration longest_tick = 100ms;

}  // namespace

Core::Core(SessionId session, wire::Identity identity, std::optional<BrokerId> read_from)
    : clock_(3 * longest_tick), discovery_(session, std::move(identity), read_from, now_, out_) {}

HandleId Core::claim(Outbox::Options options) {
  const HandleId id = next_handle();
  heartbeat_.add_lease(options.terms.lease);
  if (options.terms.kind == wire::ClaimKind::replier) repliers_.open(id, options.terms.topic);
  const bool is_too_new = options.terms.relays() && connected_ && discovery_.level() < Level::two;
  outboxes_.open(id, std::move(options));
  if (is_too_new) end_what_the_leader_lacks();
  return opened(id);
}

std::size_t Core::unsettled_bytes(HandleId publisher) const {
  const auto found = outboxes_.all().find(publisher);
  return found == outboxes_.all().end() ? 0 : found->second.unsettled_bytes();
}

HandleId Core::subscribe(Inbox::Options options, const std::string& name, Duration lease) {
  const HandleId id = next_handle();
  if (const char* feature = options.newer_feature();
      feature != nullptr && connected_ && discovery_.level() < Level::two) {
    out_.events.push_back({id, Ended{leader_too_old(discovery_.leader(), feature)}});
    return id;
  }
  if (!options.interest.durable.empty()) heartbeat_.add_lease(lease);
  inboxes_.open(id, std::move(options), name, lease);
  return opened(id);
}

std::optional<Item> Core::take(HandleId subscription) {
  Inbox* inbox = inboxes_.find(subscription);
  return inbox == nullptr ? std::nullopt : inbox->take();
}

const ReadRange* Core::range_of(HandleId subscription) {
  const Inbox* inbox = inboxes_.find(subscription);
  return inbox != nullptr && inbox->range() ? &*inbox->range() : nullptr;
}

HandleId Core::work(const GroupMember::Options& options) {
  const HandleId id = next_handle();
  heartbeat_.add_lease(options.lease);
  workers_.open(id, options);
  if (workers_.size() > WorkerSet::max_workers)
    end(id, fail(Errc::refused, "this client has its limit of {} workers", WorkerSet::max_workers));
  if (connected_) end_what_the_leader_lacks();
  return opened(id);
}

HandleId Core::ask(wire::Question question) {
  if (const auto* change = std::get_if<wire::AskSetStrength>(&question))
    outboxes_.update(change->publisher, &Outbox::set_strength, change->strength);
  const HandleId id = next_handle();
  requests_.add(id, wire::Query{id, std::move(question)});
  return opened(id);
}

HandleId Core::call(std::string topic, const wire::BatchedMessage& request) {
  const HandleId id = next_handle();
  requests_.call(id, std::move(topic), request);
  return opened(id);
}

HandleId Core::opened(HandleId id) {
  if (!failure_) return id;
  end(id, *failure_);
  requests_.end(id, *failure_);
  return id;
}

void Core::close(HandleId handle) {
  if (inboxes_.find(handle) != nullptr) return inboxes_.close(handle);
  if (GroupMember* worker = workers_.find(handle)) return worker->close();
  outboxes_.update(handle, &Outbox::close);
  requests_.cancel(handle);
}

void Core::end(HandleId handle, const Error& error) {
  inboxes_.end(handle, error);
  if (GroupMember* worker = workers_.find(handle)) worker->end(error);
  outboxes_.update(handle, &Outbox::end, error);
}

void Core::fail_all(const Error& error) {
  if (failure_) return;
  failure_ = error;
  while (!outboxes_.all().empty()) end(outboxes_.all().begin()->first, error);
  while (!inboxes_.all().empty()) end(inboxes_.all().begin()->first, error);
  workers_.update_all(&GroupMember::end, error);
  requests_.end_all(error);
  on_closed(error.message);
}

void Core::tick() {
  if (failure_) return;
  discovery_.tick();
  sync_connection();
  window_.tick();
  outboxes_.tick();
  inboxes_.tick(now_);
  workers_.update_all(&GroupMember::tick);
  if (connected_) heartbeat_.tick(now_);
}

Duration Core::tick_interval() const {
  if (discovery_.is_about_to_dial(longest_tick) && !failure_) return backoff_tick;
  return std::min(longest_tick, heartbeat_.interval());
}

void Core::on_leader(const LeaderHint& hint) {
  if (failure_) return;
  if (const Result<> taken = discovery_.on(hint); !taken) fail_all(taken.error());
  sync_connection();
}

void Core::on_elected(Epoch epoch, const std::string& endpoint) {
  if (failure_) return;
  discovery_.on_elected(epoch, endpoint);
  sync_connection();
}

void Core::on_closed(const std::string& reason) {
  discovery_.on_closed(reason);
  sync_connection();
}

void Core::on_key_refused(const std::string& reason) {
  on(wire::Refusal{HandleId{}, reason, wire::RefusalCode::forbidden});
  discovery_.on_key_refused(reason);
}

void Core::sync_connection() {
  if (connected_ == discovery_.is_connected()) return;
  connected_ = discovery_.is_connected();
  if (connected_) {
    end_what_the_leader_lacks();
    inboxes_.on_connected();
    requests_.on_connected(discovery_.leader(), discovery_.level());
  } else {
    heartbeat_.on_connection_lost();
    inboxes_.on_connection_lost();
    workers_.update_all(&GroupMember::on_connection_lost);
    outboxes_.update_all(&Outbox::on_connection_lost);
  }
}

/// An older leader would skip the fields that it does not know, and serve something else in
/// silence.
void Core::end_what_the_leader_lacks() {
  if (discovery_.level() >= Level::two) return;
  workers_.update_all(&GroupMember::end, leader_too_old(discovery_.leader(), "work queues"));
  for (auto next = outboxes_.all().begin(); next != outboxes_.all().end();) {
    const HandleId id = next->first;
    if ((next++)->second.terms().relays())
      end(id, leader_too_old(discovery_.leader(), "relayed topics"));
  }
  for (auto next = inboxes_.all().begin(); next != inboxes_.all().end();) {
    const HandleId id = next->first;
    if (const char* feature = (next++)->second.newer_feature())
      end(id, leader_too_old(discovery_.leader(), feature));
  }
}

void Core::disconnect_if_corrupt(const Result<>& handled) {
  if (!handled) discovery_.on_closed(handled.error().message);
}

void Core::on_reply(const wire::Reply& reply) {
  const auto to_outbox = [this](const auto& frame) {
    outboxes_.update(frame.publisher, [&](Outbox& outbox) { outbox.on(frame); });
  };
  const auto to_inbox = [this](const auto& frame) {
    inboxes_.update(frame.subscription,
                    [&](Inbox& inbox) { disconnect_if_corrupt(inbox.on(frame)); });
  };
  const auto to_worker = [this](const auto& frame) {
    if (GroupMember* worker = workers_.find_by_claim(frame.worker))
      disconnect_if_corrupt(worker->on(frame));
  };
  const auto deliver = [&](const auto& frame, const Bytes& body) {
    heartbeat_.on_delivery(body);
    const Inbox* inbox = inboxes_.find(frame.subscription);
    if (inbox != nullptr && !inbox->is_resubscribing()) to_inbox(frame);
  };
  std::visit(
      Overloaded{
          [&](const wire::Redirect& redirect) { discovery_.on(redirect); },
          [&](const wire::Placement& placement) { discovery_.on(placement); },
          [&](const wire::PublishWindow& window) { window_.window_bytes = window.bytes; },
          [&](const wire::PublishAck& ack) { to_outbox(ack); },
          [&](const wire::ClaimEnded& ended) {
            to_outbox(ended);
            if (GroupMember* worker = workers_.find_by_claim(ended.publisher)) worker->on(ended);
          },
          [&](const wire::Jobs& jobs) { to_worker(jobs); },
          [&](const wire::Reported& reported) { to_worker(reported); },
          [&](const wire::Subscribed& subscribed) { to_inbox(subscribed); },
          [&](const wire::Openings& openings) { to_inbox(openings); },
          [&](const wire::EpochBegan& began) { inboxes_.on(began); },
          [&](const wire::Rewind& rewind) { to_inbox(rewind); },
          [&](const wire::Removed&) { discovery_.on_closed("it takes this client for a broker"); },
          [&](const wire::Acknowledged& acknowledged) { to_inbox(acknowledged); },
          [&](const wire::Deliver& batch) { deliver(batch, batch.batch); },
          [&](const wire::DeliverPart& part) { deliver(part, part.bytes); },
          [&](const wire::Skip& skip) { deliver(skip, {}); },
          [&](const wire::TopicDeleted& deleted) { deliver(deleted, {}); },
          [&](const wire::OwnerChanged& changed) { deliver(changed, {}); },
          [&](const wire::Answer& answer) { requests_.on(answer); },
          [&](const wire::Returned& returned) { disconnect_if_corrupt(requests_.on(returned)); },
          [&](const wire::Called& called) { disconnect_if_corrupt(repliers_.on(called)); },
          [this](const auto& other) { this->on(other); },
      },
      reply);
  sync_connection();
}

void Core::on(const wire::Welcome& welcome) {
  discovery_.on(welcome);
  if (discovery_.is_connected()) window_.on(welcome);
}

void Core::on(const wire::ClaimStatus& status) {
  if (GroupMember* worker = workers_.find_by_claim(status.publisher)) return worker->on(status);
  outboxes_.update(status.publisher, [&](Outbox& outbox) {
    outbox.on(status);
    if (outbox.is_claimed()) inboxes_.on_claim_granted(status.publisher, outbox.owns());
  });
}

void Core::on(const wire::Refusal& refusal) {
  const Error error{wire::code_of(refusal.code), printable(refusal.reason)};
  std::vector<HandleId> refused{refusal.handle};
  // When the whole session is refused, the handles that were established stay, and the client tries
  // again. Only those that are still opening fail.
  if (refusal.handle == HandleId{}) {
    for (const auto& [id, outbox] : outboxes_.all()) {
      if (!outbox.was_granted()) refused.push_back(id);
    }
    for (const auto& [id, inbox] : inboxes_.all()) {
      if (!inbox.has_started()) refused.push_back(id);
    }
  }
  workers_.update_all([&](GroupMember& worker) {
    if (refusal.handle == HandleId{} ? !worker.has_started() : refusal.handle == worker.claim())
      worker.end(error);
  });
  inboxes_.on_refused(refusal.handle);
  for (const HandleId id : refused) end(id, error);
  requests_.on_refused(refusal.handle, error);
}

/// What this client is doing, for `tanist survey`. A durable subscription is listed by its claim
/// while it stands by, and by its inbox while it is the owner.
void Core::on(const wire::SurveyRequest& request) {
  std::vector<wire::Activity> activities;
  for (const auto& [id, outbox] : outboxes_.all()) {
    const wire::ClaimTerms& terms = outbox.terms();
    if (terms.kind == wire::ClaimKind::replier) {
      const ReplyCache& cache = repliers_.cache_of(id);
      activities.push_back({terms.topic, wire::Duty::replier, terms.publisher, cache.answered(),
                            cache.in_progress(), !outbox.owns()});
    } else if (terms.kind != wire::ClaimKind::durable) {
      activities.push_back(outbox.activity());
    } else if (const wire::DurableId& durable = outbox.durable(); !outbox.owns()) {
      activities.push_back({durable.pattern, wire::Duty::subscriber, durable.name, 0, 0, true});
    }
  }
  for (const auto& [id, inbox] : inboxes_.all()) {
    if (!outboxes_.contains(id) || outboxes_.all().at(id).owns()) inbox.describe(activities);
  }
  const std::size_t all = activities.size();
  activities.resize(std::min(all, wire::max_activities));
  out_.send.emplace_back(wire::SurveyResponse{request.survey, activities, all - activities.size()});
}

bool Core::needs_flush() const {
  return (connected_ && (outboxes_.can_send() || workers_.can_send())) || !out_.send.empty() ||
         !out_.events.empty();
}

Effects Core::flush() {
  outboxes_.send(connected_);
  workers_.flush(connected_);
  if (!out_.send.empty()) heartbeat_.on_sent(now_);
  return std::exchange(out_, {});
}

}  // namespace tanist::client
