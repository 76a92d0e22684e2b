#include "broker/server/permissions.hpp"

#include "coordination/base/names.hpp"
#include "coordination/base/text.hpp"
#include "coordination/base/user_file.hpp"
#include "coordination/base/user_json.hpp"
#include "coordination/wire/binary.hpp"

namespace tanist::server {
namespace {

constexpr int permissions_version = 1;

/// Each request is held against all of them, on the broker's loop.
constexpr std::size_t max_patterns_per_key = 100;

Result<> add_publishing(node::Rights& rights, const UserJson& item) {
  if (item.is_string()) return add_publishing(rights, {{"topics", item}});
  if (!item.is_object()) return fail(Errc::invalid, "it must be a string or an object");
  TRY(check_keys(item, {"topics", "max_strength"}));
  const Result<std::string> pattern = string_at(item, "topics");
  TRY(pattern);
  TRY(check_pattern(*pattern));
  const auto strength = int32_at(item, "max_strength");
  TRY(strength);
  rights.publish.push_back({*pattern, strength->value_or(0)});
  return {};
}

Result<node::Rights> read_rights(const UserJson& client) {
  const Result<std::string> name = string_at(client, "name");
  TRY(name);
  TRY(check_name("key's", *name));
  node::Rights rights{*name};
  using Item = const UserJson&;
  TRY(for_each_at(client, "publish", [&](Item it) { return add_publishing(rights, it); }));
  TRY(for_each_at(client, "subscribe", [&](Item it) { return add_pattern(rights.subscribe, it); }));
  TRY(for_each_at(client, "administer",
                  [&](Item it) { return add_pattern(rights.administer, it); }));
  TRY(for_each_at(client, "request", [&](Item it) { return add_pattern(rights.request, it); }));
  TRY(for_each_at(client, "hold", [&](Item it) { return add_pattern(rights.hold, it); }));
  TRY(for_each_at(client, "work", [&](Item it) { return add_pattern(rights.work, it); }));
  if (rights.patterns() > max_patterns_per_key) {
    return fail(Errc::invalid, "a key has at most {} patterns", max_patterns_per_key);
  }
  return rights;
}

Result<> add_client(Permissions& permissions, const UserJson& client, const PublicKey& cluster) {
  if (!client.is_object()) return fail(Errc::invalid, "a client must be an object in {{ }}");
  TRY(check_keys(client,
                 {"name", "key", "publish", "subscribe", "request", "hold", "work", "administer"}));
  const Result<std::string> text = string_at(client, "key");
  TRY(text);
  const Result<PublicKey> key = within("'key'", PublicKey::parse(*text));
  TRY(key);
  if (*key == cluster) {
    return fail(Errc::invalid, "this is the cluster's own key, which can always do everything");
  }
  Result<node::Rights> rights = read_rights(client);
  TRY(rights);
  const auto [entry, is_new] =
      permissions.emplace(*key, std::make_shared<node::Rights>(std::move(*rights)));
  if (is_new) return {};
  return fail(Errc::invalid, "{} has this key already", quote(entry->second->name));
}

}  // namespace

Result<Permissions> parse_permissions(std::string_view text, const PublicKey& cluster) {
  const Result<UserJson> json = parse_user_json(text);
  TRY(json);
  if (json->value("version", UserJson(permissions_version)) != permissions_version)
    return fail(Errc::invalid, "this tanistd reads only the 'version' {}", permissions_version);
  TRY(check_keys(*json, {"version", "clients"}));
  Permissions permissions;
  TRY(for_each_at(*json, "clients", [&](const UserJson& client) {
    return add_client(permissions, client, cluster);
  }));
  return permissions;
}

std::uint32_t checksum_of(const Permissions& permissions) {
  std::uint32_t checksum = 0;
  const auto add = [&](const std::string& line) { checksum = wire::crc32c(line + "\n", checksum); };
  for (const auto& [key, rights] : permissions) {
    add(key.text());
    for (const auto& [pattern, strength] : rights->publish)
      add(fmt::format("publish {} {}", strength, pattern));
    for (const std::string& pattern : rights->subscribe) add("subscribe " + pattern);
    for (const std::string& pattern : rights->request) add("request " + pattern);
    for (const std::string& pattern : rights->hold) add("hold " + pattern);
    for (const std::string& pattern : rights->administer) add("administer " + pattern);
  }
  return checksum;
}

}  // namespace tanist::server
