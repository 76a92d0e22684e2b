#include "coordination/zookeeper/session.hpp"

#include <algorithm>

#include <zookeeper/zookeeper.h>

#include "coordination/base/descriptor.hpp"
#include "coordination/base/units.hpp"
#include "coordination/zookeeper/close_on_exec.hpp"
#include "coordination/zookeeper/znodes.hpp"

namespace tanist::zk {
namespace {

/// Ours are far smaller. `zoo_get` would cut a larger one short without a word.
constexpr std::size_t max_znode_bytes = 16_KiB;

Error error_of(int code, const std::string& path) {
  const bool conflict =
      code == ZNONODE || code == ZNODEEXISTS || code == ZBADVERSION || code == ZNOTEMPTY;
  const bool denied = code == ZNOAUTH || code == ZAUTHFAILED;
  if (denied) {
    return fail(Errc::io,
                "ZooKeeper denies access to {}; if the cluster has keys, every broker needs the "
                "same --key-file as the one that made its znodes, or else a new chroot",
                path);
  }
  return fail(conflict ? Errc::refused : Errc::unreachable, "ZooKeeper, at {}: {}", path,
              zerror(code));
}

struct AclEntry {
  std::int32_t permissions;
  std::string scheme;
  std::string id;

  bool operator==(const AclEntry&) const = default;

  bool lets_anybody_write() const {
    return scheme == "world" && (permissions & ~ZOO_PERM_READ) != 0;
  }

  /// ZooKeeper shows an x for the digest to those who may not change the ACL.
  bool belongs_to(const std::string& login) const {
    return scheme == "digest" && id.starts_with(login.substr(0, login.find(':') + 1)) &&
           !id.ends_with(":x");
  }
};

/// ZooKeeper stores this as one entry for each login of the session.
AclEntry every_login() { return {ZOO_PERM_ALL, "auth", ""}; }

zoo_op_t to_operation(const Write& write, const std::string& path, const ACL_vector* acl) {
  zoo_op_t operation{};
  const int size = static_cast<int>(write.data.size());
  switch (write.kind) {
    case Write::Kind::create:
    case Write::Kind::create_ephemeral:
      zoo_create_op_init(&operation, path.c_str(), write.data.data(), size, acl,
                         write.kind == Write::Kind::create ? ZOO_PERSISTENT : ZOO_EPHEMERAL,
                         nullptr, 0);
      break;
    case Write::Kind::set:
      zoo_set_op_init(&operation, path.c_str(), write.data.data(), size, write.version, nullptr);
      break;
    case Write::Kind::remove:
      zoo_delete_op_init(&operation, path.c_str(), write.version);
      break;
    case Write::Kind::check:
      zoo_check_op_init(&operation, path.c_str(), write.version);
      break;
  }
  return operation;
}

}  // namespace

/// Each call returns ZooKeeper's code.
struct Session::Acl {
  std::vector<AclEntry> entries{};
  std::int32_t version = Write::any_version;
  std::vector<ACL> raw_entries{};
  ACL_vector raw_vector{};

  /// Valid until this is changed or moved.
  ACL_vector* raw() {
    raw_entries.clear();
    for (AclEntry& entry : entries)
      raw_entries.push_back({entry.permissions, {entry.scheme.data(), entry.id.data()}});
    raw_vector = {static_cast<std::int32_t>(raw_entries.size()), raw_entries.data()};
    return &raw_vector;
  }

  int load(zhandle_t* zookeeper, const std::string& full_path) {
    ACL_vector found{};
    Stat stat{};
    const int code = zoo_get_acl(zookeeper, full_path.c_str(), &found, &stat);
    entries.clear();
    for (const ACL& entry : std::span(found.data, static_cast<std::size_t>(found.count)))
      entries.push_back({entry.perms, entry.id.scheme, entry.id.id != nullptr ? entry.id.id : ""});
    deallocate_ACL_vector(&found);
    version = stat.aversion;
    return code;
  }

  int store(zhandle_t* zookeeper, const std::string& full_path) {
    return zoo_set_acl(zookeeper, full_path.c_str(), version, raw());
  }

  /// Empty if it has no entry for `login`.
  std::string id_of(const std::string& login) const {
    const auto found =
        std::ranges::find_if(entries, [&](const AclEntry& it) { return it.belongs_to(login); });
    return found == entries.end() ? "" : found->id;
  }
};

struct Session::Handle {
  zhandle_t* zookeeper = nullptr;
  // Until the library has them. From then on, it sends them on every connection.
  std::vector<std::string> logins;
  CloseOnExec close_on_exec;

  void mark_socket(zhandle_t* connected) const {
    sockaddr_storage server{};
    socklen_t size = sizeof server;
    if (zookeeper_get_connected_host(connected, reinterpret_cast<sockaddr*>(&server), &size) !=
        nullptr)
      close_on_exec.mark_socket(server, size);
  }

  /// Only once connected: the library turns a login down between two attempts to connect.
  bool log_in(zhandle_t* connected) {
    for (; !logins.empty(); logins.pop_back()) {
      const int size = static_cast<int>(logins.back().size());
      if (zoo_add_auth(connected, "digest", logins.back().data(), size, nullptr, nullptr) != ZOK)
        return false;
    }
    return true;
  }

  static void on_event(zhandle_t* zookeeper, int type, int state, const char*, void* context) {
    auto& session = *static_cast<Session*>(context);
    if (type == ZOO_SESSION_EVENT) {
      if (state == ZOO_CONNECTED_STATE) session.handle_->mark_socket(zookeeper);
      session.connected_ = state == ZOO_CONNECTED_STATE && session.handle_->log_in(zookeeper);
      if (state == ZOO_EXPIRED_SESSION_STATE || state == ZOO_AUTH_FAILED_STATE)
        session.dead_ = true;
    }
    session.on_event_();
  }
};

Session::Session(const Location& location, std::function<void()> on_event)
    : chroot_(location.chroot),
      has_password_(!location.password.empty() || location.rotation),
      rotation_(location.rotation),
      on_event_(std::move(on_event)),
      handle_(std::make_unique<Handle>()) {
  if (rotation_) {
    handle_->logins = {rotation_->old_login, rotation_->new_login};
  } else if (has_password_) {
    handle_->logins = {first_zookeeper_login(location.password)};
  }
  if (location.servers.empty()) {
    dead_ = true;
    return;
  }
  // To shuffle the servers, the library would reseed the program's random() and drand48().
  [[maybe_unused]] static const bool keeps_order = (zoo_deterministic_conn_order(1), true);
  // The chroot is ours to add: the C client would not create it.
  const auto timeout = std::chrono::duration_cast<std::chrono::milliseconds>(session_timeout);
  handle_->zookeeper =
      zookeeper_init2(location.servers.c_str(), Handle::on_event, static_cast<int>(timeout.count()),
                      nullptr, this, ZOO_NO_LOG_CLIENTENV, [](const char*) {});
  if (handle_->zookeeper == nullptr) {
    failure_ = describe_system_error(errno);
    dead_ = true;
    return;
  }
  handle_->close_on_exec.mark_pipe();
  // Or it parses the addresses again on every pass of its loop.
  zoo_set_servers_resolution_delay(handle_->zookeeper, -1);
}

Session::~Session() {
  if (handle_->zookeeper != nullptr) zookeeper_close(handle_->zookeeper);
}

Result<std::optional<Znode>> Session::read(const std::string& path, Watch watch) {
  if (!connected_) return error_of(ZCONNECTIONLOSS, path);
  const std::string full = chroot_ + path;
  const int watching = watch == Watch::yes ? 1 : 0;
  std::string data(max_znode_bytes, '\0');
  int size = static_cast<int>(data.size());
  Stat stat{};
  const int code = zoo_get(handle_->zookeeper, full.c_str(), watching, data.data(), &size, &stat);
  if (code == ZNONODE && watch == Watch::yes) {
    // Only `exists` can watch what is missing. If it has just appeared, the caller looks again.
    const int exists = zoo_exists(handle_->zookeeper, full.c_str(), watching, &stat);
    if (exists != ZOK && exists != ZNONODE) return error_of(exists, path);
    if (exists == ZOK) on_event_();
  }
  if (code == ZNONODE) return {std::nullopt};
  if (code != ZOK) return error_of(code, path);
  data.resize(static_cast<std::size_t>(std::max(size, 0)));
  const bool ours = stat.ephemeralOwner == zoo_client_id(handle_->zookeeper)->client_id;
  return {Znode{std::move(data), stat.version, ours}};
}

Result<std::vector<std::string>> Session::children(const std::string& path) {
  if (!connected_) return error_of(ZCONNECTIONLOSS, path);
  String_vector found{};
  const int code = zoo_get_children(handle_->zookeeper, (chroot_ + path).c_str(), 0, &found);
  if (code != ZOK && code != ZNONODE) return error_of(code, path);
  std::vector<std::string> names(found.data, found.data + found.count);
  deallocate_String_vector(&found);
  return names;
}

Result<> Session::write(std::span<const Write> writes) {
  if (!connected_) return error_of(ZCONNECTIONLOSS, writes.back().path);
  Result<Acl> acl = own_acl();
  TRY(acl);
  const ACL_vector* raw_acl = acl->raw();
  std::vector<std::string> paths;
  paths.reserve(writes.size());  // The operations point into it.
  std::vector<zoo_op_t> operations;
  for (const Write& write : writes) {
    operations.push_back(to_operation(write, paths.emplace_back(chroot_ + write.path), raw_acl));
  }
  std::vector<zoo_op_result_t> results(writes.size());
  const int code = zoo_multi(handle_->zookeeper, static_cast<int>(operations.size()),
                             operations.data(), results.data());
  if (code != ZOK) return error_of(code, writes.back().path);
  return {};
}

Result<> Session::ensure(const std::string& path) {
  if (!connected_) return error_of(ZCONNECTIONLOSS, path);
  const std::string full = chroot_ + path;
  for (std::size_t end = 0; end != std::string::npos;) {
    end = full.find('/', end + 1);
    const std::string level = full.substr(0, end);
    int code = zoo_exists(handle_->zookeeper, level.c_str(), 0, nullptr);
    if (code == ZNONODE) {
      Result<Acl> acl = own_acl();
      TRY(acl);
      code = zoo_create(handle_->zookeeper, level.c_str(), "", 0, acl->raw(), ZOO_PERSISTENT,
                        nullptr, 0);
    }
    if (code != ZOK && code != ZNODEEXISTS) return error_of(code, level);
  }
  return {};
}

// From the second step on, no broker makes a znode that the old login may change. So none appears
// behind the pass of the third step, which takes the older ones away from it.
Result<Session::Acl> Session::own_acl() {
  if (!has_password_) return Acl{{{ZOO_PERM_ALL, "world", "anyone"}}};
  if (rotation_ && rotation_->step != Rotation::Step::trust_new && new_id_.empty())
    TRY(learn_new_id());
  return Acl{{new_id_.empty() ? every_login() : AclEntry{ZOO_PERM_ALL, "digest", new_id_},
              {ZOO_PERM_READ, "world", "anyone"}}};
}

// An ACL for one of two logins needs its digest, and which hash makes that is a setting of the
// servers. So we have them add our logins to the root, and read it there. A missing root is made
// for both logins, and the leader then narrows it like any other.
Result<> Session::learn_new_id() {
  const std::string root = chroot_ + root_path;
  Acl acl;
  int code = acl.load(handle_->zookeeper, root);
  if (code == ZOK && acl.id_of(rotation_->new_login).empty()) {
    acl.entries.push_back(every_login());
    code = acl.store(handle_->zookeeper, root);
    if (code == ZOK) code = acl.load(handle_->zookeeper, root);
  }
  if (code != ZOK && code != ZNONODE) return error_of(code, root_path);
  new_id_ = acl.id_of(rotation_->new_login);
  return {};
}

Result<bool> Session::needs_protection(const std::string& path) {
  if (!has_password_) return false;
  if (!connected_) return error_of(ZCONNECTIONLOSS, path);
  Acl acl;
  const int code = acl.load(handle_->zookeeper, chroot_ + path);
  if (code == ZNONODE) return false;
  if (code != ZOK) return error_of(code, path);
  if (!is_retiring()) return std::ranges::any_of(acl.entries, &AclEntry::lets_anybody_write);
  const Result<Acl> own = own_acl();
  TRY(own);
  return !std::ranges::is_permutation(acl.entries, own->entries);
}

Result<> Session::protect(const std::string& path) {
  if (!connected_) return error_of(ZCONNECTIONLOSS, path);
  Result<Acl> acl = own_acl();
  TRY(acl);
  const int code = acl->store(handle_->zookeeper, chroot_ + path);
  if (code != ZOK && code != ZNONODE) return error_of(code, path);
  return {};
}

Result<> Session::protect_chroot() {
  if (!is_retiring() || chroot_.empty()) return {};
  if (!connected_) return error_of(ZCONNECTIONLOSS, chroot_);
  const Result<Acl> own = own_acl();
  TRY(own);
  for (std::size_t end = 0; end != std::string::npos;) {
    end = chroot_.find('/', end + 1);
    const std::string level = chroot_.substr(0, end);
    Acl acl;
    int code = acl.load(handle_->zookeeper, level);
    if (code == ZOK && !acl.id_of(rotation_->old_login).empty()) {
      std::erase_if(acl.entries,
                    [&](const AclEntry& entry) { return entry.belongs_to(rotation_->old_login); });
      acl.entries.push_back(own->entries.front());
      code = acl.store(handle_->zookeeper, level);
    }
    if (code != ZOK && code != ZNONODE && code != ZNOAUTH) return error_of(code, level);
  }
  return {};
}

}  // namespace tanist::zk
