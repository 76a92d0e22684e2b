#pragma once

#include "broker/delivery/subscriptions.hpp"
#include "broker/node/stats.hpp"
#include "broker/node/task.hpp"
#include "broker/replication/context.hpp"

namespace tanist::node {

struct HangUp {
  ConnectionId connection;
  std::string reason;  // Empty if the client has done nothing wrong.
};

/// The live claims of some topics, for their znodes.
struct ClaimsUpdate {
  using ByTopic = std::map<std::string, std::vector<wire::ClaimReport>>;

  bool begins = false;  // Earlier updates no longer count.
  ByTopic changed{};
  ByTopic found{};           // By a new leader, which goes through all the topics.
  bool is_complete = false;  // With this, every topic that has claims has been named.
};

/// What a node asks of its shell.
struct Effects {
  replication::Effects replication;
  std::vector<replication::PeerSend> for_readers;  // `flush` puts them ahead of replication's.
  delivery::Replies replies;
  std::vector<HangUp> hang_ups;            // After the replies.
  std::optional<storage::WriteJob> write;  // Answer with `Node::on_written`.
  std::optional<Task> task;                // Answer with `Node::on_task_done`.
  std::vector<std::string> warnings;
  std::vector<HandedOver> handovers;  // For the log, on the leader.
  std::optional<ClaimsUpdate> claims;
  bool has_work = false;  // Call `flush` again after `slice_interval`, even if nothing happens.
  std::optional<Error> fatal;  // It must stop. After `Errc::corrupt` it can open its folder anew.
};

}  // namespace tanist::node
