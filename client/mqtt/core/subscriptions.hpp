#pragma once

#include "client/mqtt/core/subscriber.hpp"

namespace tanist::mqtt {

/// One connection's subscriptions, and the SUBSCRIBE or UNSUBSCRIBE that is changing them. It must
/// live until its records have been applied.
class Subscriptions {
 public:
  /// Opens those that the session has. `connected_at` is the entry of the connection's record.
  Subscriptions(Peer& peer, Outbound& outbound, Index connected_at);

  /// Until its answer has been written, it takes no other request.
  bool is_busy() const { return request_.has_value(); }
  void on(const Subscribe& subscribe);
  void on(const Unsubscribe& unsubscribe);

  /// Answers the request, if it can.
  void answer();

  /// Reads from each subscription in turn while there is room.
  void advance();
  void tick();
  void close();

 private:
  struct Request {
    FilterAnswers answers;
    std::vector<std::string> filters{};
    std::size_t unapplied = 0;
    std::size_t answered = 0;
  };

  void open(const std::string& filter);
  void remove(const std::string& filter);
  void append(Change change, JournalWriter::OnApplied on_accepted);
  void on_ended(const Subscriber& subscriber);

  Peer& peer_;
  Outbound& outbound_;
  Index connected_at_;
  std::map<std::string, Subscriber> subscribers_;
  std::set<std::string_view> readable_;  // Keys of `subscribers_`.
  std::string last_read_;
  std::optional<Request> request_;
  Instant next_save_{};
  bool is_closed_ = false;
};

}  // namespace tanist::mqtt
