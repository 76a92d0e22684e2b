#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "coordination/base/address.hpp"

namespace tanist {

/// What is known of a host name.
struct Resolution {
  /// From the last look-up that worked, so that a host stays in reach while the name service fails.
  std::vector<std::string> addresses;
  std::string failure;  // Of the last look-up; empty if it worked.

  bool is_pending() const { return addresses.empty() && failure.empty(); }

  /// Empty if the last look-up worked.
  std::string trouble(const std::string& host) const;
};

/// Looks host names up in the background, each on a thread of its own, so that a slow name delays
/// no other. Nothing here waits for the name service, not even the destructor. Any thread.
class Resolver {
 public:
  /// `on_answer` is called on a look-up's thread when that ends, and never after the destructor. It
  /// must not call the resolver.
  explicit Resolver(
      Families families, std::function<void()> on_answer = [] {});
  Resolver(const Resolver&) = delete;
  Resolver& operator=(const Resolver&) = delete;
  ~Resolver();

  /// Begins a look-up, unless `host` is numeric, or one is under way or has only just ended.
  void refresh(const std::string& host);
  Resolution known(const std::string& host) const;

 private:
  struct Cache;
  std::shared_ptr<Cache> cache_;
};

}  // namespace tanist
