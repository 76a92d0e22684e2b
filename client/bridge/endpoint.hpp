#pragma once

#include <string>

#include "coordination/base/result.hpp"

namespace tanist::bridge {

enum class Side { bind, connect };

struct Endpoint {
  Side side;
  std::string address;  // As ZeroMQ takes it.

  bool operator==(const Endpoint&) const = default;
};

/// Reads `PORT`, which is on 127.0.0.1, `[tcp://]HOST:PORT` or `ipc://PATH`. To bind, the host may
/// be `*`.
Result<Endpoint> read_endpoint(Side side, std::string_view text);

/// ZeroMQ deletes whatever is at an ipc path that it binds, even a document or a live socket.
Result<> check_path_is_free(const Endpoint& endpoint);

}  // namespace tanist::bridge
