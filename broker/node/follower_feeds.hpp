#pragma once

#include <set>

#include "broker/delivery/relay_buffer.hpp"
#include "broker/node/broker_directory.hpp"
#include "broker/replication/leader.hpp"

namespace tanist::node {

/// Sends the followers that have readers what replication does not: each commit at once, the
/// answers to their ReadIndex requests, and the relayed batches. Borrows all that it is given.
class FollowerFeeds {
 public:
  FollowerFeeds(replication::Leader& leader, const BrokerDirectory& brokers,
                const delivery::RelayBuffer& buffer, const Instant& now,
                std::vector<replication::PeerSend>& out)
      : leader_(leader), brokers_(brokers), buffer_(buffer), now_(now), out_(out) {}

  void forward(const wire::Relayed& relayed);
  void flush();

 private:
  struct Feed {
    wire::Commit told{};
    std::optional<std::pair<std::uint64_t, std::uint64_t>> asked{};  // A ticket, and its round.
    std::uint64_t sent_bytes = 0;
    std::uint64_t received_bytes = 0;
    Instant sent_at{};
    std::set<std::string> owed{};  // The topics whose newest batch it may lack.
  };

  bool has_room(const Feed& feed) const;
  void send(BrokerId follower, Feed& feed, wire::Relayed relayed);
  void send_owed(BrokerId follower, Feed& feed);
  void send_commit(BrokerId follower, Feed& feed, std::uint64_t ticket);

  replication::Leader& leader_;
  const BrokerDirectory& brokers_;
  const delivery::RelayBuffer& buffer_;
  const Instant& now_;
  std::vector<replication::PeerSend>& out_;
  std::map<BrokerId, Feed> feeds_;
};

}  // namespace tanist::node
