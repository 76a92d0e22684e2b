#include "client/mqtt/core/permissions.hpp"

#include <algorithm>
#include <charconv>

#include "client/mqtt/state/share.hpp"
#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"
#include "coordination/wire/terms.hpp"

namespace tanist::mqtt {
namespace {

Answer forbidden(const User& user, std::string_view what, const std::string& name) {
  return {Reason::not_authorized, fmt::format("the user {} has no permission to {} {}",
                                              quote(user.name), what, quote(name))};
}

Answer reserved(const std::string& name) {
  return {Reason::not_authorized, fmt::format("{} is reserved", quote(name))};
}

Result<std::int32_t> parse_strength(std::string_view text) {
  std::int32_t strength = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), strength);
  if (error == std::errc() && end == text.end()) return strength;
  return fail(Errc::invalid, "tanist-strength is {}, and not a whole number of 32 bits",
              quote(text));
}

}  // namespace

Answer may_publish(const User& user, const std::string& topic) {
  if (const Result<> legal = check_topic_name(topic); !legal)
    return {Reason::topic_name_invalid, legal.error().message};
  if (is_internal(topic) || is_shared(topic) || topic.starts_with("$SYS/")) return reserved(topic);
  const auto allows = [&](const PublishRule& rule) { return matches(rule.topics, topic); };
  return std::ranges::any_of(user.publish, allows) ? Answer{}
                                                   : forbidden(user, "publish to", topic);
}

Answer may_subscribe(const User& user, const std::string& filter) {
  if (const Result<> legal = check_pattern(filter); !legal)
    return {Reason::topic_filter_invalid, legal.error().message};
  const std::string_view pattern = pattern_of(filter);
  if (is_shared(filter) && (pattern.empty() || !check_topic_name(share_name_of(filter)))) {
    return {Reason::topic_filter_invalid,
            fmt::format("{} is not $share/NAME/FILTER, with no wildcard in NAME", quote(filter))};
  }
  if (is_shared(filter) && filter.size() > Share::max_filter_bytes) {
    return {Reason::topic_filter_invalid,
            fmt::format("a shared subscription has {} bytes at most", Share::max_filter_bytes)};
  }
  if (is_internal(pattern)) return reserved(filter);
  const auto allows = [&](const std::string& allowed) { return covers(allowed, pattern); };
  if (std::ranges::any_of(is_shared(filter) ? user.share : user.subscribe, allows)) return {};
  return forbidden(user, "subscribe to", filter);
}

Result<AskedRank> read_rank(const std::vector<UserProperty>& properties, AskedRank asked) {
  for (const auto& [name, value] : properties) {
    if (name == "tanist-strength") {
      const Result<std::int32_t> strength = parse_strength(value);
      TRY(strength);
      asked.strength = *strength;
    } else if (name == "tanist-deadline") {
      const Result<Duration> deadline = parse_duration(value);
      if (!deadline) return fail(Errc::invalid, "{}: {}", name, deadline.error().message);
      TRY(wire::check_range(name, *deadline, wire::shortest_deadline, wire::longest_deadline));
      asked.deadline = *deadline;
    }
  }
  return asked;
}

Result<std::optional<Rank>> rank_for(const User& user, const std::string& topic,
                                     const AskedRank& asked) {
  std::optional<Rank> rank;
  std::optional<std::int32_t> most;  // Nothing compares below every strength.
  for (const PublishRule& rule : user.publish) {
    if (!matches(rule.topics, topic)) continue;
    if (!rank) rank = rule.rank;
    most = std::max(
        {most, rule.max_strength, rule.rank ? std::optional(rule.rank->strength) : std::nullopt});
  }
  if (asked.strength > most) {
    return fail(Errc::forbidden, "the user {} has no permission for the strength {} on {}",
                quote(user.name), *asked.strength, quote(topic));
  }
  if (asked.strength) rank = {*asked.strength, rank.value_or(Rank{}).deadline};
  if (rank && asked.deadline) rank->deadline = *asked.deadline;
  return rank;
}

}  // namespace tanist::mqtt
