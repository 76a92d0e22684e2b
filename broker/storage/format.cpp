#include "broker/storage/format.hpp"

#include "coordination/base/units.hpp"
#include "coordination/wire/codec.hpp"

namespace tanist::storage {
namespace {

using wire::crc32c;
using wire::put;

constexpr std::string_view segment_magic = "TANISTLG";
constexpr std::string_view ballot_magic = "TANISTBA";
constexpr std::string_view synced_magic = "TANISTSY";
constexpr std::string_view checkpoint_magic = "TANISTCP";
constexpr std::string_view pack_magic = "TANISTPK";
constexpr std::string_view configuration_mark("\0\0\0\0", 4);
constexpr std::size_t checksum_bytes = 4;
constexpr std::size_t checkpoint_header_bytes = 36;

/// A block is a magic, a version, some fields, and a checksum of all that.
std::string seal(std::string_view magic, std::uint32_t version, std::string_view fields) {
  std::string block(magic);
  put(block, version);
  block.append(fields);
  put(block, crc32c(block));
  return block;
}

struct Block {
  std::uint32_t version;
  std::string_view fields;
};

Result<Block> unseal(std::string_view block, std::string_view magic,
                     std::uint32_t highest_version) {
  const std::string_view covered = block.substr(0, block.size() - checksum_bytes);
  wire::Reader reader(covered);
  if (reader.take(magic.size()) != magic ||
      wire::Reader(block.substr(covered.size())).get<std::uint32_t>() != crc32c(covered)) {
    return fail(Errc::corrupt, "fails its checksum");
  }
  const auto version = reader.get<std::uint32_t>();
  if (version >= 1 && version <= highest_version) return Block{version, reader.rest()};
  return fail(Errc::refused, "is in format {}, and this tanistd reads format {}", version,
              highest_version);
}

/// Of version 1.
std::string seal_block(std::string_view magic, auto... fields) {
  std::string bytes;
  (put(bytes, fields), ...);
  return seal(magic, 1, bytes);
}

Result<> open_block(std::string_view block, std::string_view magic, auto&... fields) {
  const Result<Block> opened = unseal(block, magic, 1);
  TRY(opened);
  wire::Reader reader(opened->fields);
  ((fields = reader.get<std::remove_reference_t<decltype(fields)>>()), ...);
  if (!reader.finished()) return fail(Errc::corrupt, "has the wrong size");
  return {};
}

/// The fields of a ballot. Its block's version is the level.
struct BallotRecord {
  Epoch epoch;
  BrokerId vote;
  // A lost tail is both flags at once, which a 0.1 broker safely takes for recovering.
  bool recovering;
  bool survivor;
  wire::Tagged<1, bool> has_peers;
  wire::Tagged<2, Index> synced;
};

template <class Id>
std::optional<Id> number_in(std::string_view file, std::string (*name_of)(Id)) {
  const auto number = parse_count(file.substr(0, file.find('.')));
  if (!number || name_of(Id{*number}) != file) return std::nullopt;
  return Id{*number};
}

}  // namespace

std::string segment_file(Index first) { return fmt::format("{:020}.log", raw(first)); }
std::optional<Index> first_index_of(std::string_view file) { return number_in(file, segment_file); }
std::string pack_file(PackId pack) { return fmt::format("{:020}.pack", raw(pack)); }
std::optional<PackId> pack_id_of(std::string_view file) { return number_in(file, pack_file); }

std::string segment_header(Position previous) {
  return seal_block(segment_magic, previous.epoch, previous.index);
}

Result<Position> parse_segment_header(std::string_view bytes) {
  Position previous;
  TRY(open_block(bytes.substr(0, segment_header_bytes), segment_magic, previous.epoch,
                 previous.index));
  return previous;
}

std::string checkpoint_header(const Checkpoint& checkpoint) {
  return seal_block(checkpoint_magic, checkpoint.position.epoch, checkpoint.position.index,
                    crc32c(checkpoint.state.view()));
}

Result<Checkpoint> parse_checkpoint(const Bytes& bytes) {
  Position position;
  std::uint32_t checksum = 0;
  TRY(open_block(bytes.view().substr(0, checkpoint_header_bytes), checkpoint_magic, position.epoch,
                 position.index, checksum));
  Bytes state = bytes.slice(checkpoint_header_bytes);
  if (crc32c(state.view()) != checksum) return fail(Errc::corrupt, "fails its checksum");
  return Checkpoint{position, std::move(state)};
}

std::string pack_footer(const std::vector<Slot>& slots) {
  std::string footer;
  for (const Slot& slot : slots) {
    put(footer, slot.position.epoch);
    put(footer, slot.position.index);
    put(footer, slot.start);
    put(footer, slot.size);
  }
  return footer + seal_block(pack_magic, static_cast<std::uint32_t>(slots.size()), crc32c(footer));
}

Result<std::size_t> parse_footer_size(std::string_view trailer) {
  std::uint32_t count = 0;
  std::uint32_t checksum = 0;
  TRY(open_block(trailer, pack_magic, count, checksum));
  return count * slot_bytes + pack_trailer_bytes;
}

Result<std::vector<Slot>> parse_pack_footer(std::string_view footer) {
  const std::string_view list = footer.substr(0, footer.size() - pack_trailer_bytes);
  std::uint32_t count = 0;
  std::uint32_t checksum = 0;
  TRY(open_block(footer.substr(list.size()), pack_magic, count, checksum));
  if (list.size() != count * slot_bytes || crc32c(list) != checksum) {
    return fail(Errc::corrupt, "fails its checksum");
  }
  wire::Reader reader(list);
  std::vector<Slot> slots(count);
  for (Slot& slot : slots) {
    slot = {{reader.get<Epoch>(), reader.get<Index>()},
            reader.get<std::uint32_t>(),
            reader.get<std::uint32_t>()};
  }
  return slots;
}

std::string encode_ballot(const Ballot& ballot) {
  const BallotRecord record{ballot.epoch,
                            ballot.vote,
                            ballot.recovering || ballot.lost_tail,
                            ballot.survivor || ballot.lost_tail,
                            ballot.has_peers,
                            ballot.synced};
  return seal(ballot_magic, raw(ballot.level),
              wire::codec::encode(record, ballot.level).head.view());
}

Result<Ballot> parse_ballot(const Bytes& bytes) {
  const Result<Block> block = unseal(bytes.view(), ballot_magic, raw(highest_level));
  TRY(block);
  BallotRecord record{};
  if (!wire::codec::Decoder(block->fields, {}).read_whole(record))
    return fail(Errc::corrupt, "has the wrong size");
  const bool lost_tail = record.recovering && record.survivor;
  return Ballot{.epoch = record.epoch,
                .vote = record.vote,
                .recovering = record.recovering && !lost_tail,
                .survivor = record.survivor && !lost_tail,
                .lost_tail = lost_tail,
                .level = Level{block->version},
                .has_peers = record.has_peers.value_or(false),
                .synced = record.synced.value_or(Index{0})};
}

Bytes encode_configuration(const wire::Configuration& configuration) {
  return Bytes(
      std::string(configuration_mark).append(wire::codec::encode(configuration).head.view()));
}

bool is_configuration(const Bytes& data) { return data.view().starts_with(configuration_mark); }

Result<wire::Configuration> decode_configuration(const Bytes& data) {
  auto configuration = wire::codec::decode<wire::Configuration>(
      {data.slice(configuration_mark.size()), {}}, "configuration");
  TRY(configuration);
  TRY(check_configuration(*configuration));
  return configuration;
}

std::string encode_synced_mark(Index synced) { return seal_block(synced_magic, synced); }

Result<Index> parse_synced_mark(const Bytes& bytes) {
  Index synced{};
  TRY(open_block(bytes.view(), synced_magic, synced));
  return synced;
}

std::string record_header(const Entry& entry) {
  std::string header(checksum_bytes, '\0');
  put(header, static_cast<std::uint32_t>(entry.data.size()));
  put(header, entry.position.epoch);
  put(header, entry.position.index);
  const std::uint32_t of_header = crc32c(std::string_view(header).substr(checksum_bytes));
  wire::put_at(header, 0, crc32c(entry.data.view(), of_header));
  return header;
}

std::size_t stated_record_size(std::string_view header) {
  return record_header_bytes + wire::Reader(header.substr(checksum_bytes)).get<std::uint32_t>();
}

std::optional<Entry> parse_record(const Bytes& bytes) {
  wire::Reader reader(bytes.view());
  const auto checksum = reader.get<std::uint32_t>();
  const auto size = reader.get<std::uint32_t>();
  const Position position{reader.get<Epoch>(), reader.get<Index>()};
  reader.take(size);
  if (reader.failed()) return std::nullopt;
  const std::size_t covered = record_header_bytes - checksum_bytes + size;
  if (checksum != crc32c(bytes.view().substr(checksum_bytes, covered))) return std::nullopt;
  return Entry{position, bytes.slice(record_header_bytes, size)};
}

}  // namespace tanist::storage
