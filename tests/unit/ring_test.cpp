#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include <tanist/ring.hpp>

#include "client/shm/layout.hpp"
#include "coordination/base/random.hpp"
#include "deploy/cluster/process.hpp"
#include "tests/matchers.hpp"
#include "tests/unit/hex.hpp"

namespace tanist {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class Ring : public testing::Test {
 protected:
  void TearDown() override { remove_ring(name); }

  /// Its size and every byte follow from its number, so a torn one shows.
  static std::string message_for(std::uint64_t number) {
    return std::string(number * 37 % 3000, static_cast<char>(number));
  }

  /// Runs `work` in a process that is then killed where it stands.
  static void die_after(const std::function<void()>& work) {
    const pid_t child = ::fork();
    if (child == 0) {
      work();
      ::_exit(1);
    }
    int status = 0;
    ::waitpid(child, &status, 0);
    ASSERT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  }

  void overwrite(std::size_t where, std::uint32_t value) const {
    const Descriptor opened(::open(file.c_str(), O_WRONLY));
    ASSERT_EQ(::pwrite(opened.get(), &value, sizeof value, static_cast<off_t>(where)), 4);
  }

  /// As a cleaner does it. Returns once the writer has made the ring anew.
  void remove_file() const {
    ASSERT_TRUE(deploy::fs::remove(file));
    ASSERT_TRUE(
        deploy::wait_until([&] { return deploy::read_file(file).starts_with("TANISTRG"); }, 1min));
  }

  std::uint32_t futex() const {
    return static_cast<unsigned char>(deploy::read_file(file).at(shm::section_bytes));
  }

  const std::string name = fmt::format("test-{:x}", fresh_random());
  const std::string file = "/dev/shm/tanist-ring-" + name;
  const RingOptions small{.capacity_bytes = 64_KiB};
};

TEST_F(Ring, HasTheDocumentedBytesAndOnlyItsMakerMayOpenIt) {
  RingWriter(name, small).write("Lakers", true);
  const std::string bytes = deploy::read_file(file);
  EXPECT_EQ(hex(bytes.substr(0, 16)), "54414e49535452470100000010000000");
  EXPECT_EQ(hex(bytes.substr(128, 16)), "18000000000000000100000000000000");
  EXPECT_EQ(hex(bytes.substr(shm::data_start, 32)),
            "0000000000000000"
            "0600000001000000"
            "4c616b6572730000"
            "0100000000000000");
  EXPECT_EQ(deploy::fs::status(file).permissions(), deploy::fs::perms{0600});
}

TEST_F(Ring, AHandleThatWasMovedFromSaysSo) {
  std::optional<RingWriter> writer(name);
  std::optional<RingReader> reader(name);
  const std::pair moved{std::move(*writer), std::move(*reader)};
  writer->close();
  EXPECT_THAT([&] { writer->write("m"); }, ThrowsMessage<Exception>(HasSubstr("moved from")));
  EXPECT_THAT([&] { reader->poll(); }, ThrowsMessage<Exception>(HasSubstr("moved from")));
}

TEST_F(Ring, AMessageIsBuiltInPlaceAlignedAndUnseenUntilCommitted) {
  RingWriter writer(name, small);
  RingReader reader(name);
  for (std::uint64_t number = 0; number < 500; ++number) {
    const std::string payload = message_for(number);
    const std::span<char> room = writer.reserve(payload.size() + 100);
    ASSERT_EQ(reinterpret_cast<std::uintptr_t>(room.data()) % 8, 0U);
    std::ranges::copy(payload, room.begin());
    ASSERT_FALSE(reader.poll());
    ASSERT_EQ(writer.commit(payload.size()), number);
    ASSERT_EQ(reader.poll().value().payload, payload);
  }
  EXPECT_THAT([&] { writer.commit(0); }, ThrowsMessage<Exception>(HasSubstr("reserved")));
  EXPECT_THAT([&] { writer.reserve(16_KiB + 1); },
              ThrowsMessage<Exception>(HasSubstr("larger than 16KiB")));
  for (int made = 0; made < 9; ++made) writer.write(std::string(16_KiB, 'x'));
  EXPECT_EQ(reader.poll().value().payload.size(), 16_KiB);
}

TEST_F(Ring, AReaderThatIsOverrunIsToldHowMuchAndSeesNothingTorn) {
  constexpr std::uint64_t count = 200'000;
  RingWriter writer(name, small);
  RingReader reader(name);
  for (std::uint64_t number = 0; number < 1000; ++number) writer.write(message_for(number));
  const std::jthread racing([&] {
    for (std::uint64_t number = 1000; number < count; ++number) writer.write(message_for(number));
  });
  std::uint64_t missed = 0;
  for (std::uint64_t next = 0; next < count;) {
    const RingMessage message = reader.next(1min).value();
    ASSERT_EQ(message.number, next + message.missed);
    ASSERT_TRUE(message.payload == message_for(message.number));
    next = message.number + 1;
    missed += message.missed;
  }
  EXPECT_GT(missed, 900U);
}

TEST_F(Ring, ANewReaderStartsAtTheLastKeyWhileThatIsKept) {
  RingWriter writer(name, small);
  for (const char* payload : {"old key", "delta", "key", "delta"})
    writer.write(payload, payload[0] != 'd');
  EXPECT_EQ(RingReader(name, RingStart::last_key).poll().value().payload, "key");
  EXPECT_EQ(RingReader(name, RingStart::oldest).poll().value().payload, "old key");
  for (int made = 0; made < 100; ++made) writer.write(std::string(1000, 'x'));
  EXPECT_FALSE(RingReader(name, RingStart::last_key).poll());
}

TEST_F(Ring, AWriterKilledInMidMessageHangsNobodyAndTheNextCarriesOn) {
  die_after([&] {
    RingWriter doomed(name, small);
    for (std::uint64_t number = 0; number < 100; ++number) doomed.write(message_for(number), true);
    std::ranges::fill(doomed.reserve(16_KiB), 'x');
    std::ignore = ::raise(SIGKILL);
  });
  RingReader reader(name, RingStart::last_key);
  EXPECT_EQ(reader.poll().value().number, 99U);
  EXPECT_FALSE(reader.next(1ms));
  RingWriter writer(name);
  EXPECT_THAT([&] { return RingWriter(name); },
              ThrowsMessage<Exception>(HasSubstr("has a writer already")));
  for (std::uint64_t number = 100; number < 200; ++number) {
    ASSERT_EQ(writer.write(message_for(number)), number);
    ASSERT_EQ(reader.poll().value().payload, message_for(number));
  }
}

TEST_F(Ring, ASleeperIsWokenAndOneThatWasKilledCostsOneWakeUp) {
  RingWriter writer(name, small);
  RingReader doomed(name);
  const pid_t sleeper = ::fork();
  if (sleeper == 0) ::_exit(doomed.next(1h) ? 1 : 2);
  deploy::wait_until([&] { return futex() % 2 == 1; }, 1min);
  ::kill(sleeper, SIGKILL);
  ::waitpid(sleeper, nullptr, 0);
  for (int made = 0; made < 5; ++made) writer.write("m");
  EXPECT_EQ(futex(), 4U) << "2 for the writer's start, 1 for the sleeper, and 1 for waking it";

  RingReader reader(name);
  const std::jthread waker([&] {
    deploy::wait_until([&] { return futex() % 2 == 1; }, 1min);
    writer.write("wake up");
  });
  EXPECT_EQ(reader.next(1h).value().payload, "wake up");
}

TEST_F(Ring, IsRemovedOnlyWithoutAWriterAndItsReadersAreTold) {
  std::optional<RingWriter> writer(std::in_place, name, small);
  RingReader reader(name);
  EXPECT_THAT([&] { remove_ring(name); }, ThrowsMessage<Exception>(HasSubstr("writer is running")));
  writer.reset();
  EXPECT_TRUE(remove_ring(name));
  for (const auto timeout : {0ms, 3'600'000ms})
    EXPECT_THAT([&] { reader.next(timeout); }, ThrowsMessage<Exception>(HasSubstr("removed")));
}

TEST_F(Ring, AnIdleWriterMakesARemovedRingAnewWithItsMessagesItsModeAndItsLock) {
  RingWriter writer(name, {.capacity_bytes = 64_KiB, .share_with_group = true});
  for (std::uint64_t number = 0; number < 100; ++number)
    writer.write(message_for(number), number == 98);
  remove_file();
  RingReader reader(name, RingStart::last_key);
  remove_file();

  EXPECT_EQ(deploy::fs::status(file).permissions(), deploy::fs::perms{0660});
  EXPECT_THAT([&] { return RingWriter(name); },
              ThrowsMessage<Exception>(HasSubstr("has a writer already")));
  writer.write(message_for(100));
  for (const std::uint64_t number : {98U, 99U, 100U})
    EXPECT_EQ(reader.next(1min).value().payload, message_for(number));
}

TEST_F(Ring, ReadersFollowARemovedRingAndAreToldWhatTheyMissed) {
  RingWriter writer(name, small);
  RingReader sleeping(name);
  RingReader polling(name);
  RingReader late(name);
  const std::span<char> room = writer.reserve(1);
  remove_file();
  room[0] = 'a';
  writer.commit(1);
  writer.write("b");
  for (const char* payload : {"a", "b"}) {
    EXPECT_EQ(sleeping.next(1min).value().payload, payload);
    std::optional<RingMessage> message;
    deploy::wait_until([&] { return (message = polling.poll()).has_value(); }, 1min);
    EXPECT_EQ(message.value().payload, payload);
  }

  remove_file();
  for (std::uint64_t number = 2; number < 200; ++number) writer.write(message_for(number));
  EXPECT_EQ(late.next(1min).value().payload, "a");
  const RingMessage message = late.next(1min).value();
  EXPECT_GT(message.missed, 0U);
  EXPECT_EQ(message.number, 1 + message.missed);
  EXPECT_EQ(message.payload, message_for(message.number));
}

TEST_F(Ring, RemovalsInAFloodTearNothingAndHideNoLoss) {
  RingWriter writer(name, small);
  RingReader reader(name);
  const std::jthread racing([&](const std::stop_token& stop) {
    for (std::uint64_t number = 0; !stop.stop_requested(); ++number)
      writer.write(message_for(number));
  });
  std::uint64_t next = 0;
  for (int removals = 0; removals < 5; ++removals) {
    remove_file();
    const std::uint64_t newest = RingReader(name).next(1min).value().number;
    while (next <= newest + 100) {
      const RingMessage message = reader.next(1min).value();
      ASSERT_EQ(message.number, next + message.missed);
      ASSERT_TRUE(message.payload == message_for(message.number));
      next = message.number + 1;
    }
  }
}

TEST_F(Ring, ReadersFollowARemovedRingToItsNextWriter) {
  std::optional<RingWriter> writer(std::in_place, name, small);
  RingReader reader(name);
  remove_file();
  writer.reset();
  RingWriter(name).write("next");
  EXPECT_EQ(reader.next(1min).value().payload, "next");
}

TEST_F(Ring, AWriterWhoseNameIsTakenSaysSoAndSoDoItsReaders) {
  RingWriter writer(name, small);
  RingReader reader(name);
  RingWriter other(name + "-other", small);
  other.write("other");
  deploy::fs::rename(file + "-other", file);  // A removal and a new writer, in one step.
  EXPECT_THAT([&] { reader.next(1h); }, ThrowsMessage<Exception>(HasSubstr("has been removed")));
  for (int tries = 0; tries < 2; ++tries) {
    EXPECT_THAT([&] { writer.write("lost"); },
                ThrowsMessage<Exception>(HasSubstr("was removed, and cannot be made anew")));
  }
}

TEST_F(Ring, AReaderDoesNotTakeAnotherRingOfTheNameForItsOwn) {
  RingWriter(name, small).write("a");
  RingReader reader(name);
  remove_ring(name);
  for (const char* payload : {"b", "c"}) RingWriter(name, small).write(payload);
  EXPECT_THAT([&] { reader.next(1h); }, ThrowsMessage<Exception>(HasSubstr("has been removed")));
}

TEST_F(Ring, AForkedChildMayDestroyItsCopyOfTheWriter) {
  std::optional<RingWriter> writer(std::in_place, name, small);
  die_after([&] {
    writer.reset();
    std::ignore = ::raise(SIGKILL);
  });
  remove_file();
}

TEST_F(Ring, TheNextWriterForgetsAKeyThatWasNamedAndNeverFinished) {
  RingWriter(name, small).write("key", true);
  overwrite(offsetof(shm::Header, last_key), shm::footprint_of(3) + 1);
  RingWriter(name).write("delta");
  EXPECT_EQ(RingReader(name, RingStart::last_key).poll().value().payload, "key");
}

TEST_F(Ring, OneThatLostItsMagicIsNotMadeAnewAndOneOpenToAllIsRefused) {
  RingWriter(name, small).write("kept");
  for (const std::size_t where : {0UL, 4UL}) overwrite(where, 0);
  EXPECT_THAT([&] { return RingWriter(name); }, ThrowsMessage<Exception>(HasSubstr("is damaged")));
  ::chmod(file.c_str(), 0666);
  EXPECT_THAT([&] { return RingReader(name); }, ThrowsMessage<Exception>(HasSubstr("every user")));
}

TEST_F(Ring, OneThatIsDamagedOrNewerIsRefused) {
  const auto read_all = [&] {
    for (RingReader reader(name, RingStart::oldest); reader.poll();) {
    }
  };
  EXPECT_THAT(read_all, ThrowsMessage<Exception>(HasSubstr("there is no ring")));
  const std::size_t second = shm::data_start + shm::footprint_of(1);
  for (const std::size_t where : {0UL, 8UL, 12UL, 128UL, 256UL, second, second + 8}) {
    remove_ring(name);
    for (const char* payload : {"a", "b"}) RingWriter(name, small).write(payload);
    overwrite(where, 0x7000'0000);
    const char* complaint = where == 8 ? "this program reads format 1" : "is damaged";
    EXPECT_THAT(read_all, ThrowsMessage<Exception>(HasSubstr(complaint))) << where;
    EXPECT_THAT([&] { return RingWriter(name); }, ThrowsMessage<Exception>(HasSubstr(complaint)))
        << where;
  }
}

}  // namespace
}  // namespace tanist
