#include "client/mqtt/cluster/journal_topic.hpp"

#include "client/mqtt/state/snapshot_finder.hpp"
#include "client/src/internals.hpp"
#include "coordination/base/names.hpp"
#include "coordination/base/units.hpp"

namespace tanist::mqtt {
namespace {

constexpr const char* hold_name = "$mqtt";

/// A gateway that is further behind has been taken for dead.
constexpr Duration kept_for = 10s;

constexpr std::size_t max_part_bytes = 1_MiB;
constexpr std::chrono::milliseconds longest_read = 10s;

SubscribeOptions from(Start start) {
  return {.start = start,
          .slow = Slow::fail,
          .max_lag = UINT64_MAX,
          .on_gap = [](const Gap&) {},
          .on_rewind = [](const Rewind&) {}};
}

void read_history(Subscription& journal, const std::function<void(const Message&)>& read) {
  while (const std::optional<Message> record = journal.next_until_caught_up(longest_read))
    read(*record);
  if (!journal.has_caught_up())
    throw Exception(Exception::Kind::unreachable, "the cluster has stopped sending the journal");
}

[[noreturn]] void throw_deleted() {
  throw Exception(Exception::Kind::lagging, "the journal was deleted while it was being read");
}

Checkpoint find_snapshot(Client& client) {
  SubscribeOptions options = from(Oldest{});
  options.on_deleted = [](const std::string&) {};
  Subscription journal = client.subscribe(mqtt_journal_topic, options);
  SnapshotFinder finder;
  read_history(journal,
               [&](const Message& part) { finder.add(Offset{part.offset()}, part.payload()); });
  Result<Checkpoint> found = finder.finish(Offset{journal.live_offset()});
  if (found) return std::move(*found);
  throw Exception(
      Exception::Kind::rejected,
      fmt::format("cannot read the MQTT sessions in {0}: {1}. Restore a backup, or begin "
                  "without them after: tanist topic delete '{0}'",
                  mqtt_journal_topic, found.error().message));
}

}  // namespace

void hold_journal(Client& client) {
  client
      .subscribe(mqtt_journal_topic, {.start = Oldest{},
                                      .buffer_bytes = 1_KiB,
                                      .durable = hold_name,
                                      .manual_ack = true,
                                      .hold = true})
      .close();
  client.set_retention(mqtt_journal_topic, {Retention::unlimited, Retention::unlimited, kept_for});
}

std::pair<Checkpoint, Subscription> load_journal(Client& client, std::function<void()> on_readable,
                                                 std::function<void()> on_deleted) {
  Checkpoint checkpoint = find_snapshot(client);
  SubscribeOptions options = from(From{raw(checkpoint.next)});
  options.on_readable = std::move(on_readable);
  options.on_deleted = [then = std::move(on_deleted)](const std::string&) { then(); };
  Subscription journal = client.subscribe(mqtt_journal_topic, std::move(options));
  if (journal.live_offset() < raw(checkpoint.next)) throw_deleted();
  read_history(journal, [&](const Message& record) {
    if (record.offset() != raw(checkpoint.next)) throw_deleted();
    checkpoint.replay(record.payload(), place_of(record));
  });
  return {std::move(checkpoint), std::move(journal)};
}

Place place_of(const Message& record) {
  return {Offset{record.offset()}, Index{client::Internals::entry_of(record)},
          std::chrono::duration_cast<Duration>(record.committed_at().value().time_since_epoch())};
}

void write_snapshot(Client& client, GatewayId gateway, Offset taken_at, std::string_view bytes) {
  const std::size_t part_bytes = std::min(
      max_part_bytes, client::Internals::max_message_bytes(client) - record_overhead_bytes);
  const auto count = static_cast<std::uint32_t>((bytes.size() + part_bytes - 1) / part_bytes);
  Publisher publisher = client.publisher(mqtt_journal_topic, {.shared = true});

  // One at a time, so that the records of connections get through between them.
  for (std::uint32_t index = 0; index < count; ++index) {
    const Receipt receipt = publisher.publish(
        encode_record(SnapshotPart{gateway, taken_at, index, count,
                                   std::string(bytes.substr(index * part_bytes, part_bytes))}));
    if (receipt.status != Status::committed) {
      throw Exception(
          Exception::Kind::rejected,
          fmt::format("a part ended as {}: {}", to_string(receipt.status), receipt.cause));
    }
  }
  hold_journal(client);  // In case somebody has released it.
  client.seek_durable(hold_name, From{raw(taken_at)});
}

}  // namespace tanist::mqtt
