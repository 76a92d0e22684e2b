#include "client/src/message_stream.hpp"

namespace tanist {

std::string_view Message::topic() const { return origin_->topic; }
std::string_view Message::publisher() const { return origin_->publisher; }

namespace client {

void MessageStream::load(Delivered delivered) {
  origin_ = std::make_shared<const Origin>(
      Origin{topic_, std::move(delivered.publisher), std::move(delivered.batch)});
  reader_.emplace(origin_->batch.view());
  next_ = delivered.first_offset;
  from_ = delivered.from;
}

bool MessageStream::advance() {
  while (const auto read = reader_ ? reader_->next() : std::nullopt) {
    const Offset offset = std::exchange(next_, next_ + 1);
    if (offset < from_) continue;

    // Reusing the oldest message spares the reference count, which its batch usually shares.
    Message message;
    if (window_.size() == window_size_) {
      message = std::move(window_.front());
      window_.pop_front();
    }
    if (message.origin_ != origin_) message.origin_ = origin_;
    message.payload_ = read->payload;
    message.offset_ = raw(offset);
    message.sent_at_ = read->sent_at;
    window_.push_back(std::move(message));
    if (window_.size() == window_size_ && offset >= start_) return true;
  }
  return false;
}

}  // namespace client
}  // namespace tanist
