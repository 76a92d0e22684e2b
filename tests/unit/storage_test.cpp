#include <sys/mman.h>

#include <future>

#include "broker/server/posix_disk.hpp"
#include "broker/storage/log.hpp"
#include "broker/storage/recovery.hpp"
#include "coordination/base/time.hpp"
#include "coordination/wire/binary.hpp"
#include "deploy/cluster/sandbox.hpp"
#include "tests/matchers.hpp"
#include "tests/sim/fake_disk.hpp"
#include "tests/unit/hex.hpp"

namespace tanist::storage {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr LogConfig tiny{.budget = {3600},
                         .tail_cache_bytes = 0,
                         .cold_cache_bytes = 0,
                         .read_ahead_bytes = 64,
                         .padding_bytes = 0};

Log open_log(Disk& disk) {
  auto recovered = recover(disk, true);
  return {tiny, recovered->ballot, std::move(recovered->catalog)};
}

void sync(Log& log, Disk& disk) {
  for (; const auto job = log.take_write(); log.on_written()) ASSERT_OK(perform(*job, disk));
}

void fill(Log& log, Disk& disk, Epoch epoch, std::string_view letters) {
  for (const char letter : letters) log.append(epoch, Bytes(std::string(10, letter)));
  sync(log, disk);
}

/// The first letter of each entry.
std::string read_all(Log& log, Disk& disk) {
  std::string letters;
  for (Index index{1}; index <= log.last().index; index = index + 1) {
    if (log.fetch(index) == nullptr && !log.on_read(*perform(*log.next_read(), disk)))
      return letters + "!";
    letters += log.fetch(index)->data.view().front();
  }
  return letters;
}

std::string reopen_and_read(Disk& disk) {
  Log log = open_log(disk);
  return read_all(log, disk);
}

/// The same contract for the fake disk and the real one.
class AnyDisk : public testing::TestWithParam<bool> {
 protected:
  deploy::TemporaryFolder folder;
  Result<server::PosixDisk> real = server::PosixDisk::open(folder.path() / "a" / "b");
  sim::FakeDisk fake;
  Disk& disk = GetParam() ? static_cast<Disk&>(*real) : fake;
};

INSTANTIATE_TEST_SUITE_P(Storage, AnyDisk, testing::Bool(),
                         [](const auto& real) { return real.param ? "Real" : "Fake"; });

TEST_P(AnyDisk, FilesAreWrittenCutRenamedAndRemoved) {
  const std::vector<std::string_view> parts(3000, "ab");
  ASSERT_OK(disk.write("one", 0, parts));
  EXPECT_EQ(disk.read("one", 5997, 100)->view(), "bab");
  ASSERT_OK(disk.truncate("one", 3));
  ASSERT_OK(replace_file(disk, "two", "old"));
  ASSERT_OK(disk.rename("one", "two"));
  EXPECT_EQ(disk.read("two", 0, Disk::whole_file)->view(), "aba");
  EXPECT_FALSE(disk.read("one", 0, 1));
  ASSERT_OK(disk.remove("two"));
  EXPECT_THAT(*disk.list(), IsEmpty());
}

TEST_P(AnyDisk, TheLogAndTheBallotComeBackAfterACutAcrossSegments) {
  ASSERT_OK(prepare_folder(disk, true));
  Log log = open_log(disk);
  fill(log, disk, Epoch{1}, "abcdefghij");
  log.set_ballot({Epoch{2}, BrokerId{3}});
  EXPECT_FALSE(log.ballot_is_synced());
  log.cut_after(Index{4});
  fill(log, disk, Epoch{2}, "XYZ");
  EXPECT_EQ(read_all(log, disk), "abcdXYZ");

  Log reopened = open_log(disk);
  EXPECT_EQ(read_all(reopened, disk), "abcdXYZ");
  EXPECT_EQ(reopened.ballot(), (Ballot{Epoch{2}, BrokerId{3}}));
  EXPECT_EQ(reopened.catalog().last_within({Epoch{1}, Index{99}}), (Position{Epoch{1}, Index{4}}));
}

class Storage : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(prepare_folder(disk, true));
    log.emplace(open_log(disk));
    fill(*log, disk, Epoch{1}, "abcde");  // Three in the first segment, and two in the second.
  }

  sim::FakeDisk disk;
  std::optional<Log> log;
  const std::string first_segment = segment_file(Index{1});
  const std::string last_segment = segment_file(Index{4});
};

TEST_F(Storage, FilesHaveTheDocumentedBytes) {
  EXPECT_EQ(hex(disk.read(first_segment, 0, 66)->view()),
            "54414e4953544c47010000000000000000000000000000000000000025e2b49f"
            "d8249c480a0000000100000000000000010000000000000061616161616161616161");
  EXPECT_EQ(hex(encode_ballot({Epoch{3}, BrokerId{2}})),
            "54414e4953544241010000000300000000000000020000000000cad8e0fc");
}

TEST_F(Storage, AWriteThatWasCutMeanwhileVouchesOnlyForWhatIsLeft) {
  log->append(Epoch{1}, Bytes("f"));
  const auto job = log->take_write();
  log->cut_after(Index{5});
  log->append(Epoch{2}, Bytes("G"));
  ASSERT_OK(perform(*job, disk));
  log->on_written();
  EXPECT_EQ(log->synced(), Index{5});
  sync(*log, disk);
  EXPECT_EQ(reopen_and_read(disk), "abcdeG");
}

TEST_F(Storage, APowerCutAtAnyStepOfAWriteKeepsWhatWasSyncedAndTheVote) {
  log->set_ballot({Epoch{2}});
  log->cut_after(Index{2});
  for (const char* data : {"V", "W", "X", "Y", "Z"}) log->append(Epoch{2}, Bytes(data));
  const auto job = log->take_write();
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    sim::FakeDisk cut = disk;
    Random random(seed);
    cut.fail_after(seed % 20);
    const bool finished = bool(perform(*job, cut));
    cut.fail_after(std::nullopt);
    cut.cut_power(random);
    Log reopened = open_log(cut);
    const std::string letters = read_all(reopened, cut);
    EXPECT_THAT(letters, testing::MatchesRegex(finished ? "abVWXYZ" : "ab(c?d?e?|V?W?X?Y?Z?)"))
        << seed;
    EXPECT_FALSE(reopened.ballot().recovering) << seed;
  }
}

TEST_F(Storage, AVoteThatAKilledBrokerFindsAtItsNextStartSurvivesAPowerCut) {
  log->set_ballot({Epoch{2}, BrokerId{3}});
  const auto job = log->take_write();
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    sim::FakeDisk killed = disk;
    Random random(seed);
    killed.fail_after(seed % 10);
    std::ignore = perform(*job, killed);
    killed.fail_after(std::nullopt);
    const Ballot found = open_log(killed).ballot();
    killed.cut_power(random);
    EXPECT_EQ(open_log(killed).ballot(), found) << seed;
  }
}

TEST_F(Storage, ATornTailIsCutAndReportedAtAnyByte) {
  log->append(Epoch{1}, Bytes("unsynced"));
  const std::size_t synced_size = disk.size_of(last_segment);
  sync(*log, disk);
  ASSERT_OK(mark_synced(disk, Index{5}));
  for (std::size_t size = synced_size + 1; size < disk.size_of(last_segment); ++size) {
    sim::FakeDisk torn = disk;
    torn.cut_file(last_segment, size);
    const auto recovered = recover(torn, true);
    EXPECT_THAT(recovered->warnings, ElementsAre(HasSubstr("torn tail")));
    EXPECT_FALSE(recovered->ballot.recovering);
    EXPECT_EQ(reopen_and_read(torn), "abcde");
  }
}

TEST_F(Storage, AnyFlippedBitBeyondAStaleMarkIsALostTailEvenAfterAnotherRestart) {
  ASSERT_OK(mark_synced(disk, Index{3}));
  for (std::size_t bit = 0; bit < disk.size_of(last_segment) * 8; ++bit) {
    sim::FakeDisk damaged = disk;
    damaged.flip_bit(last_segment, bit);
    ASSERT_TRUE(recover(damaged, true)->ballot.lost_tail) << bit;
    EXPECT_TRUE(recover(damaged, true)->ballot.lost_tail) << bit;
  }
}

TEST_F(Storage, AMissingMarkCannotVouchForTheLog) {
  log->set_ballot({Epoch{1}});
  sync(*log, disk);
  disk.lose_file(synced_file);
  EXPECT_TRUE(recover(disk, true)->ballot.lost_tail);
}

TEST_F(Storage, ALastSegmentThatVanishesIsMissedEvenAfterAPowerCut) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    sim::FakeDisk cut = disk;
    Random random(seed);
    cut.cut_power(random);
    cut.lose_file(last_segment);
    EXPECT_TRUE(recover(cut, true)->ballot.recovering) << seed;
  }
}

TEST(OnlySegment, ThatVanishesIsMissedAlthoughACheckpointCoversItsFirstWrite) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    sim::FakeDisk disk;
    ASSERT_OK(prepare_folder(disk, true));
    Recovered empty = *recover(disk, true);
    Log log({}, empty.ballot, empty.catalog);
    const auto append = [&] {
      log.append(Epoch{1}, Bytes("entry"));
      sync(log, disk);
    };
    const bool comes_first = seed % 2 == 0;
    append();
    if (comes_first) append();
    log.on_task_begun(Log::TaskKind::compaction);
    sync(log, disk);
    ASSERT_OK(save_checkpoint(disk, {{Epoch{1}, Index{1}}, Bytes("state")}));
    if (!comes_first) append();

    Random random(seed);
    disk.cut_power(random);
    disk.lose_file(segment_file(Index{1}));
    EXPECT_TRUE(recover(disk, true)->ballot.recovering) << seed;
  }
}

TEST(RealDisk, AFileThatIsRemovedUnderItsWriterFailsItsSync) {
  const deploy::TemporaryFolder folder;
  auto disk = server::PosixDisk::open(folder.path());
  ASSERT_OK(mark_synced(*disk, Index{1}));
  std::filesystem::remove(folder.path() / synced_file);
  EXPECT_ERROR(disk->sync(synced_file), "has been removed");
}

TEST(RealDisk, AWritePastTheCacheChangesJustItsOwnBytes) {
  const deploy::TemporaryFolder folder;
  auto disk = server::PosixDisk::open(folder.path());
  disk->bypass_cache(true);
  std::string bytes;
  for (int number = 0; bytes.size() < 5_MiB; ++number) bytes += std::to_string(number);
  std::string expected;
  // Aligned or not at either end, inside the file and beyond it, and with a small write between.
  for (const auto& [position, size] :
       std::vector<std::pair<std::size_t, std::size_t>>{{0, 1_MiB},
                                                        {1_MiB, 5_MiB - 1},
                                                        {7, 512_KiB},
                                                        {8_KiB, 9},
                                                        {4095, 1_MiB + 1},
                                                        {6_MiB - 1, 1_MiB}}) {
    const std::string_view all = std::string_view(bytes).substr(0, size);
    const std::vector<std::string_view> parts{all.substr(0, 3), {}, all.substr(3), {}};
    ASSERT_OK(disk->write("file", position, parts));
    ASSERT_OK(disk->sync("file"));
    expected.replace(position, size, all);
    EXPECT_TRUE(disk->read("file", 0, Disk::whole_file)->view() == expected) << position;
  }
}

TEST(RealDisk, WaitsForADescriptorOnlyWhileItIsToldTo) {
  const deploy::TemporaryFolder folder;
  auto disk = server::PosixDisk::open(folder.path());
  rlimit usual{};
  ::getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{0, usual.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &none);
  const Result<> refused = mark_synced(*disk, Index{1});
  disk->wait_for_descriptors(true);
  auto waiting = std::async(std::launch::async, [&] { return mark_synced(*disk, Index{1}); });
  const std::future_status meanwhile = waiting.wait_for(50ms);
  ::setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_ERROR(refused, "Too many open files");
  EXPECT_EQ(meanwhile, std::future_status::timeout);
  ASSERT_OK(waiting.get());
}

TEST(Checksum, CoversACheckpointOfMoreThanTwoGibibytes) {
  constexpr std::size_t size = 2049_MiB;
  void* const zeros = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(zeros, MAP_FAILED);
  const std::string_view all(static_cast<const char*>(zeros), size);
  EXPECT_EQ(wire::crc32c(all),
            wire::crc32c(all.substr(1025_MiB), wire::crc32c(all.substr(0, 1025_MiB))));
  ::munmap(zeros, size);
}

TEST(Padding, SmallWritesGoOverZerosThatNoRestartTakesForDamage) {
  sim::FakeDisk disk;
  ASSERT_OK(prepare_folder(disk, true));
  LogConfig config = tiny;
  config.padding_bytes = 1_KiB;
  Log log(config, {}, Catalog(Position{}));
  std::string letters;
  for (const char letter : std::string_view("abcdefgh")) {
    fill(log, disk, Epoch{1}, {&letter, 1});
    letters += letter;
    const auto& last = log.catalog().segments().back();
    EXPECT_EQ(disk.size_of(segment_file(last.first)),
              std::max(last.bytes(), config.budget.segment()));
    sim::FakeDisk restarted = disk;
    EXPECT_THAT(recover(restarted, true)->warnings, IsEmpty());
    EXPECT_EQ(reopen_and_read(restarted), letters);
  }
}

TEST_F(Storage, ZerosInPlaceOfSyncedRecordsAreDamage) {
  for (const std::string& file : {first_segment, last_segment}) {
    sim::FakeDisk damaged = disk;
    const std::size_t size = disk.size_of(file);
    damaged.cut_file(file, size - record_header_bytes - 10);
    damaged.cut_file(file, size);
    EXPECT_TRUE(recover(damaged, true)->ballot.recovering) << file;
  }
}

TEST_F(Storage, AnyFlippedBitInSyncedBytesCostsTheVoteAndDeletesNothing) {
  for (const std::string& file : {first_segment, last_segment, std::string(ballot_file)}) {
    for (std::size_t bit = 0; bit < disk.size_of(file) * 8; ++bit) {
      sim::FakeDisk damaged = disk;
      damaged.flip_bit(file, bit);
      ASSERT_TRUE(recover(damaged, true)->ballot.recovering) << file << bit;
      EXPECT_TRUE(recover(damaged, true)->ballot.recovering) << "after another restart";
      EXPECT_GE(damaged.total_bytes(), disk.total_bytes());
    }
  }
}

TEST_F(Storage, DamageThatACheckpointCoversIsNoTornTailAndSparesTheEntriesAfterIt) {
  ASSERT_OK(save_checkpoint(disk, {log->last(), Bytes("state")}));
  disk.flip_bit(last_segment, std::size_t{60} * 8);
  EXPECT_ERROR(recover(disk, false), "the log is damaged");
  ASSERT_OK(declare_survivor(disk));
  const auto compacted = perform(
      CompactionJob{
          .retirement = {.checkpoint = {log->last(), {}}, .is_saved = true, .base = Index{5}},
          .live = {{Epoch{1}, Index{4}}, {Epoch{1}, Index{5}}},
          .pack_bytes = 100},
      disk);
  EXPECT_THAT(compacted->missing, ElementsAre(Position{Epoch{1}, Index{4}}));
}

TEST_F(Storage, AFullDiskGetsBackTheRoomOfDeadPacksEvenIfNoCheckpointFits) {
  ASSERT_OK(archive_segment(disk, Index{1}));
  disk.set_full(true);
  const auto compacted =
      perform(CompactionJob{{.checkpoint = {log->last(), Bytes("state")}, .base = Index{3}}}, disk);
  EXPECT_FALSE(compacted->retired.is_saved);
  EXPECT_THAT(*disk.list(), ElementsAre(last_segment, ballot_file, synced_file));
}

TEST_F(Storage, DamageIsNeverReadAsData) {
  disk.flip_bit(first_segment, std::size_t{90} * 8);
  EXPECT_THAT(read_all(*log, disk), testing::EndsWith("!"));
}

TEST_F(Storage, ALoneBrokerRefusesDamageAndLeavesItUntouched) {
  disk.flip_bit(first_segment, 400);
  const auto files = *disk.list();
  EXPECT_ERROR(recover(disk, false), "no other broker");
  EXPECT_EQ(*disk.list(), files);
}

TEST_F(Storage, ANewerFormatIsRefusedAndLeftUntouched) {
  std::string segment(disk.read(last_segment, 0, Disk::whole_file)->view());
  wire::put_at(segment, 8, std::uint32_t{2});
  wire::put_at(segment, 28, wire::crc32c(std::string_view(segment).substr(0, 28)));
  ASSERT_OK(replace_file(disk, last_segment, segment));
  disk.fail_after(0);
  EXPECT_ERROR(recover(disk, true), "is in format 2");
}

}  // namespace
}  // namespace tanist::storage
