#pragma once

#include <set>
#include <string>
#include <string_view>

#include "coordination/base/result.hpp"

namespace tanist::mqtt::net {

/// The web sites whose pages may connect. A browser lets any page dial any WebSocket that it can
/// reach, loopback included, and only says where the page came from.
class Origins {
 public:
  /// `SCHEME://HOST[:PORT]`, `null`, or `*` for any.
  Result<> add(std::string_view origin);

  /// While none is listed, it allows the pages that come from loopback.
  bool allows(std::string_view origin) const;

 private:
  std::set<std::string> listed_;
};

}  // namespace tanist::mqtt::net
