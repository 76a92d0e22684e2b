#pragma once

#include <future>

#include <tanist/client.hpp>

#include "client/mqtt/cluster/mailbox.hpp"
#include "client/mqtt/core/cluster.hpp"

namespace tanist::mqtt {

/// A `Worker`, for the core. The library's calls for one wait, so a thread makes them.
class LiveWorker final : public Cluster::Worker {
 public:
  LiveWorker(Mailbox& mailbox, Cluster::ReadHandlers handlers);
  ~LiveWorker() override;

  /// The thread goes on until it has left the group, after this object has gone. It borrows
  /// `client` and the mailbox.
  std::future<void> start(Client& client, const Share& share);

  std::unique_ptr<Cluster::Job> next() override;

 private:
  class Puller;

  Mailbox::Slot<LiveWorker> slot_;
  Cluster::ReadHandlers handlers_;
  std::shared_ptr<Puller> puller_;
};

}  // namespace tanist::mqtt
