#pragma once

#include "broker/history/search.hpp"
#include "broker/topics/ages.hpp"

// Searches by time, which must survive a wrong clock: see docs/storage.md. Each gives nothing while
// it waits for a read.
namespace tanist::history {

/// Where the messages that were committed at `time` or later begin.
std::optional<Offset> offset_at(Store& store, const std::string& topic, Timestamp time,
                                Timestamp now);

/// The same for the messages of `entry` and later ones. If some of those are trimmed, it is 0 for a
/// topic that was made since, and else the first that is kept: nothing says where they began.
std::optional<Offset> offset_at(Store& store, const std::string& topic, Index entry);

/// Whether `end_of_expired` is worth a look. It needs no read.
bool may_have_expired(const topics::History& history, const topics::Ages& ages,
                      std::uint64_t max_age, Timestamp now);

/// Where the messages that are older than `max_age` end, or as many as it has found so far.
std::optional<Offset> end_of_expired(Store& store, const std::string& topic,
                                     const topics::Ages& ages, std::uint64_t max_age,
                                     Timestamp now);

}  // namespace tanist::history
