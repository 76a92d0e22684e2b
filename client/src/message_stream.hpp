#pragma once

#include <tanist/message.hpp>

#include "client/src/core/events.hpp"
#include "coordination/wire/batch.hpp"

namespace tanist::client {

/// What the messages of one batch share, and keep alive.
struct Origin {
  std::string topic;
  std::string publisher;
  Bytes batch;
};

/// Turns delivered batches into a sliding window of messages. A plain subscription's window is 1.
class MessageStream {
 public:
  MessageStream(std::string topic, std::size_t window_size)
      : topic_(std::move(topic)), window_size_(window_size) {}

  const std::string& topic() const { return topic_; }
  const Window& window() const { return window_; }

  /// Messages before `start` only fill the window.
  void start_at(Offset start) { start_ = start; }
  void load(Delivered delivered);

  /// A window never spans a gap.
  void restart_window() { window_.clear(); }

  /// Moves to the next full window. False once the loaded batch is used up.
  bool advance();

 private:
  std::string topic_;
  std::size_t window_size_;
  Offset start_{};
  Window window_;

  std::shared_ptr<const Origin> origin_;
  std::optional<wire::BatchReader> reader_;
  Offset next_{};
  Offset from_{};
};

}  // namespace tanist::client
