#include "client/src/subscription_state.hpp"

namespace tanist {

using client::state_of;

Subscription& Subscription::operator=(Subscription&& other) noexcept {
  const Subscription replaced(std::exchange(state_, std::exchange(other.state_, nullptr)));
  return *this;
}

Subscription::~Subscription() {
  if (state_) state_->close();
}

std::optional<Message> Subscription::next(std::chrono::milliseconds timeout) {
  std::optional<Message> message;
  state_of(state_).pull(timeout, [&](const Window& window) { message = window.back(); });
  return message;
}

std::optional<Window> Subscription::next_window(std::chrono::milliseconds timeout) {
  std::optional<Window> copy;
  state_of(state_).pull(timeout, [&](const Window& window) { copy = window; });
  return copy;
}

std::optional<Message> Subscription::next_until_caught_up(std::chrono::milliseconds timeout) {
  std::optional<Message> message;
  state_of(state_).pull(
      timeout, [&](const Window& window) { message = window.back(); }, /*history_only=*/true);
  return message;
}

void Subscription::wait_until_open() { state_of(state_).wait_until_open(); }
bool Subscription::has_caught_up() const { return state_of(state_).has_caught_up(); }
std::uint64_t Subscription::start_offset() const {
  return raw(state_of(state_).wait_until_open().start);
}
std::uint64_t Subscription::live_offset() const {
  return raw(state_of(state_).wait_until_open().end);
}
bool Subscription::is_open() const { return state_ && state_->is_open(); }

Role Subscription::role() const { return state_of(state_).role(); }
void Subscription::ack(const Gap& gap) { state_of(state_).acknowledge_gap(gap); }

bool Subscription::close() {
  if (!state_) return true;
  state_->acknowledge_only_pull();
  return state_->close();
}

}  // namespace tanist
