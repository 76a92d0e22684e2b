#pragma once

#include "broker/node/claim_service.hpp"
#include "broker/node/stats.hpp"

namespace tanist::node {

/// Takes publishers' batches into the log, and shares the memory for unanswered ones out as
/// windows (P7). Borrows all that it is given.
class PublishService {
 public:
  /// Publishers' windows are equal shares of this.
  static constexpr std::size_t pool_bytes = 64_MiB;

  PublishService(const topics::Limits& limits, Proposer& proposer, ClaimService& claims,
                 Counts& counts, delivery::Replies& out)
      : limits_(limits), proposer_(proposer), claims_(claims), counts_(counts), out_(out) {}

  /// An error is a breach of the protocol.
  Result<> publish(Session& session, const wire::Publish& request,
                   topics::LeaderConditions conditions);

  /// Tells the client of its share, if that is new or has changed.
  void grant_window(Session& session);
  void take_window_back(const Session& session) { windows_ -= session.window_bytes > 0 ? 1 : 0; }

 private:
  const topics::Limits& limits_;
  Proposer& proposer_;
  ClaimService& claims_;
  Counts& counts_;
  delivery::Replies& out_;
  std::size_t windows_ = 0;
};

}  // namespace tanist::node
