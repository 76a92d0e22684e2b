#include "client/src/core/inbox.hpp"

#include "coordination/wire/batch.hpp"

namespace tanist::client {

Inbox::Inbox(HandleId id, std::string topic, wire::Start start, std::size_t buffer_bytes,
             Effects& out)
    : id_(id), topic_(std::move(topic)), start_(start), buffer_bytes_(buffer_bytes), out_(out) {}

void Inbox::on_connected() {
  const wire::Start start =
      position_ ? wire::Start{wire::StartKind::offset, raw(*position_), 0} : start_;
  const auto credit =
      static_cast<std::int64_t>(buffer_bytes_) - static_cast<std::int64_t>(unconsumed_bytes_);
  owed_credit_ = 0;
  parts_ = {};
  out_.send.emplace_back(wire::Subscribe{id_, topic_, start, credit, generation_});
}

void Inbox::on(const wire::Subscribed& subscribed) {
  flowing_ = true;
  return_credit();
  generation_ = subscribed.generation;
  if (position_) return;
  position_ = subscribed.first;
  out_.events.push_back({id_, Started{subscribed.start, subscribed.end}});
}

Result<> Inbox::on(const wire::DeliverPart& part) {
  parts_ += part.bytes.view();
  return parts_.size() <= wire::max_frame_bytes ? Result<>()
                                                : fail(Errc::corrupt, "a delivery has no end");
}

Result<> Inbox::on(const wire::Deliver& deliver) {
  const Bytes batch =
      parts_.empty() ? deliver.batch : Bytes(std::move(parts_.append(deliver.batch.view())));
  const auto summary = wire::check_batch(batch.view());
  TRY(summary);
  const Offset end = deliver.first_offset + summary->count;
  if (!position_ || *position_ < deliver.first_offset || *position_ >= end) {
    return fail(Errc::corrupt, "a delivery is out of order");
  }
  emit(Delivered{deliver.first_offset, *position_, deliver.publisher, batch});
  position_ = end;
  generation_ = deliver.generation;
  return {};
}

Result<> Inbox::on(const wire::Skip& skip) {
  if (!position_ || *position_ >= skip.to) return fail(Errc::corrupt, "a gap is out of order");
  emit(Missed{*position_, skip.to});
  position_ = skip.to;
  generation_ = skip.generation;
  return {};
}

Result<> Inbox::on(const wire::TopicDeleted&) {
  if (!position_) return fail(Errc::corrupt, "a deletion is out of order");
  emit(Restarted{});
  position_ = Offset{0};
  generation_ = {};
  return {};
}

void Inbox::emit(Event::What event) {
  parts_ = {};
  unconsumed_bytes_ += cost_of(event);
  out_.events.push_back({id_, std::move(event)});
}

void Inbox::on_consumed(std::size_t bytes) {
  unconsumed_bytes_ -= bytes;
  owed_credit_ += bytes;
  return_credit();
}

void Inbox::return_credit() {
  if (!flowing_ || owed_credit_ <= buffer_bytes_ / 4) return;
  out_.send.emplace_back(wire::Credit{id_, std::exchange(owed_credit_, 0)});
}

}  // namespace tanist::client
