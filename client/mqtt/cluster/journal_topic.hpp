#pragma once

#include <tanist/client.hpp>

#include "client/mqtt/state/checkpoint.hpp"

// The journal as a topic of the cluster. These calls wait, and throw `Exception`.
namespace tanist::mqtt {

/// Makes the journal keep what the last snapshot lacks, and little else (M6).
void hold_journal(Client& client);

/// The table, as it is now, and a subscription that goes on from there. Its `next` throws at a gap
/// or a rewind, and `on_deleted` is called inside it.
std::pair<Checkpoint, Subscription> load_journal(Client& client, std::function<void()> on_readable,
                                                 std::function<void()> on_deleted);

Place place_of(const Message& record);

void write_snapshot(Client& client, GatewayId gateway, Offset taken_at, std::string_view bytes);

}  // namespace tanist::mqtt
