#include "client/mqtt/core/subscriber.hpp"

#include "client/mqtt/state/filters.hpp"

namespace tanist::mqtt {
namespace {

/// A subscription never comes to a message that was trimmed just after its partner had read it.
constexpr Duration longest_wait_for_partner = 5s;

}  // namespace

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

void Subscriber::link_if_overlapping(Subscriber& other) {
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

bool Subscriber::awaits_group() const {
  return is_shared(filter_) && status_ && status_->reason == Reason::quota_exceeded;
}

void Subscriber::rejoin() {
  peer_.context.groups.leave({filter_, state_.since}, *this);
  status_.reset();
  open();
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

bool Subscriber::is_live() const {
  return feed_ && status_ && !status_->is_failure() && !state_.cursor.retained_after;
}

const Arrival* Subscriber::peek() {
  if (!next_ && is_live()) next_ = feed_->next();
  if (next_) awaited_since_.reset();
  return next_ ? &*next_ : nullptr;
}

Arrival Subscriber::pop() {
  Arrival arrival = std::move(*next_);
  next_.reset();
  if (!arrival.is_relayed() && !has_passed(arrival)) {
    state_.cursor = {std::nullopt, arrival.entry, arrival.offset + 1};
    is_cursor_saved_ = false;
  }
  return arrival;
}

void Subscriber::wake_overlapping() {
  for (Subscriber* other : overlapping_) {
    if (other->next_) other->on_event_(*other);
  }
}

bool Subscriber::has_passed(const Arrival& arrival) const {
  return !arrival.is_relayed() &&
         arrival.position() < std::pair(state_.cursor.entry, state_.cursor.next);
}

bool Subscriber::has_part_in(const Arrival& arrival) const {
  const std::string& topic = arrival.message.topic;
  return matches(filter_, topic) && !is_hidden_from(filter_, topic) &&
         (arrival.is_relayed() || arrival.entry >= state_.since);
}

/// A relayed message has no place in a cursor, so there the lowest filter delivers it.
bool Subscriber::is_delivered_by(const Subscriber& other, const Arrival& arrival) const {
  return arrival.is_relayed() ? other.filter_ < filter_ : other.has_passed(arrival);
}

bool Subscriber::is_behind(const Arrival& arrival) {
  if (!is_live()) return true;
  if (const Arrival* next = peek()) return next->position() < arrival.position();
  awaited_since_ = awaited_since_.value_or(peer_.context.now);
  return peer_.context.now - *awaited_since_ < longest_wait_for_partner;
}

/// Subscriptions that match a message come to it together, and one delivers it for all. So a topic
/// keeps its order when one is added, and nothing comes again when one is removed (M4).
bool Subscriber::read() {
  if (!feed_ || !status_ || status_->is_failure()) return false;
  if (state_.cursor.retained_after) return read_retained();
  const Arrival* next = peek();
  if (next == nullptr || !outbound_.takes(next->message)) return false;

  std::vector<Subscriber*> partners;
  std::ranges::copy_if(overlapping_, std::back_inserter(partners),
                       [&](const Subscriber* other) { return other->has_part_in(*next); });
  if (has_passed(*next) || is_hidden_from(filter_, next->message.topic) ||
      std::ranges::any_of(partners,
                          [&](const auto* other) { return is_delivered_by(*other, *next); })) {
    pop();
    wake_overlapping();
    return true;
  }
  for (Subscriber* other : partners) {
    if (next->is_relayed() || !other->is_behind(*next)) continue;
    if (other->next_) other->on_event_(*other);
    return false;
  }
  deliver(partners);
  wake_overlapping();
  return true;
}

void Subscriber::deliver(const std::vector<Subscriber*>& partners) {
  Arrival arrival = pop();
  bool moves_overlapping = !partners.empty() && !arrival.is_relayed();
  for (Subscriber* other : arrival.is_relayed() ? std::vector<Subscriber*>() : partners) {
    moves_overlapping = moves_overlapping && other->next_;
    if (!other->next_ || other->next_->position() != arrival.position()) continue;
    other->pop();
    other->on_event_(*other);  // It may have stopped here to wait for us, with more behind this.
  }
  // An earlier connection may have sent it, since a message at QoS 0 leaves no record.
  const bool is_old = !arrival.is_relayed() && arrival.entry < connected_at_;
  std::optional<Delivery> delivery = delivery_of(std::move(arrival), partners);
  if (delivery && (!is_old || delivery->message.qos != Qos::at_most_once))
    add(std::move(*delivery), moves_overlapping);
}

std::optional<Delivery> Subscriber::delivery_of(Arrival arrival,
                                                const std::vector<Subscriber*>& partners) const {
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
  for (const Subscriber* other : partners) join(*other);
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
  const RetainedMessage* retained = table.retained().next_candidate(filter_, *after);
  is_cursor_saved_ = false;
  if (retained == nullptr) {
    after.reset();
    save_cursor();
    wake_overlapping();
    return true;
  }
  const std::string& topic = retained->message.topic;
  const bool is_wanted =
      matches(filter_, topic) && !is_hidden_from(filter_, topic) &&
      retained->retained_at < state_.renewed_at &&
      !(state_.options.no_local && retained->message.publisher == peer_.key.client_id);
  if (is_wanted && !outbound_.takes(retained->message)) return false;
  after = topic;
  if (!is_wanted) return true;
  Delivery delivery{retained->message};
  delivery.message.qos = std::min(delivery.message.qos, state_.options.qos);
  if (state_.options.id != 0) delivery.subscription_ids = {state_.options.id};
  if (const auto expires_at = retained->expires_at()) {
    const Duration left = *expires_at - table.last_commit_time();
    delivery.message.properties.expiry_seconds =
        static_cast<std::uint32_t>(std::chrono::ceil<std::chrono::seconds>(left).count());
  }
  add(std::move(delivery), false);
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

void Subscriber::add(Delivery delivery, bool moves_overlapping) {
  if (delivery.message.qos != Qos::at_most_once && peer_.context.fits_in_record(delivery))
    is_cursor_saved_ = true;
  outbound_.add(std::move(delivery), filter_, state_.cursor, moves_overlapping);
}

void Subscriber::take(std::unique_ptr<Cluster::Job> job) {
  Arrival arrival = job->arrival();
  if (is_hidden_from(pattern_of(filter_), arrival.message.topic)) return job->finish({});
  std::optional<Delivery> delivery = delivery_of(std::move(arrival), {});
  delivery ? outbound_.add_job(std::move(*delivery), std::move(job)) : job->finish({});
}

void Subscriber::resume() {
  if (next_ || state_.cursor.retained_after) on_event_(*this);
}

/// Every QoS 1 or 2 message before the cursor has its record before this one (M4).
void Subscriber::save_cursor() {
  if (std::exchange(is_cursor_saved_, true) || !peer_.is_persistent) return;
  peer_.context.journal.append(Advanced{peer_.key, filter_, state_.cursor});
}

}  // namespace tanist::mqtt
