#include <rapidcheck.h>

#include "broker/history/retention.hpp"
#include "broker/topics/reports.hpp"
#include "broker/topics/validate.hpp"
#include "coordination/wire/batch.hpp"
#include "coordination/wire/peer_protocol.hpp"
#include "tests/matchers.hpp"

namespace tanist {
namespace {

void check(const auto& property) {
  // RapidCheck takes its seed only from the environment. Ours is fixed, unless the user sets one.
  ::setenv("RC_PARAMS", "seed=1 max_success=200", 0);  // NOLINT(concurrency-mt-unsafe)
  EXPECT_TRUE(rc::check(property));
}

TEST(Property, ABatchGivesBackAnyPayloads) {
  check([](std::string first, std::vector<std::string> payloads) {
    payloads.push_back(std::move(first));
    wire::BatchBuilder builder;
    for (const std::string& payload : payloads) builder.add({payload});
    const Bytes batch = builder.finish();
    RC_ASSERT(wire::check_batch(batch.view())->count == payloads.size());
    wire::BatchReader reader(batch.view());
    for (const std::string& payload : payloads)
      RC_ASSERT(std::string(reader.next()->payload) == payload);
  });
}

TEST(Property, AFrameSurvivesBeingCutIntoAnyPackets) {
  check([](std::uint64_t number, const std::string& data, const std::vector<std::uint8_t>& cuts) {
    const wire::Frame frame =
        wire::encode(wire::PeerMessage{Epoch{number}, wire::Fetched{~number, {}, Bytes(data)}});
    wire::Packer packer;
    packer.add(frame);
    Bytes rest = packer.take_packets().at(0);
    wire::Unpacker unpacker;
    for (const std::uint8_t cut : cuts) {
      const Bytes packet = rest.slice(0, cut % 16U);
      unpacker.add(packet);
      rest = rest.slice(packet.size());
    }
    unpacker.add(rest);
    const bool same = wire::encode(*wire::decode_peer_message(unpacker.next()->value())) == frame;
    RC_ASSERT(same);
  });
}

std::vector<topics::Trim> plan_trims(const topics::State& state) {
  storage::Log log({}, {}, {});
  history::Store store(state, log, {});
  const std::size_t budget = state.level() == Level::one ? 4_KiB : 256;
  return history::TrimPlanner(store, state.metadata(), {}, budget).plan({}, 0).trims;
}

/// Turns any number into a command that a leader might write next.
std::optional<topics::Command> command_for(const topics::State& state, std::uint32_t number) {
  using namespace topics;
  const auto pick = [&number](std::uint32_t bound) {
    return std::exchange(number, number / bound) % bound;
  };
  const Metadata& metadata = state.metadata();
  const ClaimKey key{SessionId{pick(2)}, HandleId{pick(3)}};
  const std::string topic(1, static_cast<char>('a' + pick(2)));
  const Claim* claim = metadata.find(key);
  if (claim == nullptr) {
    const auto open =
        validate_claim(metadata, {}, key,
                       {topic, "p", static_cast<int>(pick(3)),
                        pick(4) == 0 ? wire::ClaimKind::shared : wire::ClaimKind::exclusive, 1s});
    return open ? std::optional<Command>(*open) : std::nullopt;
  }
  const bool may_hold = state.level() > Level::one && metadata.durables().contains({"d", "#"});
  switch (pick(17)) {
    case 0:
      return EndClaim{key, Cause::closed};
    case 1:
      return claim->live ? SuspendClaim{key, Cause::silent} : validate_revival(metadata, *claim);
    case 2:
      return SetRetention{topic, {.messages = pick(9)}};
    case 3:
      return TrimTopics{plan_trims(state)};
    case 4:
      return pick(3) == 0 ? std::optional<Command>(DeleteTopic{topic}) : std::nullopt;
    case 5:
      return SetStrength{key, static_cast<int>(pick(3))};
    case 6:
      return MoveDurable{"#d\t#", {{topic, metadata.generation_of(topic), metadata.end_of(topic)}}};
    case 7:
      return may_hold ? std::optional<Command>(HoldDurable{"#d\t#", pick(2) == 0}) : std::nullopt;
    case 8:
      return may_hold ? std::optional<Command>(SeekDurable{"#d\t#", {}}) : std::nullopt;
    case 9:
      return SetRetention{state.level() > Level::one ? "+" : topic, {.bytes = 50 * pick(9)}};
    default:
      break;
  }
  wire::BatchBuilder batch;
  for (std::uint32_t left = 1 + pick(3); left > 0; --left)
    batch.add({.payload = "m", .is_key = pick(4) == 0});
  return *validate_batch(metadata, {}, *claim,
                         {key.handle, claim->next_sequence, claim->next_sequence, batch.finish()},
                         {});
}

TEST(Property, AStateRestoredAtEveryStepEndsAsOneThatNeverWas) {
  check([] {
    topics::State straight;
    if (*rc::gen::arbitrary<bool>()) {
      const Bytes entry = storage::encode_configuration({Level::two, {BrokerId{1}}});
      RC_ASSERT(bool(straight.apply({{Epoch{1}, Index{1}}, entry})));
    }
    topics::State restored = straight;
    for (const std::uint32_t number : *rc::gen::container<std::vector<std::uint32_t>>(
             rc::gen::resize(100, rc::gen::arbitrary<std::uint32_t>()))) {
      const std::optional<topics::Command> command = command_for(restored, number);
      const storage::Entry entry{{Epoch{1 + raw(straight.applied()) / 9}, straight.applied() + 1},
                                 command ? encode(*command) : Bytes()};
      RC_ASSERT(bool(straight.apply(entry)) && bool(restored.apply(entry)));
      restored = *topics::State::restore(restored.snapshot());

      const bool same = straight.snapshot().state == restored.snapshot().state &&
                        straight.listed_entries() == restored.listed_entries();
      RC_ASSERT(same &&
                straight.disk_bytes(straight.usage()) == restored.disk_bytes(restored.usage()));
      for (const auto& [name, topic] : straight.metadata().topics()) {
        RC_ASSERT(raw(topic.end) == raw(straight.history_of(name).span().end));
        const auto claims = report_owners(restored, name).claims;
        RC_ASSERT(topic.ranking == restored.metadata().topic_named(name).ranking);
        RC_ASSERT(topic.is_shared() || std::ranges::count(claims, true, &wire::ClaimReport::owns) ==
                                           (topic.live_claims > 0 ? 1 : 0));
      }
    }
  });
}

}  // namespace
}  // namespace tanist
