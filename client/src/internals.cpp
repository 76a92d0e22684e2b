#include "client/src/internals.hpp"

#include "client/src/publisher_state.hpp"
#include "client/src/subscription_state.hpp"
#include "client/src/worker_state.hpp"

namespace tanist::client {

std::optional<Exception> Internals::publish_all(Publisher& publisher, const Burst& burst,
                                                Burst::OnSettled on_settled) {
  return state_of(publisher.state_).publish_all(burst, std::move(on_settled));
}

void Internals::flush(Client& client) {
  Runtime& runtime = state_of(client.runtime_);
  Lock lock = runtime.lock();
  runtime.connection().flush_now(lock);
}

void Internals::close_async(Publisher publisher) {
  // The connection keeps the state until the claim has ended.
  if (const auto state = std::exchange(publisher.state_, nullptr)) state->close_async();
}

std::uint64_t Internals::entry_of(const Message& message) { return raw(message.origin_->entry); }

Subscription Internals::subscribe_from_entry(Client& client, std::string_view topic,
                                             SubscribeOptions options, std::uint64_t entry) {
  options.start = New{};
  auto state = std::make_shared<SubscriptionState>(state_of(client.runtime_).shared_from_this(),
                                                   std::move(options), nullptr);
  state->open(topic, Index{entry});
  return Subscription(std::move(state));
}

Worker Internals::worker_from_entry(Client& client, std::string_view topic, WorkOptions options,
                                    std::uint64_t entry) {
  auto state = std::make_shared<WorkerState>(state_of(client.runtime_).shared_from_this(), nullptr);
  state->open(topic, std::move(options), Index{entry});
  return Worker(std::move(state));
}

void Internals::close_by(Client& client, std::chrono::steady_clock::time_point deadline) {
  state_of(client.runtime_).give_up_at(std::chrono::time_point_cast<Duration>(deadline));
  client.close();
}

std::size_t Internals::max_message_bytes(Client& client) {
  Runtime& runtime = state_of(client.runtime_);
  const Lock lock = runtime.lock();
  return runtime.connection().core().max_message_bytes();
}

}  // namespace tanist::client
