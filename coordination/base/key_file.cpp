#include "coordination/base/key_file.hpp"

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "coordination/base/text.hpp"
#include "coordination/base/user_file.hpp"
#include "coordination/base/user_json.hpp"

namespace tanist {
namespace {

/// The second is written only for what the first cannot say, since release 0.1 reads only that.
constexpr int plain_version = 1;
constexpr int rotation_version = 2;

constexpr std::size_t max_trusted_keys = 2;

template <class Key>
Result<Key> key_at(const UserJson& json, const std::string& member) {
  const Result<std::string> text = string_at(json, member);
  TRY(text);
  return within(quote(member), Key::parse(*text));
}

Result<std::vector<std::string>> strings_at(const UserJson& json, const std::string& member) {
  const auto list = json.find(member);
  if (list == json.end()) return fail(Errc::invalid, "{} is missing", quote(member));
  if (!list->is_array()) return wrong_type(member, "a list in [ ]", *list);
  if (!std::ranges::all_of(*list, &UserJson::is_string))
    return fail(Errc::invalid, "each item of {} must be a string", quote(member));
  return list->get<std::vector<std::string>>();
}

Result<> check_trusted(const std::vector<PublicKey>& keys) {
  if (keys.empty() || keys.size() > max_trusted_keys)
    return fail(Errc::invalid, "a key file trusts one or two cluster keys, not {}", keys.size());
  if (keys.size() > 1 && keys.front() == keys.back())
    return fail(Errc::invalid, "the same cluster key is given twice");
  return {};
}

Result<SecretKey> read_pair(const UserJson& json) {
  const auto secret = key_at<SecretKey>(json, "secret");
  const auto own = key_at<PublicKey>(json, "public");
  TRY(secret);
  TRY(own);
  if (secret->public_key() == *own) return *secret;
  return fail(Errc::invalid, "it is damaged: its secret and its public key are no pair");
}

Result<Credentials> read_plain(const UserJson& json) {
  TRY(check_keys(json, {"version", "public", "secret", "cluster", "zookeeper"}));
  const Result<SecretKey> secret = read_pair(json);
  TRY(secret);
  const auto cluster = key_at<PublicKey>(json, "cluster");
  TRY(cluster);
  Credentials credentials{*secret, *cluster};
  if (!credentials.is_cluster_key()) return credentials;

  const Result<std::string> password = string_at(json, "zookeeper");
  TRY(password);
  if (password->empty()) return fail(Errc::invalid, "its password for ZooKeeper is empty");
  credentials.zookeeper_password = *password;
  return credentials;
}

Result<std::vector<PublicKey>> read_trusted(const UserJson& json) {
  const auto texts = strings_at(json, "cluster");
  TRY(texts);
  std::vector<PublicKey> keys;
  for (const std::string& text : *texts) {
    const auto key =
        within(fmt::format("item {} of 'cluster'", keys.size() + 1), PublicKey::parse(text));
    TRY(key);
    keys.push_back(*key);
  }
  TRY(within("'cluster'", check_trusted(keys)));
  return keys;
}

/// The step follows from where the broker's own key stands in `trusted`, which has the old first.
Result<Rotation> read_rotation(const UserJson& json, const PublicKey& own,
                               const std::vector<PublicKey>& trusted) {
  const auto logins = strings_at(json, "zookeeper");
  TRY(logins);
  const auto user = [](const std::string& login) { return login.substr(0, login.find(':')); };
  const auto is_whole = [&](const std::string& login) {
    return !user(login).empty() && user(login).size() + 1 < login.size();
  };
  if (logins->size() != 2 || !std::ranges::all_of(*logins, is_whole) ||
      user(logins->front()) == user(logins->back())) {
    return fail(Errc::invalid,
                "'zookeeper' must hold the logins of two different users, as USER:PASSWORD");
  }
  using enum Rotation::Step;
  const auto step = trusted.size() == 1 ? retire_old : own == trusted[0] ? trust_new : serve_new;
  return Rotation{step, logins->front(), logins->back()};
}

Result<Credentials> read_rotated(const UserJson& json) {
  TRY(check_keys(json, {"version", "public", "secret", "cluster", "sessions", "zookeeper"}));
  const Result<SecretKey> secret = read_pair(json);
  TRY(secret);
  const auto trusted = read_trusted(json);
  TRY(trusted);
  Credentials credentials{.key = *secret,
                          .cluster = trusted->front(),
                          .trusted = std::make_shared<TrustedKeys>(*trusted)};
  const PublicKey& own = secret->public_key();
  if (!credentials.trusted->contains(own)) {
    if (!json.contains("sessions") && !json.contains("zookeeper")) return credentials;
    return fail(Errc::invalid, "it is damaged: it is a broker's, but 'cluster' lacks its own key");
  }

  const auto first_key = key_at<SecretKey>(json, "sessions");
  TRY(first_key);
  const Result<Rotation> rotation = read_rotation(json, own, *trusted);
  TRY(rotation);
  credentials.cluster = own;
  credentials.first_key = *first_key;
  credentials.rotation = *rotation;
  return credentials;
}

Result<Credentials> read_credentials(const std::string& path) {
  if (path.ends_with(".pub"))
    return fail(Errc::invalid,
                "a .pub file holds a public key; the secret one is in the .key file");
  const Result<std::string> text = read_user_file(path, Privacy::owner_only);
  TRY(text);
  const Result<UserJson> json = parse_user_json(*text);
  TRY(json);
  const UserJson version = json->value("version", UserJson());
  if (version.is_string()) return wrong_type("version", "a number", version);
  if (version == plain_version) return read_plain(*json);
  if (version == rotation_version) return read_rotated(*json);
  return fail(Errc::invalid, "it is not a key file in format {} or {}, as 'tanist keygen' makes",
              plain_version, rotation_version);
}

/// Nothing for a pipe, which would block. A file that has gone, is damaged or has become another
/// client's changes nothing.
TrustedKeys::Reread rereader(const std::string& path, const PublicKey& own) {
  std::error_code ignored;
  const std::string absolute = std::filesystem::absolute(path, ignored);
  if (!std::filesystem::is_regular_file(absolute, ignored)) return {};
  return [absolute, own]() -> std::optional<std::vector<PublicKey>> {
    if (std::error_code error; !std::filesystem::is_regular_file(absolute, error))
      return std::nullopt;
    const Result<Credentials> now = read_credentials(absolute);
    if (!now || now->key.public_key() != own) return std::nullopt;
    return now->trusted->all();
  };
}

Result<PublicKey> read_public_key(const std::string& path) {
  const Result<std::string> text = read_user_file(path);
  TRY(text);
  if (parse_user_json(*text)) return fail(Errc::invalid, "the public key is in the .pub file");
  return PublicKey::parse(*text);
}

UserJson plain_json(const SecretKey& key, const PublicKey& cluster) {
  return {{"version", plain_version},
          {"public", key.public_key().text()},
          {"secret", key.reveal()},
          {"cluster", cluster.text()}};
}

UserJson rotated_json(const SecretKey& key, const std::vector<PublicKey>& trusted) {
  UserJson json{
      {"version", rotation_version}, {"public", key.public_key().text()}, {"secret", key.reveal()}};
  for (const PublicKey& cluster : trusted) json["cluster"].push_back(cluster.text());
  return json;
}

/// `secrets` are by the ends of their names. After a failure, it removes what it has made.
Result<> create_files(const std::string& name, const PublicKey& key,
                      const std::map<std::string, UserJson>& secrets) {
  std::vector<std::string> made;
  const auto create = [&](const std::string& path, const std::string& text, Privacy privacy) {
    Result<> created = create_user_file(path, text + "\n", privacy);
    if (created) made.push_back(path);
    if (!created) std::ranges::for_each(made, [](const auto& each) { std::remove(each.c_str()); });
    return created;
  };
  for (const auto& [ending, json] : secrets)
    TRY(create(name + ending, json.dump(2), Privacy::owner_only));
  return create(name + ".pub", key.text(), Privacy::none);
}

}  // namespace

Result<std::optional<Credentials>> load_credentials(const std::string& path) {
  if (path.empty()) return {std::nullopt};
  auto credentials = within("the key file " + printable(path), read_credentials(path));
  TRY(credentials);
  // A broker's steps must come in order, so only a restart gives it another.
  if (!credentials->is_cluster_key()) {
    credentials->trusted = std::make_shared<TrustedKeys>(
        credentials->trusted->all(), rereader(path, credentials->key.public_key()));
  }
  return {*credentials};
}

Result<PublicKey> load_public_key(const std::string& path) {
  return within(printable(path), read_public_key(path));
}

Result<PublicKey> create_key_files(const std::string& name, std::optional<PublicKey> cluster) {
  const SecretKey key = SecretKey::generate();
  UserJson json = plain_json(key, cluster.value_or(key.public_key()));
  if (!cluster) json["zookeeper"] = unguessable_text();
  TRY(create_files(name, key.public_key(), {{".key", json}}));
  return key.public_key();
}

Result<> create_client_key_files(const std::string& name, const SecretKey& key,
                                 const std::vector<PublicKey>& cluster) {
  TRY(check_trusted(cluster));
  if (std::ranges::count(cluster, key.public_key()) > 0)
    return fail(Errc::invalid, "the client's own public key is given as its cluster's");
  const UserJson json =
      cluster.size() == 1 ? plain_json(key, cluster.front()) : rotated_json(key, cluster);
  return create_files(name, key.public_key(), {{".key", json}});
}

Result<PublicKey> create_rotation_files(const std::string& name, const Credentials& current) {
  if (!current.is_cluster_key())
    return fail(Errc::invalid, "the key to replace is a client's, and not the cluster's");
  if (current.rotation && current.rotation->step != Rotation::Step::retire_old) {
    return fail(Errc::invalid,
                "the key to replace is a step of another replacement; finish that one first");
  }
  const SecretKey fresh = SecretKey::generate();
  const std::string old_login = current.rotation
                                    ? current.rotation->new_login
                                    : first_zookeeper_login(current.zookeeper_password);
  // The user's name shows in an ACL which key an entry belongs to.
  const std::string new_login =
      fmt::format("tanist-{:.8}:{}", fresh.public_key().text(), unguessable_text());
  const auto step = [&](const SecretKey& key, const std::vector<PublicKey>& trusted) {
    UserJson json = rotated_json(key, trusted);
    json["sessions"] = current.session_key().reveal();
    json["zookeeper"] = UserJson::array({old_login, new_login});
    return json;
  };
  const std::vector both{current.cluster, fresh.public_key()};
  TRY(create_files(name, fresh.public_key(),
                   {{".step1.key", step(current.key, both)},
                    {".step2.key", step(fresh, both)},
                    {".key", step(fresh, {fresh.public_key()})}}));
  return fresh.public_key();
}

}  // namespace tanist
