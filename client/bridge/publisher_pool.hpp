#pragma once

#include <map>

#include "client/bridge/socket.hpp"

namespace tanist::bridge {

/// Publishes ZeroMQ messages, and holds a claim on each topic that they have named. For one thread.
/// Borrows its arguments. Once it is destroyed, every receipt has been given.
class PublisherPool {
 public:
  PublisherPool(const Environment& environment, const InSettings& settings)
      : environment_(environment), settings_(settings) {}

  /// Claims the topic or, with wildcards, waits until the cluster answers.
  void open();

  /// Waits while a topic is claimed, or has 32 MiB unanswered. `on_receipt` is called once, on any
  /// thread.
  void publish(Incoming incoming, const std::function<void(const Receipt&)>& on_receipt);

 private:
  struct Refusal {
    Error error;
    Instant until;
  };

  Result<> try_to_publish(Incoming incoming, const std::function<void(Receipt)>& on_receipt);
  Result<Publisher*> publisher_of(const std::string& topic);
  Publisher& claim(const std::string& topic);

  const Environment& environment_;
  const InSettings& settings_;
  std::map<std::string, Publisher> publishers_;
  std::map<std::string, Refusal> refusals_;
};

/// `OK` if it is committed, and otherwise the status and its cause.
std::string describe(const Receipt& receipt);

}  // namespace tanist::bridge
