#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "coordination/base/units.hpp"
#include "deploy/cluster/process.hpp"

// What the works ask of a system. Whatever fails throws, and so ends the run.
namespace tanist::bench {

/// What is about to be measured, so that a system can choose its best settings for it.
enum class Aim { throughput, latency, failover };

struct Load {
  Aim aim = Aim::throughput;
  std::size_t message_bytes = 100;
  std::size_t topics = 1;
  std::size_t subscribers = 1;
};

using Handler = std::function<void(std::string_view payload)>;

/// Running servers, with one publisher that is ready for every topic. All end with the object.
class Broker {
 public:
  virtual ~Broker() = default;

  virtual std::string version() = 0;

  /// To every topic, on a connection of its own. One thread at a time calls `handler`.
  virtual void subscribe(Handler handler) = 0;

  /// Waits only if too much is unconfirmed.
  virtual void publish(std::size_t topic, std::string_view payload) = 0;

  /// Waits until everything is confirmed, as far as the system confirms. Throws if any is refused.
  virtual void flush() = 0;

  /// How far a flood may be ahead of its slowest subscriber. Core NATS has no flow control, and
  /// would bury its subscribers, so every sender keeps to this.
  virtual std::size_t max_lead_bytes() const { return 64_MiB; }

  /// Nothing if the system does not replace a leader by itself.
  virtual std::optional<deploy::Process> leader() { return std::nullopt; }
};

/// One writer's way to readers on the same host. It never waits for them, so they may miss some.
class Ring {
 public:
  class Reader {
   public:
    virtual ~Reader() = default;

    /// The number of the next message, if one has come.
    virtual std::optional<std::uint64_t> poll() = 0;
  };

  virtual ~Ring() = default;

  virtual std::string version() = 0;
  virtual std::unique_ptr<Reader> attach() = 0;

  /// Builds it in place, with `build_ring_message`.
  virtual void write(std::uint64_t number) = 0;
};

using StartBroker = std::unique_ptr<Broker> (*)(const Load&);
std::unique_ptr<Broker> start_tanist(const Load& load);
std::unique_ptr<Broker> start_tanist_with_keys(const Load& load);
std::unique_ptr<Broker> start_tanist_relayed(const Load& load);
std::unique_ptr<Broker> start_bare_loop(const Load& load);
std::unique_ptr<Broker> start_bare_loop_with_curve(const Load& load);
std::unique_ptr<Broker> start_core_nats(const Load& load);
std::unique_ptr<Broker> start_jetstream(const Load& load);
std::unique_ptr<Broker> start_redis(const Load& load);

/// Its servers are slow to start, so they serve every run of the process, each with a new queue.
std::unique_ptr<Broker> start_rabbitmq(const Load& load);

/// Another system, with the messages of one topic packed by hand into 64 KiB.
std::unique_ptr<Broker> start_packed(StartBroker start, const Load& load);

using OpenRing = std::unique_ptr<Ring> (*)(const std::string& name);
std::unique_ptr<Ring> open_tanist_ring(const std::string& name);
std::unique_ptr<Ring> open_iceoryx(const std::string& name);

/// One shared word: what the machine takes to pass anything between two cores.
std::unique_ptr<Ring> open_floor(const std::string& name);

}  // namespace tanist::bench
