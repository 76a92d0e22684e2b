#include "client/src/core/outbox.hpp"
#include "tests/matchers.hpp"

namespace tanist::client {
namespace {

/// An outbox that has its claim, and is never answered.
class ClockStep : public testing::Test {
 protected:
  ClockStep() {
    outbox.send_next();
    outbox.on(wire::ClaimStatus{.publisher = HandleId{1}, .owns = true});
  }

  void publish(WallTime at) {
    outbox.add({.payload = "m", .sent_at = at});
    while (outbox.has_something_to_send()) outbox.send_next();
  }

  /// Of each batch that has left, the times of its messages after `noon`, in microseconds.
  std::vector<std::vector<std::int64_t>> batches() const {
    std::vector<std::vector<std::int64_t>> all;
    for (const wire::Request& request : effects.send) {
      const auto* sent = std::get_if<wire::Publish>(&request);
      if (sent == nullptr) continue;
      all.emplace_back();
      for (wire::BatchReader reader(sent->batch.view()); const auto* message = reader.next();)
        all.back().push_back((message->sent_at - noon).count());
    }
    return all;
  }

  using Batches = std::vector<std::vector<std::int64_t>>;
  const WallTime noon{12h};
  Instant now{};
  Effects effects;
  SendWindow window{.now = now, .out = effects};
  Outbox outbox{HandleId{1}, {.terms = {.topic = "t", .publisher = "p", .lease = 1s}}, window};
};

TEST_F(ClockStep, BackKeepsEachMessagesTimeAndHoldsNoneUp) {
  for (const Duration after : {0us, 1us, 2us, 3us, -1'000'000us}) publish(noon + after);
  EXPECT_EQ(batches(), (Batches{{0}, {1}, {2}, {3}, {-1'000'000}}));
}

TEST_F(ClockStep, ForwardKeepsEachMessagesTime) {
  for (const Duration after : {0us, 1us, 2us, 3us, 1'000'000us}) publish(noon + after);
  EXPECT_EQ(batches(), (Batches{{0}, {1}, {2}, {3, 1'000'000}}));
}

TEST_F(ClockStep, ThreadsThatReadTheClockOutOfOrderStillShareABatch) {
  for (const Duration after : {0us, 1us, 2us, 9us, 8us, 6000us}) publish(noon + after);
  EXPECT_EQ(batches(), (Batches{{0}, {1}, {2}, {9, 9, 6000}}));
}

}  // namespace
}  // namespace tanist::client
