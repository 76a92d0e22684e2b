#include <array>

#include "client/src/publisher_state.hpp"
#include "client/src/query.hpp"
#include "client/src/subscription_state.hpp"
#include "coordination/base/names.hpp"

namespace tanist {
namespace {

using client::ask_for;
using client::state_of;
using client::value_of;

std::optional<std::string> unless_empty(std::string name) {
  return name.empty() ? std::nullopt : std::optional(std::move(name));
}

TopicStatus status_of(wire::TopicReport topic) {
  const auto if_limited = [](std::optional<std::uint64_t> limit) {
    return limit >= std::uint64_t{INT64_MAX} ? std::nullopt : limit;
  };
  Retention retention{if_limited(topic.retention.messages), if_limited(topic.retention.bytes)};
  if (const auto age = if_limited(topic.retention.microseconds)) retention.age = Duration(*age);
  return {std::move(topic.topic),
          raw(topic.first),
          raw(topic.end),
          topic.live_claims,
          topic.shared,
          unless_empty(std::move(topic.owner)),
          topic.bytes,
          retention};
}

wire::TopicReport report_on(client::Runtime& runtime, std::string_view topic) {
  return ask_for<wire::TopicsReport>(runtime, wire::AskTopic{std::string(topic)}).topics.at(0);
}

void require_handler(bool given) {
  if (!given) throw Exception(Exception::Kind::invalid, "the handler is empty");
}

std::shared_ptr<client::SubscriptionState> open_subscription(
    const std::shared_ptr<client::Runtime>& runtime, std::string_view topic,
    SubscribeOptions options, client::SubscriptionState::Handler handler) {
  auto state = std::make_shared<client::SubscriptionState>(
      state_of(runtime).shared_from_this(), topic, std::move(options), std::move(handler));
  state->open();
  return state;
}

}  // namespace

const char* to_string(BrokerRole role) {
  constexpr std::array names{"leader", "follower", "recovering", "down"};
  return names.at(static_cast<std::size_t>(role));
}

Client::Client(std::string_view zookeeper, ClientOptions options)
    : runtime_(std::make_shared<client::Runtime>(value_of(zk::parse_location(zookeeper)),
                                                 std::move(options))) {
  runtime_->start();
}

Client& Client::operator=(Client&& other) noexcept {
  const auto replaced = std::exchange(runtime_, std::exchange(other.runtime_, nullptr));
  if (replaced) replaced->close();
  return *this;
}

Client::~Client() { close(); }

void Client::close() {
  if (runtime_) runtime_->close();
}

Publisher Client::publisher(std::string_view topic, PublisherOptions options) {
  auto state = std::make_shared<client::PublisherState>(state_of(runtime_).shared_from_this(),
                                                        std::move(options));
  state->open(topic);
  return Publisher(std::move(state));
}

Subscription Client::subscribe(std::string_view topic, SubscribeOptions options) {
  return Subscription(open_subscription(runtime_, topic, std::move(options), nullptr));
}

Subscription Client::subscribe(std::string_view topic, SubscribeOptions options,
                               std::function<void(const Message&)> handler) {
  require_handler(handler != nullptr);
  return subscribe_windows(
      topic, std::move(options),
      [handler = std::move(handler)](const Window& window) { handler(window.back()); });
}

Subscription Client::subscribe_windows(std::string_view topic, SubscribeOptions options,
                                       std::function<void(const Window&)> handler) {
  require_handler(handler != nullptr);
  return Subscription(open_subscription(runtime_, topic, std::move(options), std::move(handler)));
}

ClusterStatus Client::status() {
  auto report = ask_for<wire::StatusReport>(state_of(runtime_), wire::AskStatus{});
  ClusterStatus status{raw(report.epoch), raw(report.leader)};
  for (wire::BrokerReport& broker : report.brokers) {
    status.brokers.push_back(
        {raw(broker.id), BrokerRole{raw(broker.role)}, broker.lag, std::move(broker.endpoint)});
  }
  return status;
}

Ownership Client::owners(std::string_view topic) {
  value_of(check_topic_name(topic));
  auto report =
      ask_for<wire::OwnersReport>(state_of(runtime_), wire::AskOwners{std::string(topic)});
  Ownership ownership;
  for (wire::ClaimReport& claim : report.claims) {
    if (claim.owns && !claim.shared) ownership.owner = claim.publisher;
    ownership.claims.push_back({std::move(claim.publisher), claim.strength, claim.shared,
                                claim.live, claim.owns ? Role::owner : Role::standby});
  }
  return ownership;
}

std::vector<TopicStatus> Client::topics() {
  std::vector<TopicStatus> topics;
  for (;;) {
    const wire::AskTopics question{topics.empty() ? "" : topics.back().topic};
    auto page = ask_for<wire::TopicsReport>(state_of(runtime_), question);
    if (page.topics.empty()) return topics;
    for (wire::TopicReport& topic : page.topics) topics.push_back(status_of(std::move(topic)));
  }
}

TopicStatus Client::set_retention(std::string_view topic, const Retention& changes) {
  value_of(check_topic_name(topic));
  wire::Retention retention{changes.messages, changes.bytes};
  if (changes.age < Duration::zero() && changes.age)
    throw Exception(Exception::Kind::invalid, "the age is negative");
  if (changes.age) retention.microseconds = changes.age->count();
  ask_for<wire::Done>(state_of(runtime_), wire::AskSetRetention{std::string(topic), retention});
  return status_of(report_on(state_of(runtime_), topic));
}

void Client::delete_topic(std::string_view topic) {
  value_of(check_topic_name(topic));
  const Generation generation = report_on(state_of(runtime_), topic).generation;
  ask_for<wire::Done>(state_of(runtime_), wire::AskDelete{std::string(topic), generation});
}

ClusterStatus Client::step_down() {
  const std::uint64_t epoch = status().epoch;
  ask_for<wire::Done>(state_of(runtime_), wire::AskStepDown{Epoch{epoch}});
  // A leader serves nobody while it hands over, so this answer comes after the outcome.
  ClusterStatus after = status();
  if (after.epoch != epoch) return after;
  throw Exception(Exception::Kind::rejected,
                  "no other broker took over; an election needs ZooKeeper and a majority");
}

}  // namespace tanist
