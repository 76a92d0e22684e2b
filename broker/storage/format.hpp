#pragma once

#include <optional>
#include <string>
#include <vector>

#include "coordination/base/bytes.hpp"
#include "coordination/base/ids.hpp"
#include "coordination/base/result.hpp"
#include "coordination/wire/configuration.hpp"

// The bytes of the files in a data folder: see docs/disk-format.md.
namespace tanist::storage {

constexpr std::size_t segment_header_bytes = 32;
constexpr std::size_t record_header_bytes = 24;
constexpr std::size_t slot_bytes = 24;
constexpr std::size_t pack_trailer_bytes = 24;
constexpr const char* checkpoint_file = "checkpoint";
constexpr const char* ballot_file = "ballot";
constexpr const char* synced_file = "synced";

struct Entry {
  Position position;
  Bytes data;  // A command, which is opaque here; a configuration; or nothing.
};

/// A configuration begins with four zero bytes, as no command does.
Bytes encode_configuration(const wire::Configuration& configuration);
bool is_configuration(const Bytes& data);
Result<wire::Configuration> decode_configuration(const Bytes& data);

/// What a broker must remember of elections.
struct Ballot {
  Epoch epoch{};
  BrokerId vote{};
  bool recovering = false;  // It may have forgotten votes or entries, so neither counts yet.
  bool survivor = false;    // An operator has said that recovering brokers may elect this one.
  bool lost_tail = false;   // It remembers its votes, but may have forgotten its latest acks.

  // The rest is stored from level 2 on. It is kept in step with the configuration, so that it is
  // known even when the log is damaged.
  Level level = Level::one;  // It makes an older Tanist refuse the folder.
  bool has_peers = false;    // This broker is not the only voter.
  Index synced{};            // The log is synced up to here: see `WriteJob::ballot_after`.

  /// Its log holds all that it has ever acked, so it can judge a candidate's by its own.
  bool vouches_for_log() const { return !recovering && !lost_tail; }

  bool operator==(const Ballot&) const = default;
};

/// The state that the log up to `position` leads to. Position 0 is the empty state.
struct Checkpoint {
  Position position;
  Bytes state;  // Opaque here.
};

/// Where a record is in its file.
struct Slot {
  Position position;
  std::uint32_t start;
  std::uint32_t size;
};

enum class PackId : std::uint64_t {};

/// A segment is named for its first entry, so that names sort in the log's order.
std::string segment_file(Index first);
std::optional<Index> first_index_of(std::string_view file);

std::string pack_file(PackId pack);
std::optional<PackId> pack_id_of(std::string_view file);

// Each parser gives `Errc::corrupt` for damage, and `Errc::refused` for another version.

/// `previous` is the entry before the segment's first.
std::string segment_header(Position previous);
Result<Position> parse_segment_header(std::string_view bytes);

/// The file is this header and then the state.
std::string checkpoint_header(const Checkpoint& checkpoint);
Result<Checkpoint> parse_checkpoint(const Bytes& bytes);

/// A pack ends in a list of its records, whose size the last `pack_trailer_bytes` give.
std::string pack_footer(const std::vector<Slot>& slots);
Result<std::size_t> parse_footer_size(std::string_view trailer);
Result<std::vector<Slot>> parse_pack_footer(std::string_view footer);

std::string encode_ballot(const Ballot& ballot);
Result<Ballot> parse_ballot(const Bytes& bytes);

std::string encode_synced_mark(Index synced);
Result<Index> parse_synced_mark(const Bytes& bytes);

/// A record is this header and then the entry's data.
std::string record_header(const Entry& entry);
inline std::size_t record_size(const Entry& entry) {
  return record_header_bytes + entry.data.size();
}

std::size_t stated_record_size(std::string_view header);

/// Reads the record at the front of `bytes`, if it is whole.
std::optional<Entry> parse_record(const Bytes& bytes);

}  // namespace tanist::storage
