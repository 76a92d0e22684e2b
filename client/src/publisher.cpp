#include <array>

#include "client/src/publisher_state.hpp"

namespace tanist {

using client::state_of;

static_assert(payload_ceiling_bytes == wire::message_ceiling_bytes);

const char* to_string(Status status) {
  constexpr std::array names{"committed", "standby", "rejected", "unknown"};
  return names.at(static_cast<std::size_t>(status));
}

const char* to_string(Role role) { return role == Role::owner ? "owner" : "standby"; }

Publisher& Publisher::operator=(Publisher&& other) noexcept {
  const Publisher replaced(std::exchange(state_, std::exchange(other.state_, nullptr)));
  return *this;
}

Publisher::~Publisher() { close(); }

Receipt Publisher::publish(std::string_view payload) { return state_of(state_).publish(payload); }

void Publisher::publish_async(std::string_view payload, std::function<void(Receipt)> on_receipt) {
  state_of(state_).publish_async(payload, std::move(on_receipt));
}

void Publisher::flush() { state_of(state_).flush(); }
Role Publisher::role() const { return state_of(state_).role(); }
bool Publisher::close() { return !state_ || state_->close(); }

}  // namespace tanist
