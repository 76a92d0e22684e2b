#pragma once

#include "client/mqtt/core/user.hpp"
#include "client/mqtt/protocol/packets.hpp"

namespace tanist::mqtt {

Answer may_publish(const User& user, const std::string& topic);
Answer may_subscribe(const User& user, const std::string& filter);

/// What the user properties of a CONNECT or a PUBLISH say of its rank.
struct AskedRank {
  std::optional<std::int32_t> strength{};
  std::optional<Duration> deadline{};

  bool operator==(const AskedRank&) const = default;
};

/// What `properties` do not say is as in `asked`.
Result<AskedRank> read_rank(const std::vector<UserProperty>& properties, AskedRank asked = {});

/// Nothing for a publisher that shares the topic.
Result<std::optional<Rank>> rank_for(const User& user, const std::string& topic,
                                     const AskedRank& asked);

}  // namespace tanist::mqtt
