#include "broker/topics/producers.hpp"

#include <gtest/gtest.h>

namespace tanist::topics {
namespace {

TEST(Producers, EachTopicKeepsTheHighestSequenceOfEachProducer) {
  Producers producers;
  EXPECT_FALSE(producers.is_duplicate("a", {1, 0}));
  producers.note_stored("a", {1, 5});
  EXPECT_TRUE(producers.is_duplicate("a", {1, 4}));
  EXPECT_TRUE(producers.is_duplicate("a", {1, 5}));
  EXPECT_FALSE(producers.is_duplicate("a", {1, 6}));
  EXPECT_FALSE(producers.is_duplicate("a", {2, 5}));
  EXPECT_FALSE(producers.is_duplicate("b", {1, 5}));
}

TEST(Producers, ACopyFromItsRecordsAlsoForgetsThePairThatStoredLeastRecently) {
  Producers producers;
  for (std::uint64_t producer = 0; producer < Producers::max_pairs; ++producer)
    producers.note_stored("t", {producer, 1});
  producers.note_stored("t", {0, 2});
  Producers copy;
  for (const auto& [topic, highest] : producers.records()) copy.note_stored(topic, highest);

  for (Producers* each : {&producers, &copy}) {
    each->note_stored("u", {0, 1});
    EXPECT_EQ(each->size(), Producers::max_pairs);
    EXPECT_TRUE(each->is_duplicate("t", {0, 2}));
    EXPECT_FALSE(each->is_duplicate("t", {1, 1}));
    EXPECT_TRUE(each->is_duplicate("t", {2, 1}));
  }
}

}  // namespace
}  // namespace tanist::topics
