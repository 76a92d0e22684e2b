// A ring's file, in format 1.
#include <tanist/ring.hpp>

#include "coordination/base/random.hpp"
#include "coordination/base/units.hpp"
#include "coordination/base/user_file.hpp"
#include "deploy/cluster/files.hpp"
#include "tests/unit/golden.hpp"

namespace tanist::golden {
namespace {

/// A ring of 64 KiB that has wrapped round: it has had four messages of 16,368 zeros, which fill
/// it, and then three short ones. The first is gone, and the last but one is a key.
class GoldenRing : public testing::Test {
 protected:
  void TearDown() override { remove_ring(name); }

  /// All other bytes are zeros.
  static std::string golden_file() {
    const std::vector<std::pair<std::size_t, std::string_view>> parts{
        {0, "'TANISTRG' 01000000 10000000"},
        {128, "5000010000000000 1900010000000000"},  // The head, and the last key plus 1.
        {256, "0040000000000000"},                   // The tail.
        {64_KiB, "02000000"},                        // The futex, to which a new writer adds 2.
        {128_KiB,
         "0400000000000000 06000000 00000000 'Lakers' 0000"
         "0500000000000000 09000000 01000000 'key frame' 00000000000000"
         "0600000000000000 01000000 00000000 'd' 00000000000000"
         "0700000000000000"},
        {128_KiB + 16_KiB, "0100000000000000 f03f0000 00000000"},
        {128_KiB + 32_KiB, "0200000000000000 f03f0000 00000000"},
        {128_KiB + 48_KiB, "0300000000000000 f03f0000 00000000"}};
    std::string bytes(192_KiB, '\0');
    for (const auto& [offset, notation] : parts) {
      const std::string part = bytes_of(notation);
      bytes.replace(offset, part.size(), part);
    }
    return bytes;
  }

  const std::string zeros = std::string(16_KiB - 16, '\0');
  const std::vector<RingMessage> messages{
      {.payload = zeros, .number = 0},    {.payload = zeros, .number = 1},
      {.payload = zeros, .number = 2},    {.payload = zeros, .number = 3},
      {.payload = "Lakers", .number = 4}, {.payload = "key frame", .number = 5, .is_key = true},
      {.payload = "d", .number = 6}};
  const std::string name = fmt::format("golden-{:x}", fresh_random());
  const std::string file = "/dev/shm/tanist-ring-" + name;
};

TEST_F(GoldenRing, IsWrittenAsItsBytes) {
  RingWriter writer(name, {.capacity_bytes = 64_KiB});
  for (const RingMessage& message : messages) writer.write(message.payload, message.is_key);
  const std::string written = deploy::read_file(file);
  const std::string expected = golden_file();
  ASSERT_EQ(written.size(), expected.size());
  for (std::size_t offset = 0; offset < expected.size(); offset += 64)
    EXPECT_EQ(hex(written.substr(offset, 64)), hex(expected.substr(offset, 64))) << "at " << offset;
}

TEST_F(GoldenRing, IsReadAndCarriedOnFromItsBytes) {
  ASSERT_OK(create_user_file(file, golden_file(), Privacy::owner_only));
  RingReader reader(name, RingStart::oldest);
  for (const RingMessage& message : std::span(messages).subspan(1))
    EXPECT_EQ(fields_of(reader.poll()), fields_of(message));
  EXPECT_FALSE(reader.poll());
  EXPECT_EQ(RingReader(name, RingStart::last_key).poll().value().number, 5U);
  EXPECT_EQ(RingWriter(name).write("next"), 7U);
}

}  // namespace
}  // namespace tanist::golden
