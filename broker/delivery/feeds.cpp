#include "broker/delivery/feeds.hpp"

#include <algorithm>

#include "broker/topics/command.hpp"

namespace tanist::delivery {
namespace {

constexpr std::int64_t max_credit_bytes = 64_MiB;

/// Connections' windows are equal shares of this.
constexpr std::size_t delivery_pool_bytes = 64_MiB;

/// `count` messages before `offset`, or as far back as the topic goes.
Offset back_from(Offset offset, std::uint64_t count, topics::Span kept) {
  return offset <= kept.first ? offset : offset - std::min(count, offset - kept.first);
}

}  // namespace

std::size_t Feeds::count(ConnectionId connection) const {
  const auto reader = readers_.find(connection);
  return reader == readers_.end() ? 0 : reader->second.cursors.size();
}

wire::Subscribed Feeds::subscribe(ConnectionId connection, const wire::Subscribe& request) {
  const topics::Span kept = state_.readable_span(request.topic, limits_.retention);
  const Offset start = request.start.kind == wire::StartKind::offset
                           ? Offset{request.start.value}
                           : back_from(kept.end, request.start.value, kept);
  const Offset first = back_from(start, request.start.lead_in, kept);
  const Generation generation = request.generation != Generation{}
                                    ? request.generation
                                    : state_.ledger().generation_of(request.topic);

  unsubscribe(connection, request.subscription);
  readers_[connection].cursors[request.subscription] = {
      request.topic, generation, first,
      std::clamp(request.credit_bytes, -2 * max_credit_bytes, max_credit_bytes)};
  audiences_[request.topic].emplace(connection, request.subscription);
  enqueue(connection, request.subscription);
  return {request.subscription, first, start, kept.end, generation};
}

void Feeds::unsubscribe(ConnectionId connection, HandleId subscription) {
  const Cursor* cursor = find(connection, subscription);
  if (cursor == nullptr) return;
  const auto audience = audiences_.find(cursor->topic);
  audience->second.erase({connection, subscription});
  if (audience->second.empty()) audiences_.erase(audience);

  Reader& reader = readers_.at(connection);
  if (cursor->queued) reader.queue.erase(std::ranges::find(reader.queue, subscription));
  reader.cursors.erase(subscription);
}

void Feeds::drop(ConnectionId connection) {
  while (count(connection) > 0) {
    unsubscribe(connection, readers_.at(connection).cursors.begin()->first);
  }
  readers_.erase(connection);
  active_.erase(connection);
}

void Feeds::on_credit(ConnectionId connection, const wire::Credit& credit) {
  Cursor* cursor = find(connection, credit.subscription);
  if (cursor == nullptr) return;
  const auto room = static_cast<std::uint64_t>(max_credit_bytes - cursor->credit_bytes);
  cursor->credit_bytes += static_cast<std::int64_t>(std::min(credit.bytes, room));
  enqueue(connection, credit.subscription);
}

void Feeds::on_received(ConnectionId connection, std::uint64_t bytes) {
  const auto reader = readers_.find(connection);
  if (reader == readers_.end()) return;
  reader->second.in_transit_bytes -= std::min(bytes, reader->second.in_transit_bytes);
  active_.insert(connection);
}

void Feeds::on_messages(const std::string& topic) {
  const auto audience = audiences_.find(topic);
  if (audience == audiences_.end()) return;
  for (const auto& [connection, subscription] : audience->second) enqueue(connection, subscription);
}

Feeds::Cursor* Feeds::find(ConnectionId connection, HandleId subscription) {
  const auto reader = readers_.find(connection);
  if (reader == readers_.end()) return nullptr;
  const auto cursor = reader->second.cursors.find(subscription);
  return cursor == reader->second.cursors.end() ? nullptr : &cursor->second;
}

void Feeds::enqueue(ConnectionId connection, HandleId subscription) {
  Reader& reader = readers_.at(connection);
  if (std::exchange(reader.cursors.at(subscription).queued, true)) return;
  reader.queue.push_back(subscription);
  active_.insert(connection);
}

void Feeds::pump(std::vector<ClientSend>& out) {
  for (const ConnectionId connection : std::exchange(active_, {})) {
    pump(connection, readers_.at(connection), out);
  }
}

std::size_t Feeds::window_bytes() const {
  return std::clamp(delivery_pool_bytes / readers_.size(), wire::receipt_interval_bytes,
                    wire::max_window_bytes);
}

void Feeds::pump(ConnectionId connection, Reader& reader, std::vector<ClientSend>& out) {
  std::vector<HandleId> awaiting_disk;
  while (!reader.queue.empty() && reader.in_transit_bytes < window_bytes()) {
    const HandleId subscription = reader.queue.front();
    reader.queue.pop_front();
    Cursor& cursor = reader.cursors.at(subscription);
    wire::Reply reply;
    const Step result = step(subscription, cursor, reply);
    cursor.queued = result == Step::delivered;
    if (result == Step::awaiting_disk) awaiting_disk.push_back(subscription);
    if (result != Step::delivered) continue;

    reader.queue.push_back(subscription);
    reader.in_transit_bytes += wire::cost_of(wire::body_of(reply));
    out.push_back({connection, std::move(reply)});
  }
  for (const HandleId subscription : awaiting_disk) enqueue(connection, subscription);
}

Feeds::Step Feeds::step(HandleId subscription, Cursor& cursor, wire::Reply& reply) {
  if (cursor.credit_bytes <= 0) return Step::idle;
  const auto tell = [&](wire::Reply news, Offset next) {
    reply = std::move(news);
    cursor.next = next;
    cursor.sent_bytes = 0;
    cursor.credit_bytes -= static_cast<std::int64_t>(wire::cost_of({}));
    return Step::delivered;
  };
  const Generation generation = state_.ledger().generation_of(cursor.topic);
  if (cursor.generation != Generation{} && cursor.generation != generation) {
    cursor.generation = {};
    return tell(wire::TopicDeleted{subscription}, Offset{0});
  }
  const topics::History& history = state_.history_of(cursor.topic);
  if (cursor.next >= history.span().end) return Step::idle;
  cursor.generation = generation;

  const auto skip_to = [&](Offset to) {
    return tell(wire::Skip{subscription, generation, to}, to);
  };
  if (cursor.next < history.span().first) return skip_to(history.span().first);
  const topics::Batch& batch = history.batch_at(cursor.next);
  if (log_.archive().is_lost(batch.entry)) {
    ++losses_;
    return skip_to(history.end_of(batch));
  }
  const storage::Entry* entry = log_.fetch(batch.entry, storage::Reader::delivery);
  if (entry == nullptr) return Step::awaiting_disk;
  reply = deliver(subscription, cursor, *entry);
  return Step::delivered;
}

wire::Reply Feeds::deliver(HandleId subscription, Cursor& cursor,
                           const storage::Entry& entry) const {
  // The history was built from this very entry, and its checksum has held since.
  auto command = topics::decode_command(entry.data);
  auto& stored = std::get<topics::StoreBatch>(*command);
  Bytes part =
      stored.batch.slice(cursor.sent_bytes, std::min(window_bytes(), limits_.max_delivery_bytes));
  // A slice would keep the whole batch in memory, for as long as a frozen reader does not read.
  if (part.size() < stored.batch.size()) part = Bytes(std::string(part.view()));
  cursor.sent_bytes += part.size();
  if (cursor.sent_bytes < stored.batch.size())
    return wire::DeliverPart{subscription, std::move(part)};

  cursor.sent_bytes = 0;
  cursor.next = stored.first_offset + stored.count;
  cursor.credit_bytes -= static_cast<std::int64_t>(wire::cost_of(stored.batch));
  return wire::Deliver{subscription, cursor.generation, stored.first_offset,
                       std::move(stored.publisher), std::move(part)};
}

}  // namespace tanist::delivery
