#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>

#include <atomic>
#include <thread>

#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"
#include "tests/cluster/fixture.hpp"

namespace tanist::deploy {
namespace {

std::size_t bytes_in(const fs::path& folder) {
  std::size_t total = 0;
  for (const auto& file : fs::directory_iterator(folder)) {
    std::error_code gone;
    const std::size_t size = file.file_size(gone);
    total += gone ? 0 : size;
  }
  return total;
}

std::optional<fs::path> find_file(const fs::path& folder, std::string_view text) {
  for (const auto& file : fs::directory_iterator(folder)) {
    if (read_file(file).find(text) != std::string::npos) return file.path();
  }
  return std::nullopt;
}

/// Flips a bit of `text`, in whichever file holds it.
void damage(const fs::path& folder, std::string_view text) {
  const fs::path file = find_file(folder, text).value();
  const Descriptor opened(::open(file.c_str(), O_WRONLY));
  const auto flipped = static_cast<char>(text.front() ^ 1);
  ASSERT_EQ(::pwrite(opened.get(), &flipped, 1, static_cast<off_t>(read_file(file).find(text))), 1);
}

class SmallDisks : public ClusterTest {
 protected:
  static constexpr std::size_t budget = 32_MiB;
  SmallDisks() : ClusterTest({.broker_flags = {"--disk-budget", format_size(budget)}}) {}

  void SetUp() override {
    ClusterTest::SetUp();
    ASSERT_EQ(tanist({"pub", "quiet", "a rare message"}).code, 0);
  }

  void churn(std::size_t bytes) {
    Publisher busy = client.publisher("busy");
    const std::string payload(32_KiB, 'x');
    for (std::size_t sent = 0; sent < bytes; sent += payload.size()) busy.publish_async(payload);
    ASSERT_EQ(busy.publish("last").status, Status::committed);
  }

  void wipe(Member member) {
    must(cluster.kill({member}));
    fs::remove_all(cluster.folder(member));
  }

  void await_log(Member member, const std::string& text) {
    await(text,
          [&] { return read_file(cluster.log_file(member)).find(text) != std::string::npos; });
  }

  Outcome offline(const std::string& command, Member member) {
    return run({"tanistd", command, cluster.folder(member)});
  }
  void expect_history() {
    EXPECT_THAT(tanist({"history", "quiet"}).output, ElementsAre("a rare message"));
  }

  Client client = connect();
};

TEST_F(SmallDisks, AQuietTopicOutlivesTenBudgetsOfTrafficAndEveryBrokersReplacement) {
  churn(10 * budget);
  for (const Member member : cluster.brokers()) {
    await("the folder to fit its budget",
          [&] { return bytes_in(cluster.folder(member)) <= budget; });
    wipe(member);
    must(cluster.start({member}));
    churn(budget / 4);
    must(cluster.await_ready());
  }
  expect_history();
  must(cluster.down());
  for (const Member member : cluster.brokers()) EXPECT_EQ(offline("verify", member).errors, "");
}

TEST_F(SmallDisks, AFlippedBitInAPackIsFoundOfflineAndRepairedFromAPeer) {
  churn(budget);
  const Member victim = follower();
  must(cluster.await_ready());
  await("the first segment to retire",
        [&] { return !fs::exists(cluster.folder(victim) / "00000000000000000001.log"); });
  must(cluster.down());
  damage(cluster.folder(victim), "a rare message");
  EXPECT_TRUE(fails_with(offline("verify", victim), 1, "1 kept message(s) are damaged"));

  must(cluster.up());
  await("the repaired copy", [&] {
    return std::ranges::any_of(fs::directory_iterator(cluster.folder(victim)),
                               [](const auto& file) {
                                 return file.path().extension() == ".pack" &&
                                        read_file(file).find("a rare message") != std::string::npos;
                               });
  });
  must(cluster.down());
  EXPECT_EQ(offline("verify", victim).errors, "");
}

TEST_F(SmallDisks, AFlippedBitInARunningLeadersLogIsRepairedBeforeItVotes) {
  const Member victim = leader();
  damage(cluster.folder(victim), "a rare message");
  await_log(victim, "recovered; voting again");
  expect_history();
}

TEST_F(SmallDisks, RotBehindAStaleMarkLosesNothingThatAnotherBrokerHas) {
  must(cluster.kill({broker(3)}));
  ASSERT_EQ(tanist({"pub", "quiet", "on two brokers"}).code, 0);
  const std::string stale_mark = read_file(cluster.folder(broker(1)) / "synced");
  ASSERT_EQ(tanist({"pub", "quiet", "beyond the mark"}).code, 0);
  must(cluster.kill(cluster.brokers()));
  must(write_file(cluster.folder(broker(1)) / "synced", stale_mark));
  damage(cluster.folder(broker(1)), "beyond the mark");

  must(cluster.start({broker(1), broker(3)}));
  await_log(broker(1), "cannot vote until broker 2 answers");
  EXPECT_EQ(tanist({"pub", "quiet", "too early", "--timeout", "2s"}).code, 4);
  must(cluster.up());
  EXPECT_THAT(tanist({"history", "quiet"}).output,
              ElementsAre("a rare message", "on two brokers", "beyond the mark"));
}

TEST_F(SmallDisks, ALeaderWhoseFolderIsRemovedStartsAnewAndRecovers) {
  const Member victim = leader();
  std::error_code refilled;
  fs::remove_all(cluster.folder(victim), refilled);
  await_log(victim, "recovered; voting again");
  expect_history();
}

TEST_F(SmallDisks, FilesThatACleanerRemovesFromARunningBrokerComeBack) {
  churn(budget);
  const Member victim = follower();
  const fs::path folder = cluster.folder(victim);
  await("the first segment to retire",
        [&] { return !fs::exists(folder / "00000000000000000001.log"); });
  for (const char* file : {"identity.json", "ballot", "00000000000000000001.pack"})
    fs::remove(folder / file);
  await("the small files",
        [&] { return fs::exists(folder / "identity.json") && fs::exists(folder / "ballot"); });
  await("the quiet topic's message",
        [&] { return find_file(folder, "a rare message").has_value(); });
  must(cluster.await_ready());
  must(cluster.down());
  EXPECT_EQ(offline("verify", victim).errors, "");
}

TEST_F(SmallDisks, DamageThatReopeningTheFolderDoesNotRepairStopsTheBroker) {
  const Member victim = follower();
  must(cluster.kill({victim}));
  fs::create_symlink("nowhere", cluster.folder(victim) / "00000000000000000009.pack");
  std::ignore = cluster.start({victim});  // It may end before it is seen to listen.
  await_log(victim, "cannot use the data folder");
  await("the exit", [&] { return !cluster.is_running(victim); });
}

TEST_F(SmallDisks, FollowersThatStallOrDieMakeAFeedWaitAndRejectNothing) {
  Publisher feed = client.publisher("feed");
  for (const bool kills : {false, true}) {
    const Member first = leader();
    const Members followers{broker(first.id % 3 + 1), broker((first.id + 1) % 3 + 1)};
    const std::size_t logged = read_file(cluster.log_file(first)).size();
    must(kills ? cluster.kill(followers) : cluster.pause(followers));
    std::atomic<int> uncommitted = 0;
    std::atomic<bool> has_paused = false;
    std::jthread sender([&] {
      // Densely, since the moment before the leader pauses is short.
      for (int sent = 0; !has_paused && sent < 50'000; ++sent, std::this_thread::sleep_for(1ms)) {
        ++uncommitted;
        feed.publish_async("m", [&](const Receipt& receipt) {
          EXPECT_EQ(receipt.status, Status::committed) << receipt.cause;
          --uncommitted;
        });
      }
    });
    await("the pause", [&] {
      return read_file(cluster.log_file(first)).find("paused", logged) != std::string::npos;
    });
    has_paused = true;
    sender.join();
    must(kills ? cluster.start(followers) : cluster.resume(followers));
    await("every receipt", [&] { return uncommitted == 0; });
    must(cluster.await_ready());
  }
}

TEST_F(SmallDisks, ABrokerWhoseSyncFailsStopsAndSaysWhy) {
  // A new broker makes its first segment when a leader reaches it. /dev/null cannot be synced.
  const Member victim = follower();
  const fs::path segment = cluster.folder(victim) / "00000000000000000001.log";
  must(cluster.kill(cluster.brokers()));
  fs::remove_all(cluster.folder(victim));
  must(cluster.start({victim}));
  await_log(victim, "recovering");
  fs::create_symlink("/dev/null", segment);
  Process process = *cluster.process(victim);
  must(cluster.start(cluster.brokers()));
  await("the exit", [&] { return !process.is_running(); });
  await_log(victim, "cannot sync " + segment.string());
  expect_history();

  fs::remove(segment);
  must(cluster.up());
  await_log(victim, "recovered; voting again");
}

TEST_F(SmallDisks, WithTwoOfThreeWipedNoClusterFormsAndTheLogSaysWhatToDo) {
  churn(budget);
  const Member survivor = leader();
  must(cluster.kill({survivor}));
  for (const Member member : cluster.brokers()) {
    if (member.id != survivor.id) wipe(member);
  }
  must(cluster.start(cluster.brokers()));
  await_log(broker(survivor.id % 3 + 1), "tanistd declare-survivor");
  EXPECT_EQ(tanist({"pub", "quiet", "too early", "--timeout", "2s"}).code, 4);

  EXPECT_TRUE(fails_with(offline("declare-survivor", survivor), 1, "is in use"));
  must(cluster.kill({survivor}));
  EXPECT_EQ(offline("declare-survivor", survivor).code, 0);
  must(cluster.up());
  wipe(survivor);
  expect_history();
}

struct OneSmallDisk : ClusterTest {
  OneSmallDisk() : ClusterTest({.brokers = 1, .broker_flags = {"--min-free", "4MiB"}}) {}
  void SetUp() override {}
};

TEST_F(OneSmallDisk, ThatFillsRejectsClearlyAndResumesWhenThereIsRoom) {
  // The mount is seen only by this process and its children.
  const fs::path folder = cluster.folder(broker(1));
  fs::create_directory(folder);
  if (::unshare(CLONE_NEWNS) != 0 ||
      ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
      ::mount("tanist", folder.c_str(), "tmpfs", 0, "size=16m") != 0) {
    GTEST_SKIP() << "mounting a small disk needs root: " << system_message(errno);
  }
  must(cluster.up());
  EXPECT_EQ(tanist({"pub", "t", "before"}).code, 0);
  EXPECT_FALSE(write_file(folder / "filler", std::string(16_MiB, 'x')));
  await("the broker to notice", [&] {
    return read_file(cluster.log_file(broker(1))).find("nearly full") != std::string::npos;
  });
  EXPECT_TRUE(fails_with(tanist({"pub", "t", "no room"}), 1, "disks are full"));
  fs::remove(folder / "filler.new");
  await("room", [&] { return tanist({"pub", "t", "after"}).code == 0; });
  EXPECT_THAT(tanist({"history", "t"}).output, ElementsAre("before", "after"));
  must(cluster.down());
  ::umount(folder.c_str());
}

/// tests/fixtures/format-1 was written by the first version, and every later one must open it.
struct StoredFolder : OneSmallDisk {
  void SetUp() override {
    fs::copy(fs::path(TANIST_FIXTURES) / "format-1", cluster.folder(broker(1)));
  }
};

TEST_F(StoredFolder, OfFormatOneOpensWhole) {
  EXPECT_EQ(run({"tanistd", "verify", cluster.folder(broker(1))}).errors, "");
  must(cluster.up());
  EXPECT_THAT(tanist({"history", "packed"}).output, ElementsAre("Spurs", "Warriors"));
  EXPECT_THAT(tanist({"history", "logged"}).output, ElementsAre("Eagles"));
  Client client = connect();
  EXPECT_EQ(client.set_retention("packed", {}).retention.messages, 2U);
  EXPECT_EQ(client.owners("packed").claims.at(0).strength, 7);
  EXPECT_EQ(client.owners("packed").last_handover->cause, Cause::disconnected);
  EXPECT_EQ(client.durables().at(0).lag, 1U);
  const Message key = client.subscribe("packed", {.start = LastKey{}}).next(patience).value();
  EXPECT_EQ(std::tuple(key.payload(), key.header("k"), key.mark()),
            std::tuple("Warriors", "v", 30));
}

TEST_F(StoredFolder, OfANewerFormatIsRefusedAndLeftUntouched) {
  const fs::path folder = cluster.folder(broker(1));
  must(write_file(folder / "identity.json", R"({"version":3})"));
  const std::size_t before = bytes_in(folder);
  EXPECT_ERROR(cluster.up(), "it is in format 3, and this tanistd reads format 2");
  EXPECT_EQ(bytes_in(folder), before);
}

struct FewSessions : ClusterTest {
  FewSessions()
      : ClusterTest(
            {.brokers = 1, .broker_flags = {"--max-sessions", "2", "--max-subscriptions", "1"}}) {}
};

TEST_F(FewSessions, AClientOrASubscriptionBeyondTheLimitIsToldWhichOne) {
  Client first = connect();
  const Subscription only = first.subscribe("t");
  EXPECT_THAT([&] { return first.subscribe("t"); },
              testing::ThrowsMessage<Exception>(HasSubstr("--max-subscriptions")));
  Client second = connect();
  second.status();
  EXPECT_TRUE(fails_with(tanist({"topics", "--timeout", "1h"}), 1, "--max-sessions"));
}

}  // namespace
}  // namespace tanist::deploy
