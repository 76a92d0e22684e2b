#include "tests/bench/peers/tally.hpp"

#include <gtest/gtest.h>

namespace tanist::bench {
namespace {

void deliver(Tally& tally, std::initializer_list<std::uint64_t> numbers) {
  Payload payload(Load{}.message_bytes);
  for (const std::uint64_t number : numbers) tally.count(payload.numbered(number));
}

TEST(BenchTally, ARepeatDoesNotMakeUpForALoss) {
  Tally tally({}, 4);
  deliver(tally, {0, 1, 1, 3});
  EXPECT_EQ(tally.received(), 3U);
  EXPECT_EQ(tally.repeated(), 1U);
  EXPECT_EQ(tally.reordered(), 0U);
}

TEST(BenchTally, OrderCountsOnlyWithinATopic) {
  Tally tally({.topics = 2}, 6);
  deliver(tally, {1, 3, 0, 4});
  EXPECT_EQ(tally.reordered(), 0U);
  deliver(tally, {2});
  EXPECT_EQ(tally.reordered(), 1U);
}

TEST(BenchTally, GreetingsStrangersAndCutMessagesAreNotReceived) {
  Tally tally({}, 4);
  deliver(tally, {Tally::greeting, 4});
  tally.count(Payload(99).numbered(0));
  EXPECT_EQ(tally.greetings(), 1U);
  EXPECT_EQ(tally.received(), 0U);
}

}  // namespace
}  // namespace tanist::bench
