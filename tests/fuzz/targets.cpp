#include "tests/fuzz/targets.hpp"

#include "broker/history/indexing.hpp"
#include "broker/history/jobs.hpp"
#include "broker/history/retention.hpp"
#include "broker/node/verify.hpp"
#include "broker/storage/packs.hpp"
#include "broker/storage/recovery.hpp"
#include "broker/topics/reports.hpp"
#include "client/src/core/time_parser.hpp"
#include "coordination/base/text.hpp"
#include "coordination/wire/batch.hpp"
#include "coordination/wire/codec.hpp"
#include "coordination/wire/peer_protocol.hpp"
#include "tests/mqtt/sim/bad_input.hpp"
#include "tests/sim/fake_disk.hpp"

namespace tanist::fuzz {
namespace {

void frames(std::string_view bytes) {
  wire::Unpacker unpacker;
  unpacker.add(Bytes(std::string(bytes.substr(0, bytes.size() / 3))));
  unpacker.add(Bytes(std::string(bytes.substr(bytes.size() / 3))));
  for (auto frame = unpacker.next(); frame && *frame; frame = unpacker.next()) {
    // Tagged fields come last, and those that are not known are dropped.
    const auto round_trip = [&](const auto& decoded) {
      if (!decoded) return;
      const wire::Frame again = wire::codec::encode(*decoded, Level::one);
      CHECK((*frame)->head.view().starts_with(again.head.view()) && again.body == (*frame)->body);
    };
    round_trip(wire::decode_request(**frame));
    round_trip(wire::decode_reply(**frame));
    round_trip(wire::decode_peer_message(**frame));
  }
}

void typed_time(std::string_view text) {
  // The clocks change every week, so that a random date may well meet a change.
  const auto zone = [](WallTime at) { return at.time_since_epoch() / 168h % 2 == 0 ? 0s : 3600s; };
  const auto read = client::read_time(text, WallTime(1'798'380'000s), zone);
  CHECK(read || is_printable(read.error().message));
}

void batch(std::string_view bytes) {
  std::string sealed;
  wire::put(sealed, wire::crc32c(bytes));
  sealed += bytes;
  const auto summary = wire::check_batch(sealed);
  wire::BatchReader reader(sealed);
  std::size_t count = 0;
  while (reader.next()) ++count;
  CHECK(!summary || summary->count == count);
}

void segment(std::string_view bytes) {
  std::string file = storage::segment_header({}) + std::string(bytes);
  for (std::size_t at = storage::segment_header_bytes;
       at + storage::record_header_bytes <= file.size();) {
    const std::size_t size = storage::stated_record_size(std::string_view(file).substr(at));
    wire::put_at(file, at, wire::crc32c(std::string_view(file).substr(at + 4, size - 4)));
    at += size;
  }
  sim::FakeDisk disk;
  CHECK(storage::prepare_folder(disk, true));
  CHECK(replace_file(disk, storage::segment_file(Index{1}), file));
  CHECK(replace_file(disk, storage::pack_file({}), file));
  std::ignore = node::verify_folder(disk);
  const auto first = storage::recover(disk, true);
  const auto second = storage::recover(disk, true);
  CHECK(second->warnings.empty() && second->catalog.last() == first->catalog.last());
}

/// Whatever `summarise` accepts is written again as a compact block, as a compaction does.
void block(std::string_view bytes) {
  storage::Entry given{{Epoch{1}, Index{1}}, Bytes(std::string(bytes))};
  for (history::BlockReader reader(given); const history::Row* row = reader.next();)
    given.position.index = row->stamp.entry;
  const auto summary = history::summarise(given);
  if (!summary) return;

  history::BlockBuilder builder(summary->topic);
  for (history::BlockReader reader(given); const history::Row* row = reader.next();)
    builder.add(*row);
  const storage::Entry copy{given.position, builder.finish()};
  const auto copied = history::summarise(copy);
  // A varint holds only so much, and no log gets that far.
  if (raw(summary->span.first) >> 63U != 0) return;
  CHECK(copied && copied->span == summary->span && copied->usage.bytes == summary->usage.bytes);
  history::BlockReader again(copy);
  for (history::BlockReader reader(given); const history::Row* row = reader.next();) {
    const history::Row* same = again.next();
    CHECK(same->stamp.stored_at == row->stamp.stored_at && same->publisher == row->publisher);
    CHECK(again.batch() == wire::put_together(row->parts));
  }
}

storage::Entry sample_block(Offset first) {
  const Bytes messages = wire::batch_of_one({"Lakers"});
  history::BlockBuilder builder("t");
  for (const char* publisher : {"p", "q", "p"}) {
    builder.add({first,
                 {Index{raw(first) + 1}, 1000 + raw(first)},
                 publisher,
                 wire::take_apart(messages.view())});
    first = first + 1;
  }
  return {{Epoch{1}, builder.last_entry()}, builder.finish()};
}

/// Writes a pack with two runs, and gives its number.
storage::PackId write_sample_pack(sim::FakeDisk& disk) {
  history::RepairJob job{{Epoch{1}, Index{100}}, {}};
  for (const std::uint64_t first : {0U, 3U, 9U})
    job.blocks.emplace_back(Generation{1}, sample_block(Offset{first}));
  return perform(job, disk)->runs.at(0).pack;
}

/// Puts right the checksums of the lists, and then that of the directory. See docs/disk-format.md.
void seal_index(std::string& file) {
  constexpr std::size_t header_bytes = 20;
  constexpr std::size_t runs_start = header_bytes + 36;
  constexpr std::size_t run_bytes = 67;
  constexpr std::size_t list_checksum_at = 60;
  constexpr std::size_t handle_bytes = 40;
  if (file.size() < header_bytes) return;
  const auto from = [&file](std::size_t at) {
    return std::string_view(file).substr(std::min(at, file.size()));
  };
  const std::size_t size = wire::Reader(from(12)).get<std::uint32_t>();
  const std::size_t end = std::min(header_bytes + size, file.size());
  for (std::size_t run = runs_start, list = end; run + run_bytes <= end; run += run_bytes) {
    const std::size_t list_bytes =
        handle_bytes * wire::Reader(from(run + list_checksum_at + 4)).get<std::uint16_t>();
    wire::put_at(file, run + list_checksum_at, wire::crc32c(from(list).substr(0, list_bytes)));
    list += list_bytes;
  }
  wire::put_at(file, 16, wire::crc32c(from(header_bytes).substr(0, size)));
}

void index(std::string_view bytes) {
  sim::FakeDisk disk;
  const storage::PackId pack = write_sample_pack(disk);
  std::string file(bytes);
  seal_index(file);
  CHECK(history::write_index(disk, pack, file));
  CHECK(history::scan_records(disk, pack, [](const storage::Entry&, std::size_t) {}));
  const auto read = history::read_index(disk, pack);
  for (const history::Run& run : read->value_or(history::PackIndex{}).runs) {
    for (const auto from : {std::optional<Offset>(), {run.span.first}, {run.span.end - 1}}) {
      const auto done = perform(history::ReadJob{{{run, from, 1_KiB}}, false}, disk);
      const history::WasRead::Outcome& outcome = done->outcomes.at(0);
      CHECK(outcome.is_damaged || !(from ? outcome.blocks.empty() : outcome.list.empty()));
    }
  }
}

void checkpoint(std::string_view bytes) {
  const storage::Checkpoint given{{Epoch{1}, Index{100}}, Bytes(std::string(bytes))};
  CHECK(storage::parse_checkpoint(Bytes(storage::checkpoint_header(given) + std::string(bytes))));
  std::ignore = storage::parse_checkpoint(given.state);
  auto state = topics::State::restore(given);
  if (!state) return;
  CHECK(state->level() > Level::one || state->listed_entries().size() == state->usage().batches);
  std::string topic_before;
  std::string durable_before;
  wire::TopicsReport page;
  report_topics(*state, topic_before, {}, {}, page);
  for (const auto& topic : page.topics) report_owners(*state, topic.topic);
  report_durables(*state, durable_before);
  storage::Log log({}, {}, {});
  history::Store store(*state, log, {});
  const topics::TrimTopics trims{
      history::TrimPlanner(store, state->metadata(), {}, 1_KiB).plan({}, 0).trims};
  CHECK(state->apply({{Epoch{1}, Index{101}}, encode(topics::Command(trims))}));
  CHECK(topics::State::restore(state->snapshot()));
}

/// It takes the first two messages of "t" through every step, and one of them dies.
std::vector<topics::Command> life_of_a_group(const Bytes& dead_letter) {
  const wire::GroupId id{"g", "t"};
  const topics::ClaimKey worker{SessionId{2}, HandleId{1}};
  const topics::Span first{Offset{0}, Offset{1}};
  const topics::Span second{Offset{1}, Offset{2}};
  const topics::Span both{first.first, second.end};
  const topics::PartitionChange run{"t",
                                    both.end,
                                    2,
                                    {{both, topics::OpenJobs{}},
                                     {both, topics::AssignJobs{}},
                                     {both, topics::BeginJobs{}},
                                     {first, topics::GiveUpJobs{"no"}},
                                     {second, topics::RetryJobs{true, {1, 1s}}}}};
  const topics::PartitionChange death{.topic = "t", .changes = {{first, topics::SettleJobs{}}}};
  return {topics::SetGroup{id, {"k", false, 2, 1s, 1s, "d"}},
          topics::OpenClaim{worker, {id.key(), "w", 0, wire::ClaimKind::worker, 1s}},
          topics::UpdateJobs{"g", worker, topics::ReportTag{}, {run}},
          topics::StoreBatch{.topic = "d",
                             .count = 1,
                             .batch = dead_letter,
                             .jobs = topics::UpdateJobs{.group = "g", .partitions = {death}}},
          topics::RedriveGroup{"g"},
          topics::EndClaim{worker, topics::Cause::closed},
          topics::DeleteGroup{"g"}};
}

}  // namespace

const std::map<std::string, Target>& targets() {
  static const std::map<std::string, Target> all{{"time", typed_time},
                                                 {"frame", frames},
                                                 {"batch", batch},
                                                 {"segment", segment},
                                                 {"block", block},
                                                 {"index", index},
                                                 {"checkpoint", checkpoint},
                                                 {"mqtt", [](std::string_view bytes) { mqtt::sim::run_bytes(bytes); }}};
  return all;
}

std::string sample_for(const std::string& target) {
  if (target == "mqtt") return mqtt::sim::sample_conversation();
  if (target == "time") return "2026-12-27T14:00:00.5+01:00";
  if (target == "block") return std::string(sample_block(Offset{5}).data.view());
  if (target == "index") {
    sim::FakeDisk disk;
    const std::string file = history::index_file(write_sample_pack(disk));
    return std::string(disk.read(file, 0, sim::FakeDisk::whole_file)->view());
  }
  wire::BatchBuilder builder;
  builder.add({"Lakers"});
  const Bytes messages = builder.finish();
  if (target == "batch") return std::string(messages.view().substr(4));
  if (target == "frame") {
    wire::Packer packer;
    packer.add(wire::encode(wire::Request(wire::Publish{{}, {}, {}, messages})));
    return std::string(packer.take_packets().at(0).view());
  }

  const topics::ClaimKey key{SessionId{1}, HandleId{1}};
  std::string records;
  topics::State state;
  std::vector<topics::Command> commands{
      topics::OpenClaim{key, {"t", "p", 0, wire::ClaimKind::exclusive, 1s}},
      topics::StoreBatch{{key}, "t", "p", Offset{0}, 1, 0, messages},
      topics::StoreBatch{{key}, "t", "p", Offset{1}, 1, 0, messages},
      topics::SetRetention{"t", {1}}};
  if (target == "segment")
    std::ranges::copy(life_of_a_group(messages), std::back_inserter(commands));
  for (const topics::Command& command : commands) {
    const storage::Entry entry{{Epoch{1}, state.applied() + 1}, encode(command)};
    records += storage::record_header(entry) + std::string(entry.data.view());
    CHECK(state.apply(entry));
  }
  return target == "segment" ? records : std::string(state.snapshot().state.view());
}

}  // namespace tanist::fuzz
