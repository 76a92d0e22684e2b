#pragma once

#include "broker/server/monitoring/snapshot.hpp"
#include "broker/server/permissions.hpp"
#include "broker/server/settings.hpp"
#include "coordination/transport/background_thread.hpp"

namespace tanist::server {

/// Says who may do what, and follows the permissions file as it changes. A file that cannot be used
/// changes nothing. Loop thread only. Borrows `loop`, `settings` and `permissions`, in which it
/// keeps those in force, so that they outlast the reopening of a damaged data folder.
class Keyring {
 public:
  Keyring(transport::Loop& loop, const Settings& settings, std::optional<Permissions>& permissions,
          transport::Task on_change);

  /// Fails if the file cannot be used, and no permissions are in force yet.
  Result<> open();

  /// Reads the file now, and logs the outcome even if it is as before.
  void reload();

  const monitoring::PermissionsState& state() const { return state_; }

  /// Null for a key that is not known. A connection has no key only where the cluster has none.
  node::SharedRights rights_of(const std::optional<PublicKey>& key) const;
  bool is_broker(const std::optional<PublicKey>& key) const;

  /// What a client's session is called inside the cluster, on every broker alike. It depends on the
  /// key, so no client can name a session of another's. It outlasts a change of the cluster's key.
  SessionId session_of(const std::optional<PublicKey>& key, SessionId chosen) const;

 private:
  struct Reading {
    std::string text;  // Or why there is none.
    Result<Permissions> permissions;
  };

  /// Any thread. Nothing if the text is `known`.
  std::optional<Reading> read(const std::optional<std::string>& known) const;
  void poll();
  void adopt(Reading reading);

  const Settings& settings_;
  transport::Task on_change_;
  std::optional<Permissions>& permissions_;
  monitoring::PermissionsState state_;
  std::optional<std::string> last_text_;
  bool is_reading_ = false;
  transport::Timer timer_;
  transport::BackgroundThread reader_;  // Last: its thread uses the rest.
};

}  // namespace tanist::server
