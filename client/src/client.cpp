#include <algorithm>

#include "client/src/publisher_state.hpp"
#include "client/src/query.hpp"
#include "client/src/replier_state.hpp"
#include "client/src/reports.hpp"
#include "client/src/subscription_state.hpp"
#include "coordination/base/descriptor.hpp"
#include "coordination/base/names.hpp"

namespace tanist {
namespace {

using client::ask_for;
using client::state_of;
using client::status_of;
using client::value_of;

void require_handler(bool given) {
  if (!given) throw Exception(Exception::Kind::invalid, "the handler is empty");
}

std::shared_ptr<client::SubscriptionState> open_subscription(
    const std::shared_ptr<client::Runtime>& runtime, std::string_view topic,
    SubscribeOptions options, client::SubscriptionState::Handler handler) {
  auto state = std::make_shared<client::SubscriptionState>(state_of(runtime).shared_from_this(),
                                                           std::move(options), std::move(handler));
  state->open(topic);
  return state;
}

std::shared_ptr<client::PublisherState> open_publisher(
    const std::shared_ptr<client::Runtime>& runtime, std::string_view topic,
    PublisherOptions options, bool is_awaited) {
  auto state = std::make_shared<client::PublisherState>(state_of(runtime).shared_from_this(),
                                                        std::move(options));
  state->open(topic, is_awaited);
  return state;
}

template <class State>
std::shared_ptr<State> once_open(std::shared_ptr<State> state) {
  state->wait_until_open();
  return state;
}

client::SubscriptionState::Handler for_windows(std::function<void(const Message&)> handler) {
  require_handler(handler != nullptr);
  return [handler = std::move(handler)](const Window& window) { handler(window.back()); };
}

std::shared_ptr<client::Runtime> open_runtime(zk::Location zookeeper, ClientOptions options) {
  const auto lacking = [](const std::string& what) {
    return Exception(Exception::Kind::busy, "cannot open a client: " + what);
  };
  if (const Result<> free = check_free_descriptors(client::Runtime::descriptors); !free)
    throw lacking(free.error().message);
  try {
    auto runtime = std::make_shared<client::Runtime>(std::move(zookeeper), std::move(options));
    runtime->start();
    return runtime;
  } catch (const Exception&) {
    throw;
  } catch (const std::runtime_error& error) {
    throw lacking(error.what());  // There is no thread, or another took the descriptors.
  }
}

}  // namespace

Client::Client(std::string_view zookeeper, ClientOptions options)
    : runtime_(open_runtime(value_of(zk::parse_location(zookeeper)), std::move(options))) {}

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
  const bool waits = options.ack != Ack::none;
  auto state = open_publisher(runtime_, topic, std::move(options), waits);
  return Publisher(waits ? once_open(std::move(state)) : std::move(state));
}

Publisher Client::publisher_async(std::string_view topic, PublisherOptions options) {
  return Publisher(open_publisher(runtime_, topic, std::move(options), /*is_awaited=*/true));
}

Subscription Client::subscribe(std::string_view topic, SubscribeOptions options) {
  return Subscription(once_open(open_subscription(runtime_, topic, std::move(options), nullptr)));
}

Subscription Client::subscribe(std::string_view topic, SubscribeOptions options,
                               std::function<void(const Message&)> handler) {
  return subscribe_windows(topic, std::move(options), for_windows(std::move(handler)));
}

Subscription Client::subscribe_windows(std::string_view topic, SubscribeOptions options,
                                       std::function<void(const Window&)> handler) {
  require_handler(handler != nullptr);
  return Subscription(
      once_open(open_subscription(runtime_, topic, std::move(options), std::move(handler))));
}

Subscription Client::subscribe_async(std::string_view topic, SubscribeOptions options) {
  return Subscription(open_subscription(runtime_, topic, std::move(options), nullptr));
}

Subscription Client::subscribe_async(std::string_view topic, SubscribeOptions options,
                                     std::function<void(const Message&)> handler) {
  return Subscription(
      open_subscription(runtime_, topic, std::move(options), for_windows(std::move(handler))));
}

Message Client::request(std::string_view topic, std::string_view payload,
                        const RequestOptions& options) {
  return request_async(topic, payload, options).wait();
}

Replier Client::replier(std::string_view topic, ReplierOptions options,
                        std::function<Reply(const Message&)> handler) {
  require_handler(handler != nullptr);
  auto state = std::make_shared<client::ReplierState>(
      state_of(runtime_).shared_from_this(), std::move(options.on_role), std::move(handler));
  state->open({std::string(topic), std::move(options.name), options.strength,
               wire::ClaimKind::replier, client::bounded(options.lease)});
  return Replier(std::move(state));
}

ClusterStatus Client::status() {
  return status_of(ask_for<wire::StatusReport>(state_of(runtime_), wire::AskStatus{}));
}

Ownership Client::owners(std::string_view topic) {
  value_of(check_topic_name(topic));
  return status_of(
      topic, ask_for<wire::OwnersReport>(state_of(runtime_), wire::AskOwners{std::string(topic)}));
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

std::vector<DurableStatus> Client::durables() {
  std::vector<DurableStatus> durables;
  for (wire::AskDurables question;;) {
    auto page = ask_for<wire::DurablesReport>(state_of(runtime_), question);
    if (page.durables.empty()) return durables;
    question = {page.durables.back().id.key()};
    for (wire::DurableReport& durable : page.durables)
      durables.push_back(status_of(std::move(durable)));
  }
}

std::vector<ClientStatus> Client::survey(std::chrono::milliseconds time) {
  const Duration wait = client::bounded(time);
  if (wait > wire::longest_survey)
    throw Exception(Exception::Kind::invalid, "a survey lasts at most a minute");
  auto report = ask_for<wire::SurveyReport>(state_of(runtime_), wire::AskSurvey{wait}, wait);
  std::vector<ClientStatus> clients;
  clients.reserve(report.clients.size());
  for (wire::ClientReport& client : report.clients) clients.push_back(status_of(std::move(client)));
  std::ranges::stable_sort(clients, {}, &ClientStatus::name);
  return clients;
}

void Client::set_strength(std::string_view topic, std::string_view publisher,
                          std::int32_t strength) {
  value_of(check_topic_name(topic));
  value_of(check_name("publisher", publisher));
  ask_for<wire::Done>(state_of(runtime_), wire::AskSetStrength{HandleId{}, std::string(topic),
                                                               std::string(publisher), strength});
}

void Client::delete_durable(std::string_view name) {
  value_of(check_name("durable", name));
  ask_for<wire::Done>(state_of(runtime_), wire::AskDeleteDurable{std::string(name)});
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
