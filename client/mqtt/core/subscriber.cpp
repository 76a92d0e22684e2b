#include "client/mqtt/core/subscriber.hpp"

#include "client/mqtt/state/filters.hpp"

namespace tanist::mqtt {

Subscriber::Subscriber(Peer& peer, Outbound& outbound, std::string filter,
                       const SubscriptionState& state, Index connected_at,
                       std::function<void(Subscriber&)> on_event)
    : peer_(peer),
      outbound_(outbound),
      filter_(std::move(filter)),
      state_(state),
      connected_at_(connected_at),
      on_event_(std::move(on_event)) {}

Subscriber::~Subscriber() {
  if (is_shared(filter_)) peer_.context.groups.leave(filter_, *this);
}

void Subscriber::open() {
  if (is_shared(filter_)) return peer_.context.groups.join(filter_, state_.since, *this);
  Cursor& cursor = state_.cursor;
  if (state_.options.qos == Qos::at_most_once && cursor.entry < connected_at_)
    cursor = {cursor.retained_after, connected_at_};
  feed_ = peer_.context.cluster.subscribe(
      filter_, cursor.entry,
      {[this](const Answer& answer) { on_status(answer); }, [this] { on_event_(*this); }});
}

void Subscriber::renew(const SubscriptionState& state) {
  state_.options = state.options;
  if (std::exchange(state_.renewed_at, state.renewed_at) != state.renewed_at)
    state_.cursor.retained_after = "";
  on_event_(*this);
}

void Subscriber::on_status(const Answer& answer) {
  status_ = answer;
  on_event_(*this);
}

bool Subscriber::read() {
  if (!feed_ || !status_ || status_->is_failure()) return false;
  if (state_.cursor.retained_after && read_retained()) return true;
  std::optional<Arrival> arrival = feed_->next();
  if (!arrival) return false;

  Cursor& cursor = state_.cursor;
  if (arrival->entry == cursor.entry && arrival->offset < cursor.next) return true;
  if (arrival->entry >= cursor.entry) {
    cursor = {std::nullopt, arrival->entry, arrival->offset + 1};
    is_cursor_saved_ = false;
  }
  if (!is_wanted(*arrival) || was_retained_before(*arrival)) return true;
  Delivery delivery = delivery_of(std::move(arrival->message));
  delivery.message.retain = delivery.message.retain && state_.options.retain_as_published;

  // An earlier connection may have sent it, since a message at QoS 0 leaves no record.
  const bool is_old = arrival->entry != Index{0} && arrival->entry < connected_at_;
  if (!is_old || delivery.message.qos != Qos::at_most_once) add(std::move(delivery));
  return true;
}

/// One that was retained after the subscription began comes live instead (M5).
bool Subscriber::read_retained() {
  const SessionTable& table = peer_.context.table;
  std::optional<std::string>& after = state_.cursor.retained_after;
  const RetainedMessage* retained = table.retained().next(filter_, *after, state_.renewed_at);
  is_cursor_saved_ = false;
  if (retained == nullptr) {
    after.reset();
    save_cursor();
    return false;
  }
  after = retained->message.topic;
  if (state_.options.no_local && retained->message.publisher == peer_.key.client_id) return true;
  Delivery delivery = delivery_of(retained->message);
  if (const auto expires_at = retained->expires_at()) {
    const Duration left = *expires_at - std::max(table.last_commit_time(), retained->committed_at);
    delivery.message.properties.expiry_seconds =
        static_cast<std::uint32_t>(std::chrono::ceil<std::chrono::seconds>(left).count());
  }
  add(std::move(delivery));
  return true;
}

/// Then it counts as published before the subscription began, and has come as retained (M5).
bool Subscriber::was_retained_before(const Arrival& arrival) const {
  if (!arrival.retained_at || *arrival.retained_at > state_.since) return false;
  const auto& all = peer_.context.table.retained().all();
  const auto found = all.find(arrival.message.topic);
  return found != all.end() && found->second.entry >= *arrival.retained_at;
}

bool Subscriber::is_wanted(const Arrival& arrival) {
  const ApplicationMessage& message = arrival.message;
  if (is_hidden_from(pattern_of(filter_), message.topic)) return false;
  if (state_.options.no_local && message.publisher == peer_.key.client_id) return false;
  if (arrival.has_expired) ++peer_.context.stats.expired;
  return !arrival.has_expired;
}

Delivery Subscriber::delivery_of(ApplicationMessage message) const {
  message.qos = std::min(message.qos, state_.options.qos);
  return {std::move(message), state_.options.id};
}

void Subscriber::add(Delivery delivery) {
  if (delivery.message.qos != Qos::at_most_once && peer_.context.fits_in_record(delivery.message))
    is_cursor_saved_ = true;
  outbound_.add(std::move(delivery), filter_, state_.cursor);
}

void Subscriber::take(std::unique_ptr<Cluster::Job> job) {
  Arrival arrival = job->arrival();
  if (!is_wanted(arrival)) return job->finish({});
  arrival.message.retain = arrival.message.retain && state_.options.retain_as_published;
  outbound_.add_job(delivery_of(std::move(arrival.message)), std::move(job));
}

/// Every QoS 1 or 2 message before the cursor has its record before this one (M4).
void Subscriber::save_cursor() {
  if (std::exchange(is_cursor_saved_, true) || !peer_.is_persistent) return;
  peer_.context.journal.append(Advanced{peer_.key, filter_, state_.cursor});
}

}  // namespace tanist::mqtt
