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
  out_.send.emplace_back(wire::Subscribe{id_, topic_, start, credit});
}

void Inbox::on(const wire::Subscribed& subscribed) {
  flowing_ = true;
  return_credit();
  if (position_) return;
  position_ = subscribed.first;
  out_.events.push_back({id_, Started{subscribed.start, subscribed.end}});
}

Result<> Inbox::on(const wire::Deliver& deliver) {
  const auto summary = wire::check_batch(deliver.batch.view());
  TRY(summary);
  const Offset end = deliver.first_offset + summary->count;
  if (!position_ || end <= *position_) return fail(Errc::corrupt, "a delivery is out of order");

  if (deliver.first_offset > *position_) {
    out_.events.push_back({id_, Missed{*position_, deliver.first_offset}});
  }
  const Offset from = std::max(*position_, deliver.first_offset);
  out_.events.push_back(
      {id_, Delivered{deliver.first_offset, from, deliver.publisher, deliver.batch}});
  position_ = end;
  unconsumed_bytes_ += wire::cost_of(deliver.batch);
  return {};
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
