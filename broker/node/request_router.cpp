#include "broker/node/request_router.hpp"

#include "coordination/base/names.hpp"
#include "coordination/wire/batch.hpp"

namespace tanist::node {
namespace {

/// As `pool_bytes`, for one topic.
constexpr std::size_t max_queue_bytes = 32_MiB;

/// What a replier has in hand. The rest waits here, where its caller can still take it back.
constexpr std::size_t max_handed_requests = 8;
constexpr std::size_t max_handed_bytes = 1_MiB;

Result<std::size_t> size_of_only_message(const Bytes& batch) {
  const auto summary = wire::check_batch(batch.view());
  TRY(summary);
  if (summary->count != 1) return fail(Errc::corrupt, "a request or a reply is not one message");
  return summary->largest_message;
}

}  // namespace

Result<> RequestRouter::call(const Session& caller, const wire::Call& call) {
  TRY(check_topic_name(call.topic));
  const Result<std::size_t> size = size_of_only_message(call.batch);
  TRY(size);
  const wire::CallId id{caller.id, call.call};
  if (requests_.contains(id)) return fail(Errc::corrupt, "a request comes twice");

  const auto refuse = [&](const Error& why) {
    out_.push_back({*caller.connection, wire::refusal_of(call.call, why)});
    return Result<>();
  };
  if (const Result<> allowed = caller.rights->check_request(call.topic); !allowed)
    return refuse(allowed.error());
  if (*size > limits_.max_message_bytes) {
    return refuse(fail(Errc::refused, "the request is larger than the limit of {} (--max-message)",
                       format_size(limits_.max_message_bytes)));
  }
  TopicQueue& queue = queues_[call.topic];
  if (queue.held_bytes >= max_queue_bytes || held_bytes_ >= pool_bytes) {
    return refuse(fail(Errc::busy, "too many requests are waiting: {} for one topic, or {} in all",
                       format_size(max_queue_bytes), format_size(pool_bytes)));
  }
  // A copy, since a slice may keep a whole packet alive.
  requests_[id] = {call.topic, ++arrivals_, Bytes(std::string(call.batch.view()))};
  queue.waiting[arrivals_] = id;
  queue.held_bytes += wire::cost_of(call.batch);
  held_bytes_ += wire::cost_of(call.batch);
  return {};
}

Result<> RequestRouter::on_return(const Session& replier, const wire::Return& reply) {
  const Result<std::size_t> size = size_of_only_message(reply.batch);
  TRY(size);
  // With the replier's name it would no longer fit a frame, and its caller would ask for ever.
  if (*size > wire::message_ceiling_bytes) return fail(Errc::corrupt, "a reply is too large");
  const auto found = queues_.find(reply.topic);
  if (found == queues_.end() || found->second.replier.second != replier.connection) return {};
  TopicQueue& queue = found->second;
  const auto handed = queue.handed.extract(reply.call);
  if (!handed) return {};
  queue.handed_bytes -= handed.mapped();

  const topics::Claim* claim = pending_.find(queue.replier.first);
  answer(reply.call,
         {reply.call.call, reply.failed ? wire::Outcome::failed : wire::Outcome::answered,
          claim != nullptr ? claim->terms.publisher : "", reply.batch});
  return {};
}

void RequestRouter::answer(wire::CallId call, wire::Returned returned) {
  if (!requests_.contains(call)) return;
  out_.push_back({*sessions_.find(call.session)->connection, std::move(returned)});
  cancel(call);
}

void RequestRouter::cancel(wire::CallId call) {
  const auto request = requests_.extract(call);
  if (!request) return;
  TopicQueue& queue = queues_.at(request.mapped().topic);
  queue.waiting.erase(request.mapped().number);
  queue.held_bytes -= wire::cost_of(request.mapped().batch);
  held_bytes_ -= wire::cost_of(request.mapped().batch);
}

void RequestRouter::cancel_all(SessionId caller) {
  for (auto next = requests_.lower_bound({caller, HandleId{0}});
       next != requests_.end() && next->first.session == caller;) {
    cancel((next++)->first);
  }
}

void RequestRouter::flush() {
  for (auto& [topic, queue] : queues_) route(topic, queue);
  std::erase_if(queues_, [](const auto& queue) {
    return queue.second.waiting.empty() && queue.second.handed.empty();
  });
}

void RequestRouter::take_back(TopicQueue& queue) {
  for (const auto& [call, cost] : std::exchange(queue.handed, {})) {
    const auto request = requests_.find(call);
    if (request != requests_.end() && &queues_.at(request->second.topic) == &queue)
      queue.waiting[request->second.number] = call;
  }
  queue.handed_bytes = 0;
}

void RequestRouter::route(const std::string& topic, TopicQueue& queue) {
  const topics::Claim* owner = pending_.owner_of(pending_.topic_named(topic));
  if (owner == nullptr || owner->terms.kind != wire::ClaimKind::replier) {
    take_back(queue);
    while (!queue.waiting.empty()) {
      const wire::CallId call = queue.waiting.begin()->second;
      answer(call, {call.call, requests_.at(call).was_handed ? wire::Outcome::abandoned
                                                             : wire::Outcome::no_replier});
    }
    return;
  }

  // After a failover the owner may be yet to connect.
  const std::optional<ConnectionId> connection = sessions_.find(owner->key.session)->connection;
  if (std::exchange(queue.replier, {owner->key, connection}) != queue.replier) take_back(queue);
  while (connection && !queue.waiting.empty() && queue.handed.size() < max_handed_requests &&
         queue.handed_bytes < max_handed_bytes) {
    const wire::CallId call = queue.waiting.extract(queue.waiting.begin()).mapped();
    Request& request = requests_.at(call);
    request.was_handed = true;
    if (!queue.handed.emplace(call, wire::cost_of(request.batch)).second) continue;
    queue.handed_bytes += wire::cost_of(request.batch);
    out_.push_back(
        {*connection, wire::Called{owner->key.handle, call,
                                   sessions_.find(call.session)->identity.name, request.batch}});
  }
}

}  // namespace tanist::node
