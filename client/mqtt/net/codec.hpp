#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "coordination/base/result.hpp"

namespace tanist::mqtt::net {

/// The server's side of a protocol that carries other bytes, as TLS and WebSocket do. It does no
/// I/O. Each call appends what is to be sent to `wire`.
class Codec {
 public:
  virtual ~Codec() = default;

  /// Takes all of `bytes`, and appends what they carry to `payload`. An error says why the
  /// connection is over, even if that is a proper close. `payload` and `wire` still count then.
  virtual Result<> decode(std::string_view bytes, std::string& payload, std::string& wire) = 0;

  /// Whether the handshake has succeeded. It stays true, and the calls below need it.
  virtual bool is_established() const = 0;

  virtual void encode(std::string_view payload, std::string& wire) = 0;
  virtual void close(std::string& wire) = 0;
  virtual std::optional<std::string> certified_name() const { return std::nullopt; }
};

}  // namespace tanist::mqtt::net
