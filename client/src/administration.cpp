// The calls that change the cluster itself: its level and its members.
#include <thread>

#include <tanist/client.hpp>

#include "client/src/query.hpp"
#include "coordination/wire/configuration.hpp"

namespace tanist {
namespace {

constexpr Duration retry_interval = 20ms;
constexpr Duration progress_interval = 100ms;

/// Asks again while the leader says that the obstacle may pass.
void ask_for_change(client::Runtime& runtime, const wire::Question& question) {
  for (const Instant deadline = runtime.deadline();; std::this_thread::sleep_for(retry_interval)) {
    try {
      return void(client::ask_for<wire::Done>(runtime, question));
    } catch (const Exception& error) {
      if (error.kind() != Exception::Kind::busy) throw;
      if (steady_now() >= deadline) throw Exception(Exception::Kind::rejected, error.what());
    }
  }
}

BrokerId checked_id(std::uint32_t id) {
  if (id >= 1 && id <= raw(wire::highest_broker_id)) return BrokerId{id};
  throw client::to_exception(
      fail(Errc::invalid, "a broker's id is from 1 to {}, not {}", wire::highest_broker_id, id));
}

std::optional<BrokerStatus> find_broker(const ClusterStatus& status, std::uint32_t id) {
  const auto found = std::ranges::find(status.brokers, id, &BrokerStatus::id);
  return found == status.brokers.end() ? std::nullopt : std::optional(*found);
}

}  // namespace

ClusterStatus Client::upgrade() {
  ask_for_change(client::state_of(runtime_), wire::AskUpgrade{});
  return status();
}

// The leader takes a change that is already made for a retry, so only we can tell a mistake.
ClusterStatus Client::add_broker(std::uint32_t id, const AddBrokerOptions& options) {
  client::Runtime& runtime = client::state_of(runtime_);
  const wire::AskAddBroker question{checked_id(id), options.learner};
  if (const auto member = find_broker(status(), id); member && (member->voter || options.learner)) {
    throw client::to_exception(fail(Errc::refused,
                                    "the id {} is in use: that broker is already a {}", id,
                                    member->voter ? "voter" : "learner"));
  }
  ask_for_change(runtime, question);

  for (Instant deadline = runtime.deadline();; std::this_thread::sleep_for(progress_interval)) {
    ClusterStatus now = status();
    const std::optional<BrokerStatus> broker = find_broker(now, id);
    if (!broker)
      throw client::to_exception(fail(Errc::refused, "broker {} was removed meanwhile", id));
    if (broker->caught_up && (broker->voter || options.learner)) return now;
    if (broker->role != BrokerRole::down) deadline = runtime.deadline();
    if (steady_now() >= deadline) {
      throw client::to_exception(fail(Errc::unreachable,
                                      "broker {} is down; the cluster goes on adding it when it "
                                      "returns, unless you remove it",
                                      id));
    }
    if (options.on_progress) options.on_progress(*broker);
  }
}

ClusterStatus Client::remove_broker(std::uint32_t id) {
  const wire::AskRemoveBroker question{checked_id(id)};
  if (!find_broker(status(), id))
    throw client::to_exception(fail(Errc::refused, "broker {} is not a member of the cluster", id));
  ask_for_change(client::state_of(runtime_), question);
  return status();
}

}  // namespace tanist
