#include "coordination/zookeeper/location.hpp"

#include "coordination/base/address.hpp"
#include "coordination/base/text.hpp"
#include "coordination/zookeeper/znodes.hpp"

namespace tanist::zk {

Result<Location> parse_location(std::string_view text) {
  if (text.find("://") != std::string_view::npos) {
    return fail(Errc::invalid, "the ZooKeeper address {} is HOST:PORT, without a scheme",
                quote(text));
  }
  while (text.ends_with('/')) text.remove_suffix(1);
  const std::size_t slash = std::min(text.find('/'), text.size());
  Location location{std::string(text.substr(0, slash)), std::string(text.substr(slash))};

  for (const std::string& server : split(location.servers, ',')) {
    if (const auto address = parse_address(server); !address) {
      return fail(Errc::invalid, "the ZooKeeper address {}", address.error().message);
    }
  }
  if (location.chroot.empty()) return location;
  for (const std::string& level : split(location.chroot.substr(1), '/')) {
    if (level.empty() || escape(level) != level) {
      return fail(Errc::invalid, "the chroot {} may hold only letters, digits, '-', '_' and '.'",
                  quote(location.chroot));
    }
  }
  return location;
}

}  // namespace tanist::zk
