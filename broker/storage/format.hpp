#pragma once

#include <optional>
#include <string>

#include "coordination/base/bytes.hpp"
#include "coordination/base/ids.hpp"
#include "coordination/base/result.hpp"

// The bytes of the files in a data folder: see docs/disk-format.md.
namespace tanist::storage {

constexpr std::uint32_t disk_version = 1;
constexpr std::size_t segment_header_bytes = 24;
constexpr std::size_t record_header_bytes = 24;
constexpr const char* ballot_file = "ballot";
constexpr const char* synced_file = "synced";

struct Entry {
  Position position;
  Bytes data;  // Opaque here. Empty in the entries that replication writes for itself.
};

/// What a broker must remember of elections.
struct Ballot {
  Epoch epoch{};
  BrokerId vote{};
  bool recovering = false;  // It may have forgotten votes or entries, so neither counts yet.
  bool operator==(const Ballot&) const = default;
};

/// A segment is named for its first entry, so that names sort in the log's order.
std::string segment_file(Index first);
std::optional<Index> first_index_of(std::string_view file);

// Each parser gives `Errc::corrupt` for damage, and `Errc::refused` for another version.

std::string segment_header(Index first);
Result<Index> parse_segment_header(std::string_view bytes);

std::string encode_ballot(const Ballot& ballot);
Result<Ballot> parse_ballot(std::string_view bytes);

std::string encode_synced_mark(Index synced);
Result<Index> parse_synced_mark(std::string_view bytes);

/// A record is this header and then the entry's data.
std::string record_header(const Entry& entry);
inline std::size_t record_size(const Entry& entry) {
  return record_header_bytes + entry.data.size();
}

/// Reads the record at the front of `bytes`, if it is whole and is the one expected.
std::optional<Entry> parse_record(const Bytes& bytes, Index expected);

}  // namespace tanist::storage
