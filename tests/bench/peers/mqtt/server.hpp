#pragma once

#include <ctime>

#include "tests/bench/mqtt_client/gateway.hpp"
#include "tests/bench/peers/servers.hpp"

namespace tanist::bench {

/// The time that all the threads of a process have run, in the kernel too.
Duration processor_time(pid_t process);

/// Fresh processes that serve MQTT on a loopback port. All go with the object.
class MqttServer {
 public:
  virtual ~MqttServer() = default;

  virtual int port() const = 0;

  /// The process that has the clients' connections.
  virtual pid_t pid() = 0;

  /// The processor time of the brokers behind it.
  virtual Duration brokers_time() { return {}; }
};

/// One gateway, three brokers and ZooKeeper.
class TanistServer : public MqttServer {
 public:
  explicit TanistServer(const std::vector<std::string>& gateway_flags = {});

  /// After a failure, it passes on what the gateway has logged.
  ~TanistServer() override {
    if (std::uncaught_exceptions() > 0) fmt::print(stderr, "{}", gateway_->errors());
  }

  int port() const override { return ports_.base; }
  pid_t pid() override { return gateway_->process().pid(); }
  Duration brokers_time() override;
  deploy::LocalCluster& cluster() { return sandbox_.cluster(); }

 private:
  deploy::Sandbox sandbox_{{}};
  deploy::PortRange ports_ = must(deploy::reserve_ports());
  std::optional<deploy::Gateway> gateway_;
};

/// Without persistence, and with queues so long that it drops nothing.
class MosquittoServer : public MqttServer {
 public:
  explicit MosquittoServer(bool no_delay);

  int port() const override { return servers_.port(0); }
  pid_t pid() override { return servers_.process(0).pid(); }

 private:
  Servers servers_;
};

}  // namespace tanist::bench
