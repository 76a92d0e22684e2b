#include "client/mqtt/net/codec_stream.hpp"

#include "coordination/base/units.hpp"

namespace tanist::mqtt::net {
namespace {

/// Beyond it, a peer that pings and does not read is not read either.
constexpr std::size_t max_unsent_reply_bytes = 16_KiB;

}  // namespace

CodecStream::CodecStream(transport::Loop& loop, std::unique_ptr<Stream> lower,
                         std::unique_ptr<Codec> codec, std::function<void(Result<>)> on_handshake)
    : loop_(loop),
      lower_(std::move(lower)),
      codec_(std::move(codec)),
      on_handshake_(std::move(on_handshake)) {
  lower_->start(*this);
}

CodecStream::~CodecStream() {
  if (has_ended_ || !codec_->is_established()) return;
  std::string wire;
  codec_->close(wire);
  lower_->write(wire);
}

void CodecStream::start(Stream::Handler& handler) {
  handler_ = &handler;
  pause_as_needed();
  loop_.defer([this, alive = std::weak_ptr(alive_)] {
    if (!alive.expired()) deliver();
  });
}

void CodecStream::write(std::string_view bytes) {
  if (has_ended_ || bytes.empty()) return;
  std::string wire;
  codec_->encode(bytes, wire);
  lower_->write(wire);
}

void CodecStream::set_paused(bool is_paused) {
  is_paused_ = is_paused;
  pause_as_needed();
}

std::optional<std::string> CodecStream::certified_name() const {
  const std::optional<std::string> own = codec_->certified_name();
  return own ? own : lower_->certified_name();
}

void CodecStream::on_bytes(std::string_view bytes) {
  if (has_ended_) return;
  has_heard_ = true;
  std::string wire;
  const Result<> decoded = codec_->decode(bytes, payload_, wire);
  has_ended_ = !decoded;
  lower_->write(wire);
  if (unsent_bytes() > 0) unsent_reply_bytes_ += wire.size();

  const bool is_established = codec_->is_established();
  const auto on_handshake =
      is_established || has_ended_ ? std::exchange(on_handshake_, nullptr) : nullptr;
  pause_as_needed();
  if (on_handshake) return on_handshake(is_established ? Result<>() : decoded);
  deliver();
}

void CodecStream::on_drained() {
  unsent_reply_bytes_ = 0;
  pause_as_needed();
  if (handler_ != nullptr) handler_->on_drained();
}

void CodecStream::on_closed() {
  has_ended_ = true;
  if (const auto on_handshake = std::exchange(on_handshake_, nullptr))
    return on_handshake(Error{has_heard_ ? Errc::io : Errc::closed, "the client hung up"});
  deliver();
}

void CodecStream::pause_as_needed() {
  const bool has_reader = on_handshake_ || (handler_ != nullptr && !is_paused_);
  lower_->set_paused(has_ended_ || !has_reader || unsent_reply_bytes_ > max_unsent_reply_bytes);
}

void CodecStream::deliver() {
  if (handler_ == nullptr) return;
  const std::weak_ptr alive = alive_;
  if (!payload_.empty()) handler_->on_bytes(std::exchange(payload_, {}));
  if (!alive.expired() && has_ended_) std::exchange(handler_, nullptr)->on_closed();
}

}  // namespace tanist::mqtt::net
