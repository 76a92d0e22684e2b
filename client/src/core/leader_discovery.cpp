#include "client/src/core/leader_discovery.hpp"

#include <algorithm>

#include "coordination/base/text.hpp"

namespace tanist::client {
namespace {

constexpr Duration backoff_per_failure = 5ms;
constexpr Duration backoff_after_refusal = 500ms;
constexpr Duration backoff_while_warm = 300ms;
constexpr int most_counted_failures = 20;
constexpr std::size_t max_endpoints = 8;

}  // namespace

Result<> LeaderDiscovery::on(const LeaderHint& hint) {
  const ClusterId origin = hint.origin != ClusterId{} ? hint.origin : hint.cluster;
  if (attempt_ > 0 && origin != origin_) {
    return fail(Errc::refused, "the cluster was replaced by a new one, which has none of its data");
  }
  origin_ = origin;
  const bool is_new = std::exchange(cluster_, hint.cluster) != hint.cluster;
  remember({hint.endpoint});
  follow(hint.epoch, hint.endpoint, is_new);
  return {};
}

void LeaderDiscovery::on_elected(Epoch epoch, const std::string& endpoint) {
  if (attempt_ > 0) follow(epoch, endpoint, false);
}

void LeaderDiscovery::follow(Epoch epoch, const std::string& endpoint, bool is_new_cluster) {
  if (epoch <= highest_epoch_ && !is_new_cluster) return;
  // A probe has a cold connection, which a warm one is ahead of.
  const bool may_go_on = phase_ == Phase::dialing && current_.endpoint == endpoint &&
                         (is_dialing_leader() || !is_warm_);
  highest_epoch_ = epoch;
  leader_ = endpoint;
  if (follower_ && !is_new_cluster) return;  // That says so itself if it cannot go on.
  if (is_new_cluster || !may_go_on) dial(leader_);
  deadline_ = now_ + dial_timeout_;
}

void LeaderDiscovery::on(const wire::Welcome& welcome) {
  if (phase_ != Phase::dialing) return;
  remember(welcome.endpoints);
  level_ = std::min(welcome.level.value_or(Level::one), highest_level);
  current_ = {false, welcome.epoch, welcome.leader, current_.endpoint};
  if (follower_) return on_served();

  // If no later leader is to be found, the cluster has gone back in time, and its epochs with it.
  // A leader that really is deposed can commit and answer nothing.
  if (welcome.epoch < highest_epoch_ && failures_ < most_counted_failures)
    return back_off("it has been deposed");
  highest_epoch_ = welcome.epoch;
  leader_ = current_.endpoint;
  const bool are_all_new = welcome.cluster_level.value_or(Level::one) > Level::one;
  successors_ = are_all_new ? welcome.endpoints : std::vector<std::string>();
  std::erase(successors_, leader_);
  if (!placement_ || !are_all_new) return on_served();
  phase_ = Phase::placing;
  out_.send.emplace_back(placement_->question());
}

void LeaderDiscovery::on(const wire::Placement& placement) {
  if (phase_ != Phase::placing) return;
  placement.broker == current_.leader ? on_served() : dial(placement.endpoint, placement.broker);
}

void LeaderDiscovery::on_served() {
  phase_ = Phase::connected;
  failures_ = 0;
  dial_timeout_ = min_dial_timeout;
  probe_timeout_ = min_probe_timeout;
  if (placement_) placement_->on_served(current_.leader, now_);
  current_.connected = true;
  out_.connection_changes.push_back(current_);
}

void LeaderDiscovery::on(const wire::Redirect& redirect) {
  remember(redirect.endpoints);
  // The news of its election, on a connection that was warm until the znode told of that first.
  if (is_dialing_leader() && redirect.leader == leader_) return;
  if (redirect.leader.empty() || redirect.epoch < highest_epoch_) {
    return back_off("it does not lead a majority");
  }
  highest_epoch_ = redirect.epoch;
  leader_ = redirect.leader;
  dial(leader_);
}

void LeaderDiscovery::on_closed(const std::string& reason) { back_off(printable(reason)); }

void LeaderDiscovery::on_key_refused(const std::string& reason) {
  back_off(reason);
  deadline_ = now_ + backoff_after_refusal;
}

void LeaderDiscovery::tick() {
  if (is_connected() && placement_ && placement_->should_ask_again(now_)) return dial(leader_);
  if (is_connected() || now_ < deadline_ || endpoints_.empty()) return;
  if (phase_ != Phase::backing_off) return on_dial_timeout();
  // A leader that has only paused announces nothing when it resumes, so it gets every other try.
  dial(current_.endpoint != leader_ || failures_ == 1 ? leader_ : next_probe());
}

void LeaderDiscovery::on_dial_timeout() {
  if (is_dialing_leader()) {
    dial_timeout_ = std::min(2 * dial_timeout_, max_dial_timeout);
    probe_timeout_ = min_probe_timeout;  // Unlike a dead leader, it may resume unclaimed.
  } else {
    probe_timeout_ = std::min(2 * probe_timeout_, max_dial_timeout / 2);
  }
  back_off("it is silent, or has no leader to offer");
}

const std::string& LeaderDiscovery::next_probe() {
  const std::string& next = endpoints_[next_endpoint_++ % endpoints_.size()];
  return next != leader_ ? next : endpoints_[next_endpoint_++ % endpoints_.size()];
}

void LeaderDiscovery::dial(const std::string& endpoint, std::optional<BrokerId> follower) {
  disconnect();
  phase_ = Phase::dialing;
  follower_ = follower;
  deadline_ = now_ + (endpoint == leader_ || follower ? dial_timeout_ : probe_timeout_);
  current_.endpoint = endpoint;
  if (last_error_.empty()) last_error_ = fmt::format("{} has not answered", printable(endpoint));
  out_.redial = endpoint;
  const wire::Hello hello{cluster_, session_, ++attempt_, identity_};
  out_.send.push_back(follower ? wire::Request(wire::ReaderHello{hello}) : hello);
}

void LeaderDiscovery::back_off(const std::string& why) {
  last_error_ = fmt::format("{}: {}", printable(current_.endpoint), why);
  if (follower_) placement_->on_failed(*follower_);
  if (phase_ == Phase::placing) placement_->on_unanswered();
  disconnect();
  failures_ = std::min(failures_ + 1, most_counted_failures);
  deadline_ = now_ + (is_warm_ ? backoff_while_warm : failures_ * backoff_per_failure);
}

void LeaderDiscovery::disconnect() {
  if (std::exchange(phase_, Phase::backing_off) == Phase::connected) {
    current_.connected = false;
    out_.connection_changes.push_back(current_);
  }
  follower_.reset();
  out_.redial = "";
  out_.send.clear();
}

void LeaderDiscovery::remember(const std::vector<std::string>& endpoints) {
  for (const std::string& endpoint : endpoints) {
    if (std::ranges::count(endpoints_, endpoint) > 0) continue;
    if (endpoints_.size() == max_endpoints) endpoints_.erase(endpoints_.begin());
    endpoints_.push_back(endpoint);
  }
}

}  // namespace tanist::client
