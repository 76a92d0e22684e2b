#pragma once

#include <string>

#include "broker/node/node.hpp"
#include "broker/server/monitoring/log.hpp"
#include "coordination/base/address.hpp"
#include "coordination/base/keys.hpp"
#include "coordination/monitoring/token.hpp"
#include "coordination/zookeeper/location.hpp"

namespace tanist::server {

struct HttpSettings {
  std::optional<Address> address;  // Nothing if it is off.
  bool is_default = true;
  Address numeric{};  // What `address` resolved to at the start.
};

struct Settings {
  node::Config
      node;  // Without the cluster id, the members and the seed, which are found out later.
  zk::Location zookeeper;
  std::string data_dir;
  std::vector<BrokerId> voters;  // Of a new cluster, or of one at level 1.
  bool joins = false;
  Address listen;
  Address listen_numeric;  // What `listen` resolved to at the start.
  Address advertise;
  std::size_t min_free_bytes = 32_MiB;
  Duration startup_timeout = 10s;
  std::size_t inherited_descriptors = 0;

  HttpSettings http;
  std::optional<monitoring::Token> http_token;
  monitoring::LogFormat log_format = monitoring::LogFormat::text;

  std::string key_file;
  std::optional<Credentials> credentials;  // What `key_file` holds.
  std::string permissions_file;
  bool insecure = false;

  BrokerId id() const { return node.replication.self; }
};

}  // namespace tanist::server
