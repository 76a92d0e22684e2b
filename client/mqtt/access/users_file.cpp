#include "client/mqtt/access/users_file.hpp"

#include "client/mqtt/access/passwords.hpp"
#include "coordination/base/names.hpp"
#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"
#include "coordination/base/user_file.hpp"
#include "coordination/base/user_json.hpp"
#include "coordination/wire/terms.hpp"

namespace tanist::mqtt {
namespace {

constexpr int users_version = 1;

/// Topics and filters are held against all of them, on the gateway's loop.
constexpr std::size_t max_patterns_per_user = 100;

Result<Duration> read_deadline(const UserJson& rule) {
  if (!rule.contains("deadline")) return Duration::zero();
  const Result<std::string> text = string_at(rule, "deadline");
  TRY(text);
  const Result<Duration> deadline = within("'deadline'", parse_duration(*text));
  TRY(deadline);
  if (*deadline >= wire::shortest_deadline && *deadline <= wire::longest_deadline) return *deadline;
  return fail(Errc::invalid, "'deadline' is not from {} to {}",
              format_duration(wire::shortest_deadline), format_duration(wire::longest_deadline));
}

Result<std::optional<Rank>> read_rank(const UserJson& rule) {
  const auto strength = int32_at(rule, "strength");
  TRY(strength);
  const Result<Duration> deadline = read_deadline(rule);
  TRY(deadline);
  if (const std::optional<std::int32_t>& given = *strength) return {Rank{*given, *deadline}};
  if (rule.contains("deadline")) return fail(Errc::invalid, "a 'deadline' needs a 'strength'");
  return {std::nullopt};
}

Result<> add_publish_rule(User& user, const UserJson& item) {
  if (item.is_string()) return add_publish_rule(user, {{"topics", item}});
  if (!item.is_object()) return fail(Errc::invalid, "it must be a string or an object");
  TRY(check_keys(item, {"topics", "strength", "deadline", "max_strength"}));
  const Result<std::string> topics = string_at(item, "topics");
  TRY(topics);
  TRY(check_pattern(*topics));
  const auto rank = read_rank(item);
  TRY(rank);
  const auto max_strength = int32_at(item, "max_strength");
  TRY(max_strength);
  const PublishRule rule{*topics, *rank, *max_strength};
  if (rule.rank && rule.max_strength && rule.rank->strength > *rule.max_strength)
    return fail(Errc::invalid, "'strength' is above 'max_strength'");
  user.publish.push_back(rule);
  return {};
}

Result<> add_filter(std::vector<std::string>& filters, const UserJson& item) {
  TRY(add_pattern(filters, item));
  if (!filters.back().starts_with("$share/")) return {};
  return fail(Errc::invalid, "to allow $share/NAME/FILTER, list just FILTER under 'share'");
}

Result<User> read_user(const UserJson& json) {
  const Result<std::string> name = string_at(json, "name");
  TRY(name);
  TRY(check_name("user's", *name));
  User user{*name};
  using Item = const UserJson&;
  TRY(for_each_at(json, "publish", [&](Item it) { return add_publish_rule(user, it); }));
  TRY(for_each_at(json, "subscribe", [&](Item it) { return add_filter(user.subscribe, it); }));
  TRY(for_each_at(json, "share", [&](Item it) { return add_filter(user.share, it); }));
  if (user.publish.size() + user.subscribe.size() + user.share.size() > max_patterns_per_user)
    return fail(Errc::invalid, "a user has at most {} patterns", max_patterns_per_user);
  return user;
}

Result<> add_account(Accounts& accounts, const UserJson& json) {
  if (!json.is_object()) return fail(Errc::invalid, "a user must be an object in {{ }}");
  TRY(check_keys(json, {"name", "password", "publish", "subscribe", "share"}));
  const Result<User> user = read_user(json);
  TRY(user);
  Account account{*user};
  if (json.contains("password")) {
    const Result<std::string> hash = string_at(json, "password");
    TRY(hash);
    TRY(within("'password'", check_password_hash(*hash)));
    account.password_hash = *hash;
  }
  if (accounts.emplace(user->name, std::move(account)).second) return {};
  return fail(Errc::invalid, "the user {} stands twice", quote(user->name));
}

}  // namespace

Result<Accounts> parse_users(std::string_view text) {
  const Result<UserJson> json = parse_user_json(text);
  if (!json) {
    return fail(Errc::invalid, "{}; a users file is JSON, as 'tanist mqtt add-user' writes it",
                json.error().message);
  }
  if (json->value("version", UserJson(users_version)) != users_version)
    return fail(Errc::invalid, "this tanist reads only the 'version' {}", users_version);
  TRY(check_keys(*json, {"version", "users"}));
  if (!json->contains("users")) return fail(Errc::invalid, "'users' is missing");
  Accounts accounts;
  TRY(for_each_at(*json, "users",
                  [&](const UserJson& user) { return add_account(accounts, user); }));
  return accounts;
}

}  // namespace tanist::mqtt
