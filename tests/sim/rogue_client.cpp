#include "tests/sim/rogue_client.hpp"

#include <array>

#include "coordination/base/names.hpp"
#include "coordination/base/overloaded.hpp"
#include "coordination/wire/codec.hpp"

namespace tanist::sim {
namespace {

constexpr std::uint64_t first_session = 1'000'000;
constexpr HandleId publisher{1};
constexpr HandleId durable{2};
constexpr HandleId replier{3};
constexpr HandleId other{4};
constexpr HandleId worker{5};

const std::string junk(Checker::junk);
const std::string long_topic = junk + std::string(max_name_bytes - junk.size(), 'x');
const std::string durable_key = wire::DurableId{"rogue", long_topic}.key();

wire::Claim claim_of(HandleId handle, const std::string& topic, wire::ClaimKind kind) {
  return {handle, false, {topic, "rogue", 0, kind, 1s}, from_oldest};
}

wire::Claim worker_claim() {
  wire::Claim claim =
      claim_of(worker, wire::GroupId{"rogue", long_topic}.key(), wire::ClaimKind::worker);
  claim.work = wire::WorkTerms{{"key", false, 2, 1ms, 1s, junk + "dead"}};
  return claim;
}

template <class T, template <class...> class Template>
constexpr bool is_a = false;
template <template <class...> class Template, class... Ts>
constexpr bool is_a<Template<Ts...>, Template> = true;

}  // namespace

void RogueClient::work() {
  if (!connection_ || !connection_->broker->holds(*connection_)) return connect();
  if (!is_welcome_) return;
  if (sequence_ == 0) {
    send(claim_of(publisher, long_topic, wire::ClaimKind::exclusive));
    send(claim_of(durable, durable_key, wire::ClaimKind::durable));
    send(claim_of(replier, junk + "rpc", wire::ClaimKind::replier));
    send(worker_claim());
    send(wire::WorkCredit{worker, 4, {}});
    send(publish());
  }
  send(any_request());
}

void RogueClient::connect() {
  SimBroker& leader = *std::ranges::max_element(cluster_.brokers(), {}, &SimBroker::led_epoch);
  connection_ =
      std::make_shared<Connection>(Connection{ConnectionId{++world_.connections}, this, &leader});
  is_welcome_ = false;
  sequence_ = reports_ = 0;
  leader.accept(connection_);
  leader.receive(
      *connection_,
      wire::Hello{
          cluster_id, SessionId{first_session + ++sessions_}, 1, {"rogue", "sim", rogue_host}});
}

void RogueClient::leave() {
  if (connection_) connection_->broker->receive_close(*connection_);
}

void RogueClient::receive(Connection& connection, const wire::Reply& reply) {
  if (&connection != connection_.get()) return;
  is_welcome_ = is_welcome_ || std::holds_alternative<wire::Welcome>(reply);
  if (const auto* called = std::get_if<wire::Called>(&reply)) last_call_ = called->call;
}

void RogueClient::receive_close(Connection&) {}  // `work` sees that it is no longer held.

void RogueClient::send(wire::Request request) {
  if (world_.scheduler.chance(30)) std::visit([this](auto& one) { distort(one); }, request);
  if (full_frames_ > 0 && world_.scheduler.chance(30)) fill_frame(request);
  connection_->broker->receive(*connection_, request);
}

wire::Request RogueClient::publish() {
  const Sequence sequence{sequence_++};
  return wire::Publish{publisher, sequence, sequence, wire::batch_of_one({"nonsense"})};
}

wire::Request RogueClient::report() {
  const Sequence sequence{reports_++};
  const wire::JobNews news{Offset{below(world_.checker.messages(long_topic).size() + 1)},
                           1 + static_cast<std::uint32_t>(below(2) * below(50)),
                           static_cast<wire::JobStep>(below(5)), 1ms, "nonsense"};
  return wire::WorkReport{
      worker,     sequence,
      sequence,   {{long_topic, world_.checker.generation_of(long_topic), {news}}},
      junk + "a", below(5) == 0 ? wire::batch_of_one({"nonsense"}) : Bytes()};
}

wire::Request RogueClient::any_request() {
  const wire::TopicPosition end{long_topic, world_.checker.generation_of(long_topic),
                                Offset{world_.checker.messages(long_topic).size()}};
  const Bytes batch = wire::batch_of_one({"nonsense"});
  const HandleId handle{1 + below(6)};
  const wire::Interest interest{junk + "#", from_oldest, below(2) == 0, true};
  if (world_.scheduler.chance(25)) return publish();
  if (world_.scheduler.chance(15)) return report();
  wire::Claim relaying = claim_of(handle, junk + "a", static_cast<wire::ClaimKind>(below(2)));
  relaying.terms.relay = true;
  relaying.relayed = wire::RelayProgress{Index{below(100)}, Offset{below(100)}};
  const std::array<wire::Request, 21> requests{
      relaying,
      wire::AskPlacement{BrokerId{static_cast<std::uint32_t>(below(4))}, {BrokerId{2}}},
      wire::WarmHello{cluster_id},
      worker_claim(),
      wire::WorkCredit{worker, 10, Index{below(1000)}},
      wire::Ping{below(1_MiB)},
      claim_of(handle, junk + "a", static_cast<wire::ClaimKind>(below(3))),
      wire::Release{handle},
      wire::Subscribe{other, interest, 1_KiB},
      wire::Subscribe{other, interest, 1_KiB, std::vector{end},
                      wire::Lineage{{{Epoch{1}, Index{1}}}, Index{below(100)}}},
      wire::Subscribe{durable, {long_topic, from_oldest, false, true, "rogue"}, 1_KiB},
      wire::Credit{handle, 1_KiB},
      wire::Unsubscribe{handle},
      wire::Query{handle, any_question()},
      wire::Query{handle, any_question()},
      wire::Acknowledge{durable, {end}},
      wire::Acknowledge{durable, {end}},
      wire::Call{HandleId{below(100)}, junk + "rpc", batch},
      wire::Cancel{last_call_.call},
      wire::Return{last_call_, junk + "rpc", false, batch},
      wire::SurveyResponse{1 + below(3), {{long_topic, wire::Duty::subscriber, "rogue", 0, 0}}, 0}};
  return any_of(requests);
}

wire::Question RogueClient::any_question() {
  const std::array<wire::Question, 17> questions{
      wire::AskGroups{},
      wire::AskSetGroup{"rogue", 2, 1ms, 1s},
      wire::AskRedriveGroup{"rogue"},
      wire::AskDeleteGroup{"rogue"},
      wire::AskStatus{},
      wire::AskOwners{long_topic},
      wire::AskTopics{junk},
      wire::AskTopic{long_topic},
      wire::AskSetRetention{long_topic, {10, 1_KiB, 100'000}},
      wire::AskDelete{long_topic, world_.checker.generation_of(long_topic)},
      wire::AskSetStrength{HandleId{below(2)}, long_topic, "rogue", 1},
      wire::AskDurables{durable_key},
      wire::AskDeleteDurable{"rogue"},
      wire::AskSeekDurable{"rogue", {wire::StartKind::time, below(UINT64_MAX), 0}},
      wire::AskReleaseDurable{"rogue"},
      wire::AskBlocks{{},
                      {{long_topic, world_.checker.generation_of(long_topic), Offset{below(9)},
                        Offset{below(99)}}}},
      wire::AskSurvey{100ms}};
  return any_of(questions);
}

void RogueClient::fill_frame(wire::Request& request) {
  const auto repeat = [&](auto& list) {
    if (list.empty()) return;
    const wire::Frame frame = wire::encode(request);
    const std::size_t room = wire::max_frame_bytes - frame.head.size() - frame.body.size();
    list.insert(list.end(), room / wire::codec::encode(list.front()).head.size(), list.front());
    --full_frames_;
  };
  std::visit(Overloaded{
                 [&](wire::Acknowledge& acknowledge) { repeat(acknowledge.positions); },
                 [&](wire::Subscribe& subscribe) {
                   subscribe.positions ? repeat(*subscribe.positions) : void();
                 },
                 [&](wire::SurveyResponse& response) { repeat(response.activities); },
                 [](auto&) {},
             },
             request);
}

template <class T>
void RogueClient::distort(T& value) {
  static constexpr std::array<std::uint64_t, 9> numbers{
      0, 1, 2, 7, INT32_MAX, INT64_MAX, INT64_MAX + 1ULL, UINT64_MAX - 1, UINT64_MAX};
  static const std::array<std::string, 9> texts{"",           junk + "a",   junk + "#",
                                                junk + "+/b", long_topic,   long_topic + "x",
                                                durable_key,  "#\t" + junk, junk + "\xff"};

  if constexpr (wire::codec::Struct<T>) {
    boost::pfr::for_each_field(value, [this](auto& field) { this->distort(field); });
  } else if constexpr (is_a<T, std::variant>) {
    std::visit([this](auto& one) { this->distort(one); }, value);
  } else if constexpr (requires { value.has_value(); }) {
    if (value) distort(*value);
  } else if constexpr (is_a<T, std::vector>) {
    for (auto& item : value) distort(item);
    if (!value.empty()) value.resize(below(4), value.front());
  } else if (world_.scheduler.chance(70)) {
    return;
  } else if constexpr (std::same_as<T, std::string>) {
    value = any_of(texts);
  } else if constexpr (std::same_as<T, Bytes>) {
    value = value.slice(0, below(value.size() + 1));
  } else if constexpr (std::same_as<T, Duration>) {
    value = Duration(static_cast<Duration::rep>(any_of(numbers)));
  } else if constexpr (wire::codec::Choice<T>) {
    value = static_cast<T>(below(raw(last_of(T{})) + 1U));
  } else {
    value = static_cast<T>(any_of(numbers));
  }
}

}  // namespace tanist::sim
