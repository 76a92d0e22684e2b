#include "client/src/message_stream.hpp"

#include "client/src/reports.hpp"

namespace tanist {

Message::Message(const MessageParts& parts)
    : mark_(parts.options.mark),
      is_key_(parts.options.is_key),
      offset_(parts.offset),
      sent_at_(parts.sent_at) {
  std::string bytes(parts.payload);
  for (const auto& [name, value] : parts.options.headers) wire::add_header(bytes, {name, value});
  client::Origin origin{parts.topic, parts.publisher, Bytes(std::move(bytes))};
  if (parts.committed_at) origin.committed_at = client::to_wire(*parts.committed_at);
  payload_ = origin.batch.view().substr(0, parts.payload.size());
  headers_ = origin.batch.view().substr(parts.payload.size());
  origin_ = std::make_shared<const client::Origin>(std::move(origin));
}

std::string_view Message::topic() const { return origin_ ? origin_->topic : std::string_view(); }

std::string_view Message::publisher() const {
  return origin_ ? origin_->publisher : std::string_view();
}

std::optional<std::chrono::system_clock::time_point> Message::committed_at() const {
  if (!origin_ || !origin_->committed_at) return std::nullopt;
  return client::time_of(*origin_->committed_at);
}

Headers Message::headers() const {
  Headers all;
  wire::Reader reader(headers_);
  while (const auto header = wire::next_header(reader))
    all.emplace_back(header->first, header->second);
  return all;
}

std::optional<std::string_view> Message::header(std::string_view name) const {
  wire::Reader reader(headers_);
  while (const auto header = wire::next_header(reader)) {
    if (header->first == name) return header->second;
  }
  return std::nullopt;
}

void Message::ack() const {
  if (const auto acks = origin_ ? origin_->acks.lock() : nullptr)
    acks->acknowledge({origin_->topic, origin_->generation, Offset{offset_ + 1}, origin_->branch});
}

namespace client {

Outgoing::Outgoing(std::string_view payload, const MessageOptions& options) {
  for (const auto& [name, value] : options.headers) wire::add_header(headers_, {name, value});
  message_ = {payload, wall_now(), headers_, options.is_key, options.mark};
}

void MessageStream::fill(Message& message, const wire::BatchedMessage& read) {
  message.payload_ = read.payload;
  message.headers_ = read.headers;
  message.mark_ = read.mark;
  message.is_key_ = read.is_key;
  message.sent_at_ = read.sent_at;
}

Message MessageStream::only_message(Origin origin) {
  Message message;
  message.origin_ = std::make_shared<const Origin>(std::move(origin));
  wire::BatchReader reader(message.origin_->batch.view());
  if (const wire::BatchedMessage* read = reader.next()) fill(message, *read);
  return message;
}

Message MessageStream::message_of(std::shared_ptr<const Origin> origin, Offset offset,
                                  const wire::BatchedMessage& read) {
  Message message;
  message.origin_ = std::move(origin);
  message.offset_ = raw(offset);
  fill(message, read);
  return message;
}

void MessageStream::load(Item item, std::weak_ptr<AckSink> acks) {
  auto& delivered = std::get<Delivered>(item.what);
  TopicWindow& window = windows_[window_size_ == 1 ? "" : item.topic];
  window.start = delivered.start;
  window_ = &window.messages;
  origin_ = std::make_shared<const Origin>(Origin{
      std::move(item.topic), std::move(delivered.publisher), std::move(delivered.batch),
      item.generation, item.branch, std::move(acks), delivered.committed_at, delivered.entry});
  reader_.emplace(origin_->batch.view());
  next_ = delivered.first_offset;
  from_ = delivered.from;
  start_ = delivered.start;
}

std::optional<Missed> MessageStream::restart_window(const std::string& topic) {
  reader_.reset();
  const auto ended = windows_.extract(topic);
  if (!ended) return std::nullopt;
  const auto& [messages, start] = ended.mapped();
  if (messages.empty() || messages.size() == window_size_) return std::nullopt;
  const Missed unseen{std::max(Offset{messages.front().offset()}, start),
                      Offset{messages.back().offset() + 1}};
  return unseen.from < unseen.to ? std::optional(unseen) : std::nullopt;
}

/// Reusing the oldest message spares the reference count, which its batch usually shares.
Message& MessageStream::next_slot() {
  if (window_->size() < window_size_) return window_->emplace_back();
  if (window_size_ > 1) {
    window_->push_back(std::move(window_->front()));
    window_->pop_front();
  }
  return window_->back();
}

bool MessageStream::advance() {
  while (const wire::BatchedMessage* read = reader_ ? reader_->next() : nullptr) {
    const Offset offset = std::exchange(next_, next_ + 1);
    if (offset < from_) continue;

    Message& message = next_slot();
    if (message.origin_ != origin_) message.origin_ = origin_;
    fill(message, *read);
    message.offset_ = raw(offset);
    if (window_->size() == window_size_ && offset >= start_) return true;
  }
  return false;
}

std::optional<ReadPosition> MessageStream::position() const {
  if (!origin_) return std::nullopt;
  return ReadPosition{origin_->topic, origin_->generation, std::max(next_, from_), origin_->branch};
}

}  // namespace client
}  // namespace tanist
