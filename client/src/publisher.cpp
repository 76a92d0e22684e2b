#include <array>

#include "client/src/publisher_state.hpp"

namespace tanist {

using client::state_of;

static_assert(payload_ceiling_bytes == wire::message_ceiling_bytes);

const char* to_string(Status status) {
  constexpr std::array names{"committed", "standby", "rejected", "unknown", "sent", "dropped"};
  return names.at(static_cast<std::size_t>(status));
}

Publisher& Publisher::operator=(Publisher&& other) noexcept {
  const Publisher replaced(std::exchange(state_, std::exchange(other.state_, nullptr)));
  return *this;
}

Publisher::~Publisher() { close(); }

Receipt Publisher::publish(std::string_view payload, const MessageOptions& options) {
  return state_of(state_).publish(payload, options);
}

void Publisher::publish_async(std::string_view payload, std::function<void(Receipt)> on_receipt) {
  state_of(state_).publish_async(payload, {}, std::move(on_receipt));
}

void Publisher::publish_async(std::string_view payload, const MessageOptions& options,
                              std::function<void(Receipt)> on_receipt) {
  state_of(state_).publish_async(payload, options, std::move(on_receipt));
}

bool Publisher::wait_for_room(std::chrono::milliseconds timeout) {
  return state_of(state_).wait_for_room(timeout);
}

void Publisher::set_strength(std::int32_t strength) { state_of(state_).set_strength(strength); }
std::uint64_t Publisher::unstored() const { return state_of(state_).unstored(); }
void Publisher::wait_until_open() { state_of(state_).wait_until_open(); }
void Publisher::flush() { state_of(state_).flush(); }
Role Publisher::role() const { return state_of(state_).role(); }
bool Publisher::close() { return !state_ || state_->close(); }

}  // namespace tanist
