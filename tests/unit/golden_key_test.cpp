// Key files in formats 1 and 2, what is derived from keys, and the file of a local cluster.
#include <fmt/ranges.h>

#include "broker/server/keyring.hpp"
#include "coordination/base/key_file.hpp"
#include "coordination/base/user_file.hpp"
#include "deploy/cluster/sandbox.hpp"
#include "tests/unit/golden.hpp"

namespace tanist::golden {
namespace {

/// The two pairs are the test vectors of RFC 7748.
class GoldenKeys : public testing::Test {
 protected:
  static std::string key_file(const std::string& cluster, const std::string& own,
                              const std::string& secret, const std::string& password = "") {
    return fmt::format(
        "{{\n  \"cluster\": \"{}\",\n  \"public\": \"{}\",\n  \"secret\": \"{}\",\n"
        "  \"version\": 1{}\n}}\n",
        cluster, own, secret, password.empty() ? "" : ",\n  \"zookeeper\": \"" + password + '"');
  }

  static std::string rotated_file(const std::vector<std::string>& cluster, const std::string& own,
                                  const std::string& secret, const std::string& sessions = "",
                                  const std::vector<std::string>& logins = {}) {
    const auto list = [](const std::vector<std::string>& items) {
      return fmt::format("[\n    \"{}\"\n  ]", fmt::join(items, "\",\n    \""));
    };
    return fmt::format(
        "{{\n  \"cluster\": {},\n  \"public\": \"{}\",\n  \"secret\": \"{}\",\n{}"
        "  \"version\": 2{}\n}}\n",
        list(cluster), own, secret,
        sessions.empty() ? "" : "  \"sessions\": \"" + sessions + "\",\n",
        logins.empty() ? "" : ",\n  \"zookeeper\": " + list(logins));
  }

  static SessionId session_under(const Credentials& credentials, const std::string& client) {
    const server::Settings settings{.credentials = credentials};
    transport::Loop loop;
    std::optional<server::Permissions> permissions;
    return server::Keyring(loop, settings, permissions, [] {})
        .session_of(*PublicKey::parse(client), SessionId{42});
  }

  static std::string hex_of(const KeyBytes& key) {
    return hex(std::string(key.begin(), key.end()));
  }

  Credentials load(const std::string& text) const {
    EXPECT_EQ(error_of(create_user_file(name + ".key", text, Privacy::owner_only)), "");
    return load_credentials(name + ".key")->value();
  }

  const std::string cluster_secret = "dwdtCnMYpX08FsFyUbJmRd9ML4frwJkqsXf7pR25LCo=";
  const std::string cluster_public = "hSDwCYkwp1R0i33ctD73Wg2/Og0mOBr066SpjqqbTmo=";
  const std::string client_secret = "XasIfmJKikt54X+Lg4AO5m87sSkmGLb9HC+LJ/+I4Os=";
  const std::string client_public = "3p7bfXt9wbTTW2HC7OQ1Nz+DQ8hbeGdNrfx+FG+IK08=";
  const deploy::TemporaryFolder folder;
  const std::string name = folder.path() / "k";
};

TEST_F(GoldenKeys, AClientsFilesAreRead) {
  const Credentials read = load(key_file(cluster_public, client_public, client_secret));
  EXPECT_EQ(hex_of(read.key.bytes()),
            "5dab087e624a8a4b79e17f8b83800ee66f3bb1292618b6fd1c2f8b27ff88e0eb");
  EXPECT_EQ(hex_of(read.key.public_key().bytes),
            "de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f");
  EXPECT_EQ(hex_of(read.cluster.bytes),
            "8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a");
  EXPECT_EQ(read.key.reveal(), client_secret);
  EXPECT_EQ(read.cluster.text(), cluster_public);

  ASSERT_OK(create_user_file(name + ".pub", client_public + "\n", Privacy::none));
  EXPECT_EQ(*load_public_key(name + ".pub"), read.key.public_key());
}

TEST_F(GoldenKeys, AClustersFileIsRead) {
  const Credentials read = load(key_file(cluster_public, cluster_public, cluster_secret, "word"));
  EXPECT_EQ(read.key.reveal(), cluster_secret);
  EXPECT_TRUE(read.is_cluster_key());
  EXPECT_EQ(read.zookeeper_password, "word");
}

// A new key is random, so only the text around it is pinned.
TEST_F(GoldenKeys, NewFilesHaveTheSameText) {
  for (const bool is_client : {true, false}) {
    const std::string made = name + (is_client ? "-client" : "-cluster");
    const Result<PublicKey> key = create_key_files(
        made, is_client ? std::optional(*PublicKey::parse(cluster_public)) : std::nullopt);
    const Credentials read = load_credentials(made + ".key")->value();
    EXPECT_EQ(deploy::read_file(made + ".key"),
              key_file(is_client ? cluster_public : key->text(), key->text(), read.key.reveal(),
                       read.zookeeper_password));
    EXPECT_EQ(deploy::read_file(made + ".pub"), key->text() + "\n");
  }
}

// Claims in the log are kept under it.
TEST_F(GoldenKeys, ASessionHasItsKeyedHash) {
  const server::Settings settings{
      .credentials = load(key_file(cluster_public, cluster_public, cluster_secret, "word"))};
  transport::Loop loop;
  std::optional<server::Permissions> permissions;
  const server::Keyring keyring(loop, settings, permissions, [] {});
  EXPECT_EQ(keyring.session_of(*PublicKey::parse(client_public), SessionId{42}),
            SessionId{0x9875'56e9'9eba'c29d});
  EXPECT_EQ(keyring.session_of(std::nullopt, SessionId{42}), SessionId{42});
}

// The second pair of the RFC stands for the new cluster key here.
TEST_F(GoldenKeys, EachStepOfARotationIsRead) {
  using enum Rotation::Step;
  const std::vector both{cluster_public, client_public};
  const std::vector<std::string> logins{"tanist:word", "tanist-3p7bfXt9:other"};
  for (const auto& [step, trusted, own, secret] :
       {std::tuple{trust_new, both, cluster_public, cluster_secret},
        {serve_new, both, client_public, client_secret},
        {retire_old, {client_public}, client_public, client_secret}}) {
    std::filesystem::remove(name + ".key");
    const Credentials read = load(rotated_file(trusted, own, secret, cluster_secret, logins));
    EXPECT_TRUE(read.is_cluster_key());
    EXPECT_EQ(read.key.reveal(), secret);
    EXPECT_EQ(read.trusted->all().size(), trusted.size());
    EXPECT_EQ(read.rotation.value().step, step);
    EXPECT_EQ(read.rotation.value().old_login, logins[0]);
    EXPECT_EQ(read.rotation.value().new_login, logins[1]);
    EXPECT_EQ(session_under(read, client_public), SessionId{0x9875'56e9'9eba'c29d});
  }
}

TEST_F(GoldenKeys, TheFilesOfEveryRotationHaveTheirTextAndKeepTheSessions) {
  Credentials current = load(key_file(cluster_public, cluster_public, cluster_secret, "word"));
  std::string old_login = "tanist:word";
  for (const std::string& made : {name + "-second", name + "-third"}) {
    const std::string old = current.cluster.text();
    const std::string fresh = create_rotation_files(made, current)->text();
    const Credentials last = load_credentials(made + ".key")->value();
    const std::vector logins{old_login, last.rotation.value().new_login};
    EXPECT_THAT(logins[1], testing::StartsWith("tanist-" + fresh.substr(0, 8) + ":"));
    EXPECT_EQ(deploy::read_file(made + ".step1.key"),
              rotated_file({old, fresh}, old, current.key.reveal(), cluster_secret, logins));
    EXPECT_EQ(deploy::read_file(made + ".step2.key"),
              rotated_file({old, fresh}, fresh, last.key.reveal(), cluster_secret, logins));
    EXPECT_EQ(deploy::read_file(made + ".key"),
              rotated_file({fresh}, fresh, last.key.reveal(), cluster_secret, logins));
    EXPECT_EQ(deploy::read_file(made + ".pub"), fresh + "\n");
    EXPECT_EQ(session_under(last, client_public), SessionId{0x9875'56e9'9eba'c29d});
    current = last;
    old_login = logins[1];
  }
}

// Release 0.1 reads only the first.
TEST_F(GoldenKeys, AClientsFileIsInFormatTwoOnlyForTwoClusterKeys) {
  const SecretKey key = *SecretKey::parse(client_secret);
  const PublicKey old = *PublicKey::parse(cluster_public);
  const PublicKey fresh = SecretKey::generate().public_key();
  ASSERT_OK(create_client_key_files(name + "-one", key, {old}));
  EXPECT_EQ(deploy::read_file(name + "-one.key"),
            key_file(cluster_public, client_public, client_secret));
  ASSERT_OK(create_client_key_files(name + "-two", key, {old, fresh}));
  const std::string text =
      rotated_file({cluster_public, fresh.text()}, client_public, client_secret);
  EXPECT_EQ(deploy::read_file(name + "-two.key"), text);
  const Credentials read = load(text);
  EXPECT_FALSE(read.is_cluster_key());
  EXPECT_EQ(read.trusted->all(), (std::vector{old, fresh}));
}

// An alert compares it between brokers, which may be of different versions.
TEST_F(GoldenKeys, PermissionsHaveTheirChecksum) {
  const auto permissions = server::parse_permissions(
      R"({"version": 1, "clients": [{"name": "n", "key": ")" + client_public +
          R"(", "publish": [{"topics": "p", "max_strength": 7}], "subscribe": ["s"],
                "request": ["r"], "administer": ["a"]}]})",
      *PublicKey::parse(cluster_public));
  ASSERT_OK(permissions);
  EXPECT_EQ(server::checksum_of(*permissions), 0x91afbceeU);
}

TEST(GoldenLocalCluster, ItsPlanHasItsText) {
  const deploy::Plan plan{.brokers = 5,
                          .zookeepers = 3,
                          .port_base = 9000,
                          .broker_flags = {"--insecure"},
                          .secure = true};
  const std::string text = R"({
  "version": 1,
  "brokers": 5,
  "zookeepers": 3,
  "port_base": 9000,
  "broker_flags": [
    "--insecure"
  ],
  "secure": true
}
)";
  const deploy::TemporaryFolder folder;
  ASSERT_OK(deploy::save_plan(folder.path(), plan));
  EXPECT_EQ(deploy::read_file(folder.path() / "cluster.json"), text);
  expect_value(deploy::load_plan(folder.path()), plan);
}

}  // namespace
}  // namespace tanist::golden
