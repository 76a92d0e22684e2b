#pragma once

#include "coordination/base/address.hpp"
#include "coordination/base/descriptor.hpp"

namespace tanist::zk {

/// A TCP connection that sends nothing, to see what a server does with it. It never waits.
class PortProbe {
 public:
  enum class Finding {
    none,     // So far. It may be connected, or unanswered, or have failed for another reason.
    refused,  // Nothing listens there.
    closed,   // The server accepted it, and has closed it.
  };

  explicit PortProbe(const Address& numeric);

  Finding finding();

 private:
  void note(int error_number);

  Descriptor socket_;  // Until the connection has ended.
  Finding finding_ = Finding::none;
};

}  // namespace tanist::zk
