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
  if (is_shared(filter_)) peer_.context.groups.leave({filter_, state_.since}, *this);
  for (Subscriber* other : overlapping_) std::erase(other->overlapping_, this);
}

void Subscriber::meet(Subscriber& other) {
  if (&other == this || !overlap(filter_, other.filter_)) return;
  overlapping_.push_back(&other);
  other.overlapping_.push_back(this);
}

void Subscriber::open() {
  if (is_shared(filter_)) return peer_.context.groups.join({filter_, state_.since}, *this);
  feed_ = peer_.context.cluster.subscribe(
      filter_, state_.cursor.entry,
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

  if (has_passed(*arrival)) return true;
  if (!arrival->is_relayed()) {
    state_.cursor = {std::nullopt, arrival->entry, arrival->offset + 1};
    is_cursor_saved_ = false;
  }
  // An earlier connection may have sent it, since a message at QoS 0 leaves no record.
  const bool is_old = !arrival->is_relayed() && arrival->entry < connected_at_;
  std::optional<Delivery> delivery = delivery_of(std::move(*arrival));
  if (delivery && (!is_old || delivery->message.qos != Qos::at_most_once))
    add(std::move(*delivery));
  return true;
}

bool Subscriber::has_passed(const Arrival& arrival) const {
  const Cursor& cursor = state_.cursor;
  return !arrival.is_relayed() &&
         std::pair(arrival.entry, arrival.offset) < std::pair(cursor.entry, cursor.next);
}

/// Of the subscriptions that match a message, the first to come to it delivers it for all (M4). A
/// relayed one has no place in their cursors, so there it is the one with the lowest filter.
std::optional<Delivery> Subscriber::delivery_of(Arrival arrival) const {
  const std::string& topic = arrival.message.topic;
  if (is_hidden_from(pattern_of(filter_), topic)) return std::nullopt;
  std::optional<SubscriptionOptions> joint;
  std::vector<std::uint32_t> ids;
  const auto join = [&](const Subscriber& one) {
    if (!one.wants(arrival)) return;
    const SubscriptionOptions& options = one.state_.options;
    joint = joint.value_or(options);
    joint->qos = std::max(joint->qos, options.qos);
    joint->retain_as_published = joint->retain_as_published || options.retain_as_published;
    if (options.id != 0) ids.push_back(options.id);
  };
  join(*this);
  for (const Subscriber* other : overlapping_) {
    if (!matches(other->filter_, topic) || is_hidden_from(other->filter_, topic) ||
        (!arrival.is_relayed() && arrival.entry < other->state_.since))
      continue;
    if (arrival.is_relayed() ? other->filter_ < filter_ : other->has_passed(arrival))
      return std::nullopt;
    join(*other);
  }
  if (joint && arrival.has_expired) ++peer_.context.stats.expired;
  if (!joint || arrival.has_expired) return std::nullopt;
  arrival.message.qos = std::min(arrival.message.qos, joint->qos);
  arrival.message.retain = arrival.message.retain && joint->retain_as_published;
  return Delivery{std::move(arrival.message), std::move(ids)};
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
  Delivery delivery{retained->message};
  delivery.message.qos = std::min(delivery.message.qos, state_.options.qos);
  if (state_.options.id != 0) delivery.subscription_ids = {state_.options.id};
  if (const auto expires_at = retained->expires_at()) {
    const Duration left = *expires_at - table.last_commit_time();
    delivery.message.properties.expiry_seconds =
        static_cast<std::uint32_t>(std::chrono::ceil<std::chrono::seconds>(left).count());
  }
  add(std::move(delivery));
  return true;
}

bool Subscriber::wants(const Arrival& arrival) const {
  if (state_.options.no_local && arrival.message.publisher == peer_.key.client_id) return false;
  if (!arrival.retained_at || *arrival.retained_at > state_.subscribed_at || is_shared(filter_))
    return true;

  // It was retained before the subscription began, and has come as that (M5).
  const auto& all = peer_.context.table.retained().all();
  const auto found = all.find(arrival.message.topic);
  return found == all.end() || found->second.retained_at < *arrival.retained_at;
}

void Subscriber::add(Delivery delivery) {
  if (delivery.message.qos != Qos::at_most_once && peer_.context.fits_in_record(delivery))
    is_cursor_saved_ = true;
  outbound_.add(std::move(delivery), filter_, state_.cursor);
}

void Subscriber::take(std::unique_ptr<Cluster::Job> job) {
  std::optional<Delivery> delivery = delivery_of(job->arrival());
  delivery ? outbound_.add_job(std::move(*delivery), std::move(job)) : job->finish({});
}

/// Every QoS 1 or 2 message before the cursor has its record before this one (M4).
void Subscriber::save_cursor() {
  if (std::exchange(is_cursor_saved_, true) || !peer_.is_persistent) return;
  peer_.context.journal.append(Advanced{peer_.key, filter_, state_.cursor});
}

}  // namespace tanist::mqtt
