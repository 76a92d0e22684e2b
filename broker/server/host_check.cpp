#include "broker/server/host_check.hpp"

#include <spdlog/spdlog.h>

#include "coordination/base/text.hpp"

namespace tanist::server {
namespace {

/// Whoever writes numbers or `localhost` knows what they get.
bool hides_loopback(const std::string& host, const Address& numeric) {
  return numeric.is_loopback() && !is_numeric_host(host) && host != "localhost" &&
         !host.ends_with(".localhost");
}

void check_bound(std::string_view flag, const Address& address, const Address& numeric) {
  if (!hides_loopback(address.host, numeric)) return;
  spdlog::warn(
      "{}: the name {} stands for the loopback address {} here (see /etc/hosts), so no other "
      "machine can connect; give this machine's address, or 0.0.0.0",
      flag, quote(address.host), numeric.host);
}

}  // namespace

HostCheck::HostCheck(transport::Loop& loop, const Settings& settings) {
  check_bound("--listen", settings.listen, settings.listen_numeric);
  if (const HttpSettings& http = settings.http; http.address)
    check_bound("--http", *http.address, http.numeric);
  const std::string& host = settings.advertise.host;
  if (host == settings.listen.host || is_numeric_host(host)) return;
  advertised_.emplace(loop, host, [this, host] { check_advertised(host); });
  loop.post([this, host] { check_advertised(host); });  // The answer may be known already.
}

void HostCheck::check_advertised(const std::string& host) {
  if (!advertised_ || advertised_->known().is_pending()) return;
  const Resolution found = advertised_->known();
  advertised_.reset();
  if (found.addresses.empty()) {
    spdlog::warn("--advertise: {}; others can connect only if they find it", found.failure);
  } else if (hides_loopback(host, {found.addresses.front()})) {
    spdlog::warn(
        "--advertise: the name {} stands for the loopback address {} here (see /etc/hosts); other "
        "machines can connect only if it stands for this machine's address there",
        quote(host), found.addresses.front());
  }
}

}  // namespace tanist::server
