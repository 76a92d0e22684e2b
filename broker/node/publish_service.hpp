#pragma once

#include "broker/node/relay_service.hpp"
#include "broker/node/retention_service.hpp"

namespace tanist::node {

/// Takes publishers' batches into the log, and shares the memory for unanswered ones out as
/// windows (P7). Borrows all that it is given.
class PublishService {
 public:
  /// Publishers' windows are equal shares of this.
  static constexpr std::size_t pool_bytes = 64_MiB;

  PublishService(const topics::Limits& limits, const topics::State& state, Proposer& proposer,
                 ClaimService& claims, RetentionService& retention, RelayService& relays,
                 Counts& counts, delivery::Replies& out)
      : limits_(limits),
        proposer_(proposer),
        claims_(claims),
        retention_(retention),
        relays_(relays),
        counts_(counts),
        out_(out),
        last_stamp_(state.timeline().last) {}

  /// An error is a breach of the protocol.
  Result<> publish(Session& session, const wire::Publish& request,
                   topics::LeaderConditions conditions);

  /// For a job's results or its dead letter, which is a sound batch. The command that it gives is
  /// to be proposed next, with the job's update in it.
  Result<topics::StoreBatch> admit_for_job(const std::string& topic, const std::string& publisher,
                                           Bytes batch, topics::LeaderConditions conditions);

  /// Tells the client of its share, if that is new or has changed.
  void grant_window(Session& session);
  void take_window_back(const Session& session) { windows_ -= session.window_bytes > 0 ? 1 : 0; }

 private:
  /// Gives the cause, if it has turned the command into a refusal.
  std::optional<std::string> stamp_or_refuse(topics::Command& command);

  const topics::Limits& limits_;
  Proposer& proposer_;
  ClaimService& claims_;
  RetentionService& retention_;
  RelayService& relays_;
  Counts& counts_;
  delivery::Replies& out_;
  wire::Timestamp last_stamp_;
  std::size_t windows_ = 0;
};

}  // namespace tanist::node
