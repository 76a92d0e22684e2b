#pragma once

#include <tanist/tanist.hpp>

#include "client/bridge/endpoint.hpp"
#include "client/bridge/warning_log.hpp"
#include "coordination/base/stop_signal.hpp"

// Connects unchanged ZeroMQ programs to topics, through the public API: see docs/zeromq.md.
namespace tanist::bridge {

/// What the bridge is to the programs on the other side.
enum class SocketKind { rep, sub, pub, req };

struct Settings {
  std::string topic;
  bool topic_frame = false;
  SocketKind socket{};
  std::vector<Endpoint> endpoints;
  int queue_messages = 100;  // ZeroMQ's high-water mark, for each peer.
};

struct InSettings : Settings {
  std::function<PublisherOptions(const std::string& topic)> publisher_options;
  MessageOptions message_options;
};

struct OutSettings : Settings {
  SubscribeOptions subscribe_options;  // With `manual_ack`.
  Duration patience{};                 // This and the next are zero if not given.
  Duration resend_after{};
};

/// What a bridge borrows from the program that runs it.
struct Environment {
  std::function<Client&()> client;  // First called once the ZeroMQ sockets are open.
  std::function<void()> on_ready;
  const StopSignal& stop;
  WarningLog& warnings;
};

// Each runs until it is stopped.
Result<> run_in(const Environment& environment, const InSettings& settings);
Result<> run_out(const Environment& environment, const OutSettings& settings);

}  // namespace tanist::bridge
