#pragma once

#include <functional>
#include <memory>

#include "client/mqtt/core/stream.hpp"
#include "client/mqtt/net/codec.hpp"
#include "coordination/transport/loop.hpp"

namespace tanist::mqtt::net {

/// The bytes that a codec carries over another stream. Borrows `loop`.
class CodecStream final : public Stream, Stream::Handler {
 public:
  /// Starts `lower`, and calls `on_handshake` once, later, unless it is dropped first. It can be
  /// used as a stream after a success. The error is `Errc::closed` if the peer has sent nothing.
  CodecStream(transport::Loop& loop, std::unique_ptr<Stream> lower, std::unique_ptr<Codec> codec,
              std::function<void(Result<>)> on_handshake);
  ~CodecStream() override;

  void start(Stream::Handler& handler) override;
  void write(std::string_view bytes) override;
  std::size_t unsent_bytes() const override { return lower_->unsent_bytes(); }
  void set_paused(bool is_paused) override;
  std::string peer() const override { return lower_->peer(); }
  std::optional<std::string> certified_name() const override;

 private:
  void on_bytes(std::string_view bytes) override;
  void on_drained() override;
  void on_closed() override;

  void pause_as_needed();
  void deliver();

  transport::Loop& loop_;
  std::unique_ptr<Stream> lower_;
  std::unique_ptr<Codec> codec_;
  std::function<void(Result<>)> on_handshake_;  // Until it has been called.
  Stream::Handler* handler_ = nullptr;          // From `start` until `on_closed`.
  std::string payload_;                         // That came with the end of the handshake.
  std::size_t unsent_reply_bytes_ = 0;          // The codec's own, such as pongs.
  bool has_heard_ = false;
  bool has_ended_ = false;
  bool is_paused_ = false;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();  // The handler may drop the stream.
};

}  // namespace tanist::mqtt::net
