#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "coordination/base/address.hpp"

namespace tanist::monitoring {

/// A GET, a HEAD, or a browser's question whether it may send one. The views last as long as the
/// call that is given them.
struct Request {
  std::string_view path;
  std::string_view query;
  std::string_view host;
  std::string_view origin;
  std::string_view authorization;
  bool is_preflight;
  bool is_on_loopback;

  /// Of the query, decoded. Empty if it is not given.
  std::string parameter(std::string_view name) const;
};

struct Response {
  unsigned status = 200;
  std::string body;
  std::string type = "text/plain; charset=utf-8";
  std::vector<std::pair<std::string, std::string>> headers{};
};

/// Read-only HTTP/1.1, on a thread of its own.
class HttpServer {
 public:
  /// Called on that thread.
  using Handler = std::function<Response(const Request&)>;

  explicit HttpServer(Handler handler);
  ~HttpServer();

  /// At most once, with a resolved address. A connection beyond the limit closes the one that has
  /// waited longest, so stuck clients never lock out a probe.
  Result<> listen(const Address& address, std::size_t max_connections);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tanist::monitoring
