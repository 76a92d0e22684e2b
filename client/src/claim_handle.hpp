#pragma once

#include "client/src/runtime.hpp"

namespace tanist::client {

/// A handle that holds a claim in the cluster, which it releases when it is closed.
class ClaimHandle : public Handle {
 public:
  /// Without the lock. Returns whether the release was confirmed.
  bool close() {
    Lock lock = runtime_->lock();
    begin_close();
    finish_work(lock);
    await_release(lock, runtime_->deadline());
    const bool released = ended_ && !(ended_->error && ended_->error->code == Errc::closed);
    lock.unlock();
    runtime_->dispatcher().wait_for(id_);
    return released;
  }

 protected:
  explicit ClaimHandle(std::shared_ptr<Runtime> runtime) : runtime_(std::move(runtime)) {}

  /// With the lock held.
  void flush_soon() { runtime_->connection().flush_soon(); }

  const std::shared_ptr<Runtime> runtime_;
  HandleId id_{};
  std::condition_variable changed_;
  std::optional<Ended> ended_;
  bool closing_ = false;
  bool given_up_ = false;  // Closed without waiting for the release any longer.
};

}  // namespace tanist::client
