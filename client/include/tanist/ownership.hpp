#pragma once

#include <cstdint>
#include <string>

namespace tanist {

/// Whether a publisher, a replier or a durable subscriber is the one in charge.
enum class Role {
  owner,    ///< Its messages get through, or it gets the requests or the deliveries.
  standby,  ///< It waits to take over.
};

/// Tells an `on_role` callback its new role, and who is in charge.
struct RoleChange {
  Role role = Role::standby;  ///< The role that this publisher, replier or subscriber now has.
  std::string owner{};        ///< The owner's name. Empty if there is none, or the topic is shared.
};

/// Why a topic changed hands.
enum class Cause {
  claimed,       ///< The new owner has just come, and has the best claim.
  returned,      ///< The new owner had been suspended, and was heard again.
  strength,      ///< The strength of a claim was changed.
  closed,        ///< The old owner closed.
  disconnected,  ///< The old owner's process died, or its connection dropped.
  silent,        ///< The old owner's lease ran out.
  deadline,      ///< The old owner published nothing within its deadline.
  expired,       ///< The old owner's session ended.
  conflict,      ///< The old owner returned to a topic that had changed kind.
  forbidden,     ///< The old owner's key lost its permission.
};

/// Says that a topic changed hands.
struct OwnerChange {
  std::string topic{};           ///< The topic's name.
  std::uint64_t offset = 0;      ///< The new owner's messages begin at this offset.
  std::string owner{};           ///< The new owner's name. Empty if there is none.
  std::string previous{};        ///< The old owner's name. Empty if there was none.
  Cause cause = Cause::claimed;  ///< Why the owner changed.
};

/// Returns the enumerator's name, such as "standby".
const char* to_string(Role role);

/// Returns the enumerator's name, such as "disconnected".
const char* to_string(Cause cause);

}  // namespace tanist
