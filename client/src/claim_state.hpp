#pragma once

#include "client/src/claim_handle.hpp"

namespace tanist::client {

/// What a publisher and a replier have in common: a claim, its role, and its release.
class ClaimState : public ClaimHandle, public std::enable_shared_from_this<ClaimState> {
 public:
  using RoleHandler = std::function<void(const RoleChange&)>;

  ClaimState(std::shared_ptr<Runtime> runtime, RoleHandler on_role)
      : ClaimHandle(std::move(runtime)), on_role_(std::move(on_role)) {}

  /// Waits until the claim is granted. Otherwise it closes the claim, and throws.
  void wait_until_open();

  Role role();
  void set_strength(std::int32_t strength);

  void on(Event::What event) override;
  void await_release(Lock& lock, Instant deadline) override;

 protected:
  /// Returns at once. With `is_awaited`, a refusal is left for `wait_until_open` to throw, and
  /// `on_open` is called when that would no longer wait.
  void open(Outbox::Options options, bool is_awaited, std::function<void()> on_open = {});

  /// With the lock held.
  Core& core() { return runtime_->connection().core(); }

 private:
  const RoleHandler on_role_;
  std::optional<Role> role_;
  bool is_opening_ = false;  // A caller will wait, and throw any error.
  std::function<void()> on_open_;
  Instant open_by_;
};

}  // namespace tanist::client
