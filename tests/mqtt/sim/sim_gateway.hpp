#pragma once

#include "client/mqtt/core/gateway.hpp"
#include "tests/mqtt/sim/fake_cluster.hpp"

namespace tanist::mqtt::sim {

/// The client's end of a connection. Dropping it sends the gateway nothing.
struct Socket {
  std::function<void(std::string_view)> on_bytes;
  std::function<void()> on_closed;

  // The gateway's side sets these.
  std::function<void(std::string)> write{};
  std::function<void()> close{};
};

/// The real core of a gateway, in a process that can be killed and frozen.
class SimGateway final : Authenticator {
 public:
  using OnTable = std::function<void(Offset next, const SessionTable&)>;

  /// `on_table` is called after each record.
  SimGateway(FakeBrokers& brokers, OnTable on_table);

  void start();
  void kill();
  void freeze();
  void thaw();
  bool is_up() const { return life_ && !life_->is_frozen(); }

  void connect(const std::shared_ptr<Socket>& socket);
  const Stats& stats();

 private:
  class SimStream;

  void authenticate(Credentials, std::function<void(Verdict)> done) override;
  bool is_current(const std::shared_ptr<const User>&) const override { return true; }
  Gateway& core();
  void tick();

  FakeBrokers& brokers_;
  OnTable on_table_;
  Stats stats_;
  AwakeClock clock_{500ms};
  bool is_lost_ = false;
  std::shared_ptr<Life> life_;
  std::optional<FakeCluster> cluster_;
  std::optional<Gateway> gateway_;
};

}  // namespace tanist::mqtt::sim
