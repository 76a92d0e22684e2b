#include "client/src/receipt_queue.hpp"

#include <utility>

#include <gtest/gtest.h>

namespace tanist::client {
namespace {

TEST(ReceiptQueue, GivesEachCallbackOnceAndInOrderWhereverABatchEnds) {
  ReceiptQueue queue;
  std::uint64_t pushed = 0;
  std::uint64_t taken = 0;
  // Only every other message has a callback.
  for (const std::uint64_t end : {0U, 1U, 2U, 256U, 257U, 1000U, 1000U, 1999U, 4000U}) {
    for (; pushed < 2 * end && pushed < 3000; pushed += 2)
      queue.push(pushed, [](const Receipt&) {});
    for (const ReceiptQueue::Chunk& chunk : queue.take_before(end)) {
      for (const auto& [number, callback] : chunk) {
        EXPECT_EQ(number, std::exchange(taken, taken + 2));
        EXPECT_TRUE(callback);
      }
    }
    EXPECT_EQ(taken, std::min(pushed, end + end % 2));
    EXPECT_EQ(queue.size(), (pushed - taken) / 2);
  }
}

}  // namespace
}  // namespace tanist::client
