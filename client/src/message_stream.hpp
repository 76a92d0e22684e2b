#pragma once

#include <functional>

#include <tanist/message.hpp>

#include "client/src/core/backlog.hpp"
#include "coordination/wire/batch.hpp"

namespace tanist::client {

/// A message of the application's, as the core takes it. Borrows `payload`.
class Outgoing {
 public:
  Outgoing(std::string_view payload, const MessageOptions& options);
  Outgoing(const Outgoing&) = delete;
  Outgoing& operator=(const Outgoing&) = delete;

  const wire::BatchedMessage& message() const { return message_; }

 private:
  std::string headers_;
  wire::BatchedMessage message_;
};

/// Where `Message::ack` goes.
class AckSink {
 public:
  virtual ~AckSink() = default;
  virtual void acknowledge(const ReadPosition& position) = 0;
};

/// What the messages of one batch share, and keep alive.
struct Origin {
  std::string topic;
  std::string publisher;
  Bytes batch;
  Generation generation{};
  std::uint64_t branch = 0;
  std::weak_ptr<AckSink> acks{};
  std::optional<wire::Timestamp> committed_at{};
  Index entry{};
};

/// Turns delivered batches into a sliding window of messages for each topic. A plain subscription's
/// window is 1.
class MessageStream {
 public:
  explicit MessageStream(std::size_t window_size) : window_size_(window_size) {}

  /// Of a request or a reply.
  static Message only_message(Origin origin);

  static Message message_of(std::shared_ptr<const Origin> origin, Offset offset,
                            const wire::BatchedMessage& read);

  void load(Item item, std::weak_ptr<AckSink> acks);

  /// A window never spans a gap or a deletion. Returns the messages that were waiting for it to
  /// fill, which the application will now never see.
  std::optional<Missed> restart_window(const std::string& topic);

  /// Moves to the next full window. False once the loaded batch is used up.
  bool advance();
  const Window& window() const { return *window_; }

  /// After the last message that it has moved to. Nothing before the first batch.
  std::optional<ReadPosition> position() const;

 private:
  struct TopicWindow {
    Window messages;
    Offset start{};  // Those before it only fill the window.
  };

  static void fill(Message& message, const wire::BatchedMessage& read);
  Message& next_slot();

  std::size_t window_size_;
  std::map<std::string, TopicWindow> windows_;  // By topic; those of 1 are all the same.
  Window* window_ = nullptr;

  std::shared_ptr<const Origin> origin_;
  std::optional<wire::BatchReader> reader_;
  Offset next_{};
  Offset from_{};
  Offset start_{};
};

}  // namespace tanist::client
