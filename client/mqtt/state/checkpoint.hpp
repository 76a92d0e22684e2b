#pragma once

#include "client/mqtt/state/session_table.hpp"

namespace tanist::mqtt {

/// A table, and how far it has come in the journal.
struct Checkpoint {
  SessionTable table;
  Offset next{};
  std::size_t bytes_since_snapshot = 0;

  /// Moves past the next record, and returns it for the caller to apply.
  Result<Record> take(std::string_view bytes, const Place& place) {
    CHECK(place.offset == next);
    next = next + 1;
    Result<Record> record = decode_record(bytes);
    const bool is_snapshot = record && std::holds_alternative<SnapshotPart>(*record);
    bytes_since_snapshot = is_snapshot ? 0 : bytes_since_snapshot + bytes.size();
    return record;
  }

  /// For a record that no connection waits for.
  void replay(std::string_view bytes, const Place& place) {
    Result<Record> record = take(bytes, place);
    if (!record) return;
    if (auto* numbered = std::get_if<Numbered>(&*record)) table.apply(std::move(*numbered), place);
    if (auto* dealt = std::get_if<Dealt>(&*record)) table.apply(std::move(*dealt), place);
  }
};

}  // namespace tanist::mqtt
