#pragma once

#include <atomic>

#include <nats/nats.h>

#include "tests/bench/peers/servers.hpp"
#include "tests/bench/peers/system.hpp"

// What core NATS and JetStream have in common.
namespace tanist::bench::nats {

template <auto Destroy>
struct Destroyer {
  void operator()(auto* object) const { Destroy(object); }
};

template <class T, auto Destroy>
using Owned = std::unique_ptr<T, Destroyer<Destroy>>;

using Connection = Owned<natsConnection, natsConnection_Destroy>;

/// Throws unless it is `NATS_OK`.
void check(natsStatus status, std::string_view what);

/// On `servers.port(index)`, with `more` added to its configuration.
void start_server(Servers& servers, int index, std::string_view more = "");

Connection connect(int port, const Load& load);

/// Of the server, and of the library.
std::string versions(const Servers& servers);

/// One for each topic, and what a subscriber asks for to get them all.
std::vector<std::string> subjects(const Load& load);
const char* all_subjects(const Load& load);

/// Hands a subscription's messages to a handler, which is never called once the object is gone.
class Receiver {
 public:
  using Subscribe = std::function<natsStatus(natsSubscription**, natsMsgHandler, void* closure)>;

  Receiver(const Subscribe& subscribe, Handler handler);
  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;
  ~Receiver();

  natsSubscription* subscription() const { return subscription_.get(); }

 private:
  Handler handler_;
  std::atomic<bool> has_ended_ = false;
  Owned<natsSubscription, natsSubscription_Destroy> subscription_;
};

}  // namespace tanist::bench::nats
