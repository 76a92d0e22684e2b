#pragma once

#include "client/cli/bridge/endpoint.hpp"
#include "client/cli/topic_flags.hpp"

namespace tanist::cli::bridge {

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
  ClaimFlags claim;
};

struct OutSettings : Settings {
  ReadingFlags reading;
  Duration patience{};  // Both are zero if not given.
  Duration resend_after{};
};

// Each runs until it is stopped.
Result<> run_in(Invocation& invocation, const InSettings& settings);
Result<> run_out(Invocation& invocation, const OutSettings& settings);

}  // namespace tanist::cli::bridge
