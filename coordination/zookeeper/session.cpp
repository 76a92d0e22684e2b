#include "coordination/zookeeper/session.hpp"

#include <algorithm>
#include <array>

#include <zookeeper/zookeeper.h>

#include "coordination/base/descriptor.hpp"
#include "coordination/base/units.hpp"
#include "coordination/zookeeper/close_on_exec.hpp"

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

/// With a password, anybody may read, and only those who have it may do more.
ACL_vector* acl_for(bool has_password) {
  static std::array entries{ACL{ZOO_PERM_ALL, ZOO_AUTH_IDS},
                            ACL{ZOO_PERM_READ, ZOO_ANYONE_ID_UNSAFE}};
  static ACL_vector guarded{entries.size(), entries.data()};
  return has_password ? &guarded : &ZOO_OPEN_ACL_UNSAFE;
}

bool lets_anybody_write(const ACL& entry) {
  return std::string_view(entry.id.scheme) == "world" && (entry.perms & ~ZOO_PERM_READ) != 0;
}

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

struct Session::Handle {
  zhandle_t* zookeeper = nullptr;
  std::string login;  // Until the library has it. From then on, it sends it on every connection.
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
    if (login.empty()) return true;
    const int size = static_cast<int>(login.size());
    if (zoo_add_auth(connected, "digest", login.data(), size, nullptr, nullptr) != ZOK)
      return false;
    login.clear();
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
      has_password_(!location.password.empty()),
      on_event_(std::move(on_event)),
      handle_(std::make_unique<Handle>()) {
  if (has_password_) handle_->login = "tanist:" + location.password;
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
  std::vector<std::string> paths;
  paths.reserve(writes.size());  // The operations point into it.
  std::vector<zoo_op_t> operations;
  for (const Write& write : writes) {
    operations.push_back(
        to_operation(write, paths.emplace_back(chroot_ + write.path), acl_for(has_password_)));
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
      code = zoo_create(handle_->zookeeper, level.c_str(), "", 0, acl_for(has_password_),
                        ZOO_PERSISTENT, nullptr, 0);
    }
    if (code != ZOK && code != ZNODEEXISTS) return error_of(code, level);
  }
  return {};
}

Result<bool> Session::needs_protection(const std::string& path) {
  if (!has_password_) return false;
  if (!connected_) return error_of(ZCONNECTIONLOSS, path);
  ACL_vector acl{};
  Stat stat{};
  const int code = zoo_get_acl(handle_->zookeeper, (chroot_ + path).c_str(), &acl, &stat);
  const bool is_open = std::any_of(acl.data, acl.data + acl.count, lets_anybody_write);
  deallocate_ACL_vector(&acl);
  if (code != ZOK && code != ZNONODE) return error_of(code, path);
  return is_open;
}

Result<> Session::protect(const std::string& path) {
  if (!connected_) return error_of(ZCONNECTIONLOSS, path);
  const int code = zoo_set_acl(handle_->zookeeper, (chroot_ + path).c_str(), Write::any_version,
                               acl_for(has_password_));
  if (code != ZOK && code != ZNONODE) return error_of(code, path);
  return {};
}

}  // namespace tanist::zk
