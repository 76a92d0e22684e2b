#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "coordination/base/time.hpp"
#include "coordination/zookeeper/location.hpp"

namespace tanist::zk {

constexpr Duration session_timeout = 4s;

struct Znode {
  std::string data;
  std::int32_t version;
  bool is_ours;  // Ephemeral, and made by this session.
};

struct Write {
  enum class Kind { create, create_ephemeral, set, remove, check };
  static constexpr std::int32_t any_version = -1;

  Kind kind;
  std::string path;
  std::string data{};
  std::int32_t version = any_version;
};

enum class Watch { no, yes };

/// One ZooKeeper session, with blocking calls. Paths are below the chroot. Every call can fail with
/// `Errc::unreachable`, and a write that fails so may still have happened.
class Session {
 public:
  /// The servers are numeric: see `Ensemble`. `on_event` is called on ZooKeeper's thread when a
  /// watch fires or the connection changes.
  Session(const Location& location, std::function<void()> on_event);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  bool is_connected() const { return connected_; }

  /// Expired, or never begun. Make a new session.
  bool is_dead() const { return dead_; }

  /// Why it was never begun, unless that was for want of servers.
  const std::string& failure() const { return failure_; }

  /// Gives nothing for a znode that does not exist. The watch then fires when it is made.
  Result<std::optional<Znode>> read(const std::string& path, Watch watch = Watch::no);
  Result<std::vector<std::string>> children(const std::string& path);

  /// All or nothing. `Errc::refused` means that the znodes were not as the writes assume.
  Result<> write(std::span<const Write> writes);
  Result<> write(const Write& one) { return write({&one, 1}); }

  /// Creates an empty znode and its parents, the chroot included, where they are missing.
  Result<> ensure(const std::string& path);

  /// Whether we have a password, and anybody may change this znode. At the last step of a rotation,
  /// whether anybody but the new login may.
  Result<bool> needs_protection(const std::string& path);
  Result<> protect(const std::string& path);

  /// At the last step of a rotation, hands the levels of the chroot that the old login made to the
  /// new one. Other levels are not ours, and stay as they are.
  Result<> protect_chroot();

 private:
  struct Handle;
  struct Acl;

  bool is_retiring() const { return rotation_ && rotation_->step == Rotation::Step::retire_old; }

  /// What we give to a znode.
  Result<Acl> own_acl();
  Result<> learn_new_id();

  std::string chroot_;
  bool has_password_;
  std::optional<Rotation> rotation_;
  std::string new_id_;  // The new login as an ACL names it, once that is known.
  std::function<void()> on_event_;
  std::string failure_;
  std::atomic<bool> connected_ = false;
  std::atomic<bool> dead_ = false;
  std::unique_ptr<Handle> handle_;
};

}  // namespace tanist::zk
