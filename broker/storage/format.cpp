#include "broker/storage/format.hpp"

#include "coordination/base/units.hpp"
#include "coordination/wire/binary.hpp"

namespace tanist::storage {
namespace {

using wire::crc32c;
using wire::put;

constexpr std::string_view segment_magic = "TANISTLG";
constexpr std::string_view ballot_magic = "TANISTBA";
constexpr std::string_view synced_magic = "TANISTSY";
constexpr std::size_t checksum_bytes = 4;

/// A block is a magic, the version, some fields, and a checksum of all that.
std::string seal_block(std::string_view magic, auto... fields) {
  std::string block(magic);
  put(block, disk_version);
  (put(block, fields), ...);
  put(block, crc32c(block));
  return block;
}

Result<> open_block(std::string_view block, std::string_view magic, auto&... fields) {
  const std::string_view covered = block.substr(0, block.size() - checksum_bytes);
  wire::Reader reader(covered);
  if (reader.take(magic.size()) != magic ||
      wire::Reader(block.substr(covered.size())).get<std::uint32_t>() != crc32c(covered)) {
    return fail(Errc::corrupt, "fails its checksum");
  }
  if (const auto version = reader.get<std::uint32_t>(); version != disk_version) {
    return fail(Errc::refused, "is in format {}, and this tanistd reads format {}", version,
                disk_version);
  }
  ((fields = reader.get<std::remove_reference_t<decltype(fields)>>()), ...);
  if (!reader.finished()) return fail(Errc::corrupt, "has the wrong size");
  return {};
}

Result<Index> open_index_block(std::string_view block, std::string_view magic) {
  Index index{};
  TRY(open_block(block, magic, index));
  return index;
}

}  // namespace

std::string segment_file(Index first) { return fmt::format("{:020}.log", raw(first)); }

std::optional<Index> first_index_of(std::string_view file) {
  const auto first = parse_count(file.substr(0, file.find('.')));
  if (!first || segment_file(Index{*first}) != file) return std::nullopt;
  return Index{*first};
}

std::string segment_header(Index first) { return seal_block(segment_magic, first); }

Result<Index> parse_segment_header(std::string_view bytes) {
  return open_index_block(bytes.substr(0, segment_header_bytes), segment_magic);
}

std::string encode_ballot(const Ballot& ballot) {
  return seal_block(ballot_magic, ballot.epoch, ballot.vote, ballot.recovering);
}

Result<Ballot> parse_ballot(std::string_view bytes) {
  Ballot ballot;
  std::uint8_t recovering = 0;
  TRY(open_block(bytes, ballot_magic, ballot.epoch, ballot.vote, recovering));
  ballot.recovering = recovering != 0;
  return ballot;
}

std::string encode_synced_mark(Index synced) { return seal_block(synced_magic, synced); }

Result<Index> parse_synced_mark(std::string_view bytes) {
  return open_index_block(bytes, synced_magic);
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

std::optional<Entry> parse_record(const Bytes& bytes, Index expected) {
  wire::Reader reader(bytes.view());
  const auto checksum = reader.get<std::uint32_t>();
  const auto size = reader.get<std::uint32_t>();
  const Position position{reader.get<Epoch>(), reader.get<Index>()};
  reader.take(size);
  if (reader.failed() || position.index != expected) return std::nullopt;
  const std::size_t covered = record_header_bytes - checksum_bytes + size;
  if (checksum != crc32c(bytes.view().substr(checksum_bytes, covered))) return std::nullopt;
  return Entry{position, bytes.slice(record_header_bytes, size)};
}

}  // namespace tanist::storage
