#pragma once

#include "client/src/claim_state.hpp"

namespace tanist::client {

/// Runs a replier's handler on a thread of its own, so that any callback can make a request of it.
class ReplierState final : public ClaimState {
 public:
  using Handler = std::function<Reply(const Message&)>;

  ReplierState(std::shared_ptr<Runtime> runtime, RoleHandler on_role, Handler handler);

  /// Waits until the claim is granted.
  void open(wire::ClaimTerms terms);

  void on(Event::What event) override;
  void begin_close() override { closing_ = true; }
  void finish_work(Lock& lock) override;

 private:
  void answer(const wire::Called& called);

  const Handler handler_;
  const std::unique_ptr<Dispatcher> worker_;
  std::string topic_;
};

}  // namespace tanist::client
