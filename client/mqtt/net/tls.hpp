#pragma once

#include <memory>

#include "client/mqtt/net/codec.hpp"

struct ssl_ctx_st;

namespace tanist::mqtt::net {

/// The texts of PEM files.
struct TlsTexts {
  std::string certificates;  // The gateway's own, and then its chain.
  std::string key;
  std::optional<std::string> authorities;  // Of the clients' certificates.
};

/// What the server's side of TLS 1.2 and 1.3 needs. Copies share it.
class TlsContext {
 public:
  /// Its errors name the flags of `tanist mqtt`.
  static Result<TlsContext> make(const TlsTexts& texts);

  /// Whether the gateway's own certificate has expired, or is not valid yet.
  bool is_out_of_date() const;

  /// It may outlive the context.
  std::unique_ptr<Codec> make_codec() const;

 private:
  explicit TlsContext(std::shared_ptr<ssl_ctx_st> context) : context_(std::move(context)) {}

  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace tanist::mqtt::net
