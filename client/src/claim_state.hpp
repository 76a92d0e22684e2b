#pragma once

#include "client/src/runtime.hpp"

namespace tanist::client {

/// What a publisher and a replier have in common: a claim, its role, and its release.
class ClaimState : public Handle, public std::enable_shared_from_this<ClaimState> {
 public:
  using RoleHandler = std::function<void(const RoleChange&)>;

  ClaimState(std::shared_ptr<Runtime> runtime, RoleHandler on_role)
      : runtime_(std::move(runtime)), on_role_(std::move(on_role)) {}

  Role role();
  void set_strength(std::int32_t strength);

  /// Returns whether the release was confirmed.
  bool close();

  void on(Event::What event) override;
  void await_release(Lock& lock, Instant deadline) override;

 protected:
  /// With `waits`, until the claim is granted.
  void open(Outbox::Options options, bool waits);

  // With the lock held.
  Core& core() { return runtime_->connection().core(); }
  void flush_soon() { runtime_->connection().flush_soon(); }

  const std::shared_ptr<Runtime> runtime_;
  HandleId id_{};
  std::condition_variable changed_;
  std::optional<Ended> ended_;
  bool closing_ = false;
  bool given_up_ = false;  // Closed without waiting for the release any longer.

 private:
  const RoleHandler on_role_;
  std::optional<Role> role_;
  bool is_opening_ = false;  // A caller waits, and will throw any error.
};

}  // namespace tanist::client
