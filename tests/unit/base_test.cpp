#include "coordination/base/address.hpp"
#include "coordination/base/names.hpp"
#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"
#include "coordination/zookeeper/location.hpp"
#include "coordination/zookeeper/znodes.hpp"
#include "tests/matchers.hpp"

namespace tanist {
namespace {

TEST(Units, DurationsReadAsPeopleWriteThem) {
  EXPECT_EQ(*parse_duration("250ms"), 250ms);
  EXPECT_EQ(*parse_duration("1.5s"), 1500ms);
  EXPECT_EQ(*parse_duration("1m"), 60s);
  EXPECT_EQ(format_duration(90s), "90s");
  for (const char* wrong : {"", "5", "s", "-1s", "1 s", "1.2.3s", "1e3s", "99999999999d"}) {
    EXPECT_ERROR(parse_duration(wrong), "is not a duration") << wrong;
  }
}

TEST(Units, SizesKnowBothKindsOfKilo) {
  EXPECT_EQ(*parse_size("100"), 100U);
  EXPECT_EQ(*parse_size("64KiB"), 65'536U);
  EXPECT_EQ(*parse_size("1GB"), 1'000'000'000U);
  EXPECT_EQ(format_size(16_MiB), "16MiB");
  EXPECT_ERROR(parse_size("1Gb"), "is not a size");
}

TEST(Names, WildcardsMatchWholeLevels) {
  for (const auto& [pattern, topic] : {std::pair{"#", "a/b"},
                                       {"a/#", "a"},
                                       {"a/#", "a/b/c"},
                                       {"a/+", "a/"},
                                       {"+/b", "/b"},
                                       {"+/+", "/"},
                                       {"/+", "/a"},
                                       {"/#", "/"},
                                       {"a/+/b", "a//b"},
                                       {"a//#", "a/"},
                                       {"a/+/c", "a/b/c"}}) {
    EXPECT_TRUE(matches(pattern, topic) &&
                std::string_view(topic).starts_with(literal_prefix(pattern)))
        << pattern << " " << topic;
  }
  for (const auto& [pattern, topic] : {std::pair{"sport/#", "sports"},
                                       {"a/+", "a"},
                                       {"a/+", "a/b/c"},
                                       {"+", "a/b"},
                                       {"+", "/a"},
                                       {"+", "a/"},
                                       {"/#", "a"},
                                       {"a/b", "a//b"},
                                       {"a", "a/b"}}) {
    EXPECT_FALSE(matches(pattern, topic)) << pattern << " " << topic;
  }
  for (const char* wrong : {"a#", "#/a", "a/+b", "++"})
    EXPECT_ERROR(check_pattern(wrong), "a whole level");
}

TEST(Names, ALeadingWildcardCoversTheGatewaysTopicsAndDoesNotMatchThem) {
  for (const std::string_view topic : {mqtt_journal_topic, std::string_view("$mqtt/dead/g")}) {
    for (const char* pattern : {"#", "+/#"}) {
      EXPECT_FALSE(matches(pattern, topic)) << pattern << " " << topic;
      EXPECT_TRUE(covers(pattern, topic)) << pattern << " " << topic;
    }
    EXPECT_TRUE(matches("$mqtt/#", topic) && matches(topic, topic)) << topic;
  }
  EXPECT_TRUE(matches("#", "$other/journal"));
}

TEST(Names, ATopicIsPrintableUtf8WithoutWildcards) {
  ASSERT_OK(check_topic_name("sensors/küche/🌡 1"));
  ASSERT_OK(check_topic_name(std::string(255, 'x')));
  EXPECT_ERROR(check_topic_name(""), "empty");
  EXPECT_ERROR(check_topic_name(std::string(256, 'x')), "the limit is 255");
  EXPECT_ERROR(check_topic_name("a\nb"), "'a\\x0ab' holds a control character");
  EXPECT_ERROR(check_topic_name("\xC0\xAF"), "is not UTF-8");
  EXPECT_ERROR(check_topic_name("a/#"), "wildcards");
}

TEST(Text, ControlCharactersAndStrayBytesAreEscaped) {
  EXPECT_EQ(printable("é\x1b[2J\xff\xC2\x9B"), "é\\x1b[2J\\xff\\xc2\\x9b");
  EXPECT_FALSE(is_utf8("\xED\xA0\x80"));
  EXPECT_FALSE(is_utf8("\xE2\x82"));
}

TEST(Address, NeedsAHostAndAPort) {
  EXPECT_EQ(parse_endpoint("localhost:7001")->endpoint(), "tcp://localhost:7001");
  for (const char* wrong : {"host", ":1", "host:0", "host:65536", "ipc:///tmp/x", "a;b:1"}) {
    EXPECT_ERROR(parse_endpoint(wrong), "is not HOST:PORT") << wrong;
  }
}

TEST(Address, AnIpv6OneHasBracketsAndOneSpelling) {
  EXPECT_EQ(parse_endpoint("tcp://[2001:DB8:0::01]:7001")->text(), "[2001:db8::1]:7001");
  EXPECT_EQ(parse_address("[::ffff:10.0.0.1]:1")->text(), "10.0.0.1:1");
  EXPECT_TRUE(parse_address("[0:0:0:0:0:0:0:1]:1")->is_loopback());
  EXPECT_FALSE(parse_address("[::]:1")->is_loopback());
  EXPECT_TRUE(parse_address("[::0]:1")->is_unspecified());
  for (const char* wrong : {"::1:7001", "[::1]", "[::1]:0", "[fe80::1%lo]:1", "[::g]:1", "[::1:1"})
    EXPECT_ERROR(parse_address(wrong), "write IPv6 as in") << wrong;
  EXPECT_ERROR(parse_address("[]:1"), "is not HOST:PORT");
}

TEST(AwakeClock, AStallCountsAsOneStep) {
  AwakeClock clock(40ms);
  const Instant start = clock.advance(Instant(5s));
  EXPECT_EQ(clock.advance(Instant(5s + 10ms)) - start, 10ms);
  EXPECT_EQ(clock.advance(Instant(1h)) - start, 50ms);
}

TEST(Znodes, ALocationMayHaveAChroot) {
  const auto location = zk::parse_location("a:1,b:2/feeds/prices/");
  EXPECT_EQ(location->servers, "a:1,b:2");
  EXPECT_EQ(location->chroot, "/feeds/prices");
  EXPECT_ERROR(zk::parse_location("a:1,"), "is not HOST:PORT");
  EXPECT_ERROR(zk::parse_location("a:1/../b"), "chroot");
}

TEST(Znodes, AnyTopicNameIsOneLevelOfAPath) {
  EXPECT_EQ(zk::escape("a/b c%.d"), "a%2Fb%20c%25.d");
  EXPECT_EQ(zk::escape(".."), "%2E.");
  EXPECT_EQ(zk::escape("🌡"), "%F0%9F%8C%A1");
}

TEST(Znodes, TheLeaderRecordIsAsDocumentedAndVersioned) {
  const std::string json =
      R"({"epoch":3,"broker":1,"endpoint":"tcp://h:7001","cluster":"00000000000000ff","version":1})";
  EXPECT_EQ(zk::encode(zk::LeaderRecord{ClusterId{255}, Epoch{3}, BrokerId{1}, "tcp://h:7001"}),
            json);
  EXPECT_EQ(zk::decode<zk::LeaderRecord>(json)->cluster, ClusterId{255});
  EXPECT_ERROR(zk::decode<zk::LeaderRecord>(R"({"version":2})"), "is in format 2");
  EXPECT_ERROR(zk::decode<zk::LeaderRecord>("hello"), "which Tanist did not write");
}

}  // namespace
}  // namespace tanist
