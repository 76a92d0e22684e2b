#include "client/src/core/leader_discovery.hpp"

#include <algorithm>

#include "coordination/base/text.hpp"

namespace tanist::client {
namespace {

constexpr Duration backoff_per_failure = 5ms;
constexpr Duration backoff_after_refusal = 500ms;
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
  if (hint.epoch <= highest_epoch_ && !is_new) return {};
  highest_epoch_ = hint.epoch;
  leader_ = hint.endpoint;
  if (is_new || phase_ != Phase::dialing || current_.endpoint != leader_) dial(leader_);
  deadline_ = now_ + dial_timeout_;
  return {};
}

void LeaderDiscovery::on(const wire::Welcome& welcome) {
  if (phase_ != Phase::dialing) return;
  remember(welcome.endpoints);
  // If no later leader is to be found, the cluster has gone back in time, and its epochs with it.
  // A leader that really is deposed can commit and answer nothing.
  if (welcome.epoch < highest_epoch_ && failures_ < most_counted_failures)
    return back_off("it has been deposed");
  level_ = std::min(welcome.level.value_or(Level::one), highest_level);
  highest_epoch_ = welcome.epoch;
  leader_ = current_.endpoint;
  phase_ = Phase::connected;
  failures_ = 0;
  dial_timeout_ = min_dial_timeout;
  probe_timeout_ = min_probe_timeout;
  current_ = {true, welcome.epoch, welcome.leader, current_.endpoint};
  out_.connection_changes.push_back(current_);
}

void LeaderDiscovery::on(const wire::Redirect& redirect) {
  remember(redirect.endpoints);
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
  if (phase_ == Phase::connected || now_ < deadline_ || endpoints_.empty()) return;
  if (phase_ == Phase::dialing) return on_dial_timeout();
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

void LeaderDiscovery::dial(const std::string& endpoint) {
  disconnect();
  phase_ = Phase::dialing;
  deadline_ = now_ + (endpoint == leader_ ? dial_timeout_ : probe_timeout_);
  current_.endpoint = endpoint;
  if (last_error_.empty()) last_error_ = fmt::format("{} has not answered", printable(endpoint));
  out_.redial = endpoint;
  out_.send.emplace_back(wire::Hello{cluster_, session_, ++attempt_, identity_});
}

void LeaderDiscovery::back_off(const std::string& why) {
  last_error_ = fmt::format("{}: {}", printable(current_.endpoint), why);
  disconnect();
  failures_ = std::min(failures_ + 1, most_counted_failures);
  deadline_ = now_ + failures_ * backoff_per_failure;
}

void LeaderDiscovery::disconnect() {
  if (std::exchange(phase_, Phase::backing_off) == Phase::connected) {
    current_.connected = false;
    out_.connection_changes.push_back(current_);
  }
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
