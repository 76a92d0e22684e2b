#include "tests/sim/operator.hpp"

namespace tanist::sim {
namespace {

constexpr std::size_t most_brokers = 8;  // Removed ones included.

}  // namespace

void Operator::work() {
  if (!chance(6)) return;
  if (committed().level < highest_level) return upgrade();
  if (!changes_members_) return;
  retire_removed();
  if (chance(45)) return add_broker();
  chance(70) ? remove_broker(any_of(cluster_.brokers())) : remove_across_split();
}

void Operator::ask_soon(const wire::Question& question) {
  world_.scheduler.at(world_.scheduler.now() + world_.delay(20ms),
                      [this, question] { client_.is_running() ? client_.ask(question) : void(); });
}

void Operator::install(SimBroker& broker, Level release) {
  world_.trace("broker {} gets the release of level {}", broker.id(), release);
  broker.kill();
  broker.install_release(release);
  broker.start();
  release == Level::one ? void(world_.checker.old_brokers.insert(broker.id()))
                        : void(world_.checker.old_brokers.erase(broker.id()));
}

/// Nobody rolls a broker back once the upgrade has been asked for.
void Operator::upgrade() {
  if (chance(25))
    return install(any_of(cluster_.brokers()), has_asked_for_upgrade_ ? highest_level : Level::one);
  if (const auto& old = world_.checker.old_brokers; !old.empty() && chance(50))
    return install(cluster_.broker(*old.begin()), highest_level);
  if (!chance(40)) return;
  has_asked_for_upgrade_ = true;
  ask_soon(wire::AskUpgrade{});
}

void Operator::add_broker() {
  SimBroker* broker = &cluster_.brokers().back();
  if (chance(20)) broker = &any_of(cluster_.brokers());
  const bool is_known = committed().is_member(broker->id()) || committed().is_removed(broker->id());
  if (is_known && cluster_.brokers().size() < most_brokers && chance(70))
    broker = &cluster_.start_newcomer();
  world_.trace("broker {} is to be added", broker->id());
  ask_soon(wire::AskAddBroker{broker->id(), chance(25)});
}

void Operator::remove_broker(SimBroker& broker) {
  const auto staying = std::ranges::count_if(committed().voters, [&](BrokerId voter) {
    return voter != broker.id() && !doomed_.contains(voter);
  });
  if (static_cast<std::size_t>(staying) < fewest_voters_) return;
  world_.trace("broker {} is to be removed", broker.id());
  doomed_.insert(broker.id());
  ask_soon(wire::AskRemoveBroker{broker.id()});
}

/// The leader and one other are cut off, and asked to remove the rest before they have noticed.
void Operator::remove_across_split() {
  const Host leader =
      std::ranges::max_element(cluster_.brokers(), {}, &SimBroker::led_epoch)->host();
  const Host ally = any_of(cluster_.brokers()).host();
  for (SimBroker* other : cluster_.members()) {
    if (other->host() == leader || other->host() == ally) continue;
    remove_broker(*other);
    cluster_.cut(leader, other->host());
    cluster_.cut(ally, other->host());
  }
  faults_.later([this, leader, ally] {
    std::erase_if(world_.cuts, [&](auto cut) {
      return cut.first == leader || cut.second == leader || cut.first == ally || cut.second == ally;
    });
  });
}

/// The others keep running, although `tanistd` would stop: they must disturb nobody.
void Operator::retire_removed() {
  for (const BrokerId removed : world_.shown.removed) {
    if (chance(30)) cluster_.broker(removed).retire();
  }
}

void Operator::require_progress() {
  cluster_.run_until("the operator's answers", [this] { return !client_.has_questions(); });
  client_.kill();
  const auto insist = [this](const wire::Question& question) {
    cluster_.run_until_stable();
    cluster_.run_for(1s);  // For the leader to hear of it.
    const Result<> done = cluster_.ask(question);
    require(bool(done), "no progress: {}", done ? "" : done.error().message);
  };
  if (has_asked_for_upgrade_ && committed().level < highest_level) {
    while (!world_.checker.old_brokers.empty())
      install(cluster_.broker(*world_.checker.old_brokers.begin()), highest_level);
    insist(wire::AskUpgrade{});
  }
  for (const BrokerId broker : doomed_) {
    if (committed().is_member(broker)) insist(wire::AskRemoveBroker{broker});
  }
}

}  // namespace tanist::sim
