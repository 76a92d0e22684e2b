#pragma once

#include "client/src/core/events.hpp"

namespace tanist::client {

/// One subscription: its position, which is where it resumes on any broker, and its credit.
class Inbox {
 public:
  /// The broker stops sending once `buffer_bytes` are delivered and not yet consumed.
  Inbox(HandleId id, std::string topic, wire::Start start, std::size_t buffer_bytes, Effects& out);

  void on_connected();
  void on_connection_lost() { flowing_ = false; }
  void on(const wire::Subscribed& subscribed);

  bool has_started() const { return position_.has_value(); }

  /// Each fails if the broker makes no sense.
  Result<> on(const wire::Deliver& deliver);
  Result<> on(const wire::DeliverPart& part);
  Result<> on(const wire::Skip& skip);
  Result<> on(const wire::TopicDeleted& deleted);

  /// `bytes` is the `cost_of` an event.
  void on_consumed(std::size_t bytes);

 private:
  void emit(Event::What event);
  void return_credit();

  HandleId id_;
  std::string topic_;
  wire::Start start_;
  std::size_t buffer_bytes_;
  Effects& out_;

  std::optional<Offset> position_;
  Generation generation_{};
  bool flowing_ = false;  // The broker knows the subscription, so it will take credit.
  std::string parts_;     // Of the next batch.
  std::size_t unconsumed_bytes_ = 0;
  std::size_t owed_credit_ = 0;
};

}  // namespace tanist::client
