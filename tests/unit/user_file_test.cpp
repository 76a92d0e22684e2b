#include "coordination/base/user_file.hpp"

#include "broker/server/config_file.hpp"
#include "broker/server/keyring.hpp"
#include "coordination/base/key_file.hpp"
#include "coordination/base/names.hpp"
#include "deploy/cluster/sandbox.hpp"
#include "tests/matchers.hpp"

namespace tanist {
namespace {

namespace fs = std::filesystem;

/// Every name of up to `depth` of these levels, with # only last.
std::vector<std::string> all_names(const std::vector<std::string>& levels, int depth) {
  std::vector<std::string> names = levels;
  if (depth == 1) return names;
  for (const std::string& rest : all_names(levels, depth - 1)) {
    for (const std::string& first : levels) {
      if (first != "#") names.push_back(fmt::format("{}/{}", first, rest));
    }
  }
  return names;
}

TEST(Covering, NeverLetsAPatternReachAForbiddenTopic) {
  const auto patterns = all_names({"a", "b", "", "+", "#"}, 3);
  const auto topics = all_names({"a", "b", "c", ""}, 4);
  for (const std::string& granted : patterns) {
    EXPECT_TRUE(covers(granted, granted)) << granted;
    for (const std::string& wanted : patterns) {
      const bool leaks = std::ranges::any_of(topics, [&](const std::string& topic) {
        return matches(wanted, topic) && !matches(granted, topic);
      });
      // These two match the same topics, but nobody writes the first.
      if (granted == "+/#" && wanted == "#") continue;
      ASSERT_EQ(covers(granted, wanted), !leaks) << granted << " and " << wanted;
    }
  }
}

class PermissionsFile : public testing::Test {
 protected:
  Result<server::Permissions> parse(const std::string& members) const {
    return server::parse_permissions(
        fmt::format(R"({{"clients": [{{"name": "n", "key": "{}"{}}}]}})", key.text(), members),
        cluster);
  }

  const PublicKey key = SecretKey::generate().public_key();
  const PublicKey cluster = SecretKey::generate().public_key();
};

TEST_F(PermissionsFile, GivesTheHighestStrengthOfThePatternsThatMatch) {
  const auto parsed = parse(R"(, "publish": [{"topics": "a/b", "max_strength": 7}, "a/#",
                                /* a last resort */ {"topics": "c", "max_strength": -1}])");
  ASSERT_OK(parsed);
  const node::Rights& rights = *parsed->at(key);
  EXPECT_EQ(*rights.check_publish("a/b"), 7);
  EXPECT_EQ(*rights.check_publish("a/c"), 0);
  EXPECT_EQ(*rights.check_publish("c"), -1);
  EXPECT_FALSE(rights.check_publish("d"));
  EXPECT_FALSE(rights.check_subscribe("a/b"));
}

TEST_F(PermissionsFile, NamesEachMistakeAndItsPlace) {
  EXPECT_EQ(error_of(parse(R"(, "subscibe": [])")),
            "item 1 of 'clients': unknown key 'subscibe'; the nearest valid one is 'subscribe'");
  EXPECT_ERROR(parse(R"(, "subscribe": "#")"), "'subscribe' must be a list in [ ], not a string");
  EXPECT_ERROR(parse(R"(, "subscribe": ["a", "b#"])"),
               "item 2 of 'subscribe': in 'b#', a wildcard");
  EXPECT_ERROR(parse(R"(, "publish": [{"topics": "a", "max_strength": 1.5}])"), "a whole number");
  EXPECT_ERROR(parse(R"(, "publish": [{"topics": "a", "max_strength": 4294967296}])"),
               "is not from");
  EXPECT_ERROR(parse(R"(, "publish": [], "publish": ["#"])"), "the key 'publish' stands twice");
  EXPECT_ERROR(parse(R"(}, {"name": "m", "key": "short")"),
               "item 2 of 'clients': 'key': it is not a key");
  EXPECT_ERROR(parse(R"(}, {"name": "m", "key": ")" + key.text() + '"'),
               "'n' has this key already");
  EXPECT_ERROR(parse(R"(}, {"name": "m", "key": ")" + cluster.text() + '"'),
               "the cluster's own key");
  EXPECT_ERROR(parse(",\n"), "line 2");
}

TEST_F(PermissionsFile, ABrokenOneStopsAStartButNotTheReopeningOfAFolder) {
  const deploy::TemporaryFolder folder;
  const server::Settings settings{.credentials = Credentials{SecretKey::generate(), cluster},
                                  .permissions_file = folder.path() / "p.json"};
  ASSERT_OK(
      create_user_file(settings.permissions_file,
                       fmt::format(R"({{"clients": [{{"name": "n", "key": "{}"}}]}})", key.text()),
                       Privacy::guarded));
  transport::Loop loop;
  std::optional<server::Permissions> in_force;
  ASSERT_OK(server::Keyring(loop, settings, in_force, [] {}).open());

  ASSERT_OK(deploy::write_file(settings.permissions_file, "{"));
  server::Keyring reopened(loop, settings, in_force, [] {});
  ASSERT_OK(reopened.open());
  EXPECT_NE(reopened.rights_of(key), nullptr);
  EXPECT_TRUE(reopened.state().file_is_broken);
  EXPECT_EQ(reopened.state().checksum, server::checksum_of(*in_force));

  std::optional<server::Permissions> none_yet;
  EXPECT_ERROR(server::Keyring(loop, settings, none_yet, [] {}).open(), "p.json");
}

TEST(KeyFile, IsReadAsPeopleSaveItAndNoErrorRepeatsItsSecret) {
  const deploy::TemporaryFolder folder;
  const std::string name = folder.path() / "k";
  const Result<PublicKey> key = create_key_files(name, std::nullopt);
  const std::string text = deploy::read_file(name + ".key");
  const std::string secret = (*load_credentials(name + ".key"))->key.reveal();
  EXPECT_ERROR(create_key_files(name, std::nullopt), "File exists");
  EXPECT_EQ(deploy::read_file(name + ".key"), text);

  const auto load = [&](const std::string& saved) {
    EXPECT_EQ(error_of(deploy::write_file(name + ".key", saved)), "");
    fs::permissions(name + ".key", fs::perms::owner_read | fs::perms::owner_write);
    return load_credentials(name + ".key");
  };
  EXPECT_EQ((*load("\xEF\xBB\xBF// mine\r\n" + text + "\r\n"))->cluster, *key);
  for (std::size_t size = 0; size < text.size() - 1; ++size) {
    EXPECT_THAT(error_of(load(text.substr(0, size))),
                testing::AllOf(testing::HasSubstr("k.key"),
                               testing::Not(testing::HasSubstr(secret.substr(0, 8)))));
  }
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const Descriptor from_a_vault(ends[0]);
  ASSERT_TRUE(write_all(Descriptor(ends[1]).get(), text));
  ASSERT_OK(load_credentials(fmt::format("/dev/fd/{}", from_a_vault.get())));
}

TEST(KeyFile, ItsGroupMayReadItButNotChangeItAndOthersMayDoNothing) {
  const deploy::TemporaryFolder folder;
  ASSERT_OK(create_key_files(folder.path() / "k", std::nullopt));
  fs::create_symlink("k.key", folder.path() / "link.key");  // Whose own mode is 777.
  const auto load_with = [&](unsigned mode) {
    fs::permissions(folder.path() / "k.key", fs::perms{mode});
    return load_credentials(folder.path() / "link.key");
  };
  for (const unsigned mode : {0400U, 0440U, 0600U, 0640U}) ASSERT_OK(load_with(mode));
  EXPECT_ERROR(load_with(0644), "every user has access (mode 644); chmod it to 600, or to 440");
  EXPECT_ERROR(load_with(0604), "every user has access");
  EXPECT_ERROR(load_with(0602), "every user has access");
  EXPECT_ERROR(load_with(0660), "its group may change it (mode 660); chmod it to 600");
}

class ConfigFile : public testing::Test {
 protected:
  /// Empty if all is well.
  std::string parse(const std::string& text, std::vector<std::string> flags = {}) {
    Program program("p", "", "");
    server::add_config_flag(program);
    program.number("--id", "", id, 1, 9);
    program.text("--voters", "IDS", "", voters);
    program.text("--data-dir", "DIR", "", dir);
    program.duration("--leader-timeout", "", timeout, 1ms, 1s);
    program.size("--disk-budget", "", budget, 1, 1 << 30);
    program.value("--keep", "N|unlimited", "", [](const std::string&) { return Result<>(); });
    program.toggle("--insecure", "", insecure);
    program.on_run([] { return Exit::done; });

    const std::string file = folder.path() / "c.json";
    EXPECT_EQ(error_of(deploy::write_file(file, text)), "");
    flags.insert(flags.begin(), "p");
    flags.insert(flags.end(), {"--config", file});
    std::vector<char*> arguments;
    arguments.reserve(flags.size());
    for (std::string& flag : flags) arguments.push_back(flag.data());
    testing::internal::CaptureStderr();
    const int code = program.run(static_cast<int>(arguments.size()), arguments.data());
    std::string said = testing::internal::GetCapturedStderr();
    EXPECT_EQ(code, said.empty() ? 0 : 2);
    return said;
  }

  const deploy::TemporaryFolder folder;
  int id = 0;
  std::string voters;
  std::string dir;
  Duration timeout{};
  std::size_t budget = 0;
  bool insecure = false;
};

TEST_F(ConfigFile, SetsEveryKindOfFlagAndYieldsToTheCommandLine) {
  const std::string text =
      "\xEF\xBB\xBF// broker\r\n{\r\n\"id\": 1, \"voters\": [1, 2, 3], /* beside this file "
      "*/\r\n\r\n"
      R"("data-dir": "data", "leader-timeout": "250ms", "disk-budget": 4096, "insecure": true})";
  ASSERT_EQ(parse(text), "");
  EXPECT_EQ(std::tie(id, voters, dir, timeout, budget, insecure),
            std::tuple(1, "1,2,3", (folder.path() / "data").string(), 250ms, 4096U, true));
  ASSERT_EQ(parse(text, {"--id", "2", "--data-dir", "here", "--insecure=false"}), "");
  EXPECT_EQ(std::tie(id, dir, timeout, insecure), std::tuple(2, "here", 250ms, false));
}

TEST_F(ConfigFile, NamesEachMistake) {
  for (const auto& [text, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {R"({"data_dir": "d"})", "unknown key 'data_dir'; the nearest valid one is 'data-dir'"},
           {R"({"timeout": "1s"})", "the nearest valid one is 'leader-timeout'"},
           {R"({"config": "c.json"})", "unknown key 'config'"},
           {R"({"id": "1"})", "'id' must be a whole number, not a string"},
           {R"({"id": 10})", "'id': '10' is not a whole number from 1 to 9"},
           {R"({"leader-timeout": 300})", "must be a string such as \"300ms\", not a number"},
           {R"({"voters": [1, null]})", "'voters' must be a list of whole numbers, not null"},
           {R"({"keep": 1.5})", "'keep' must be a whole number, or \"unlimited\", not a fraction"},
           {R"({"insecure": "no"})", "'insecure' must be true or false, not a string"},
           {R"({"id": 1, "id": 2})", "the key 'id' stands twice"},
           {"{\"id\": 1,\n}", "line 2"},
           {"{\"voters\": [1,]}", "a comma too many"},
           {"[]", "it must hold an object"},
           {"\xFF\xFE{", "UTF-16"}}) {
    EXPECT_THAT(parse(text),
                testing::AllOf(testing::HasSubstr("c.json: "), testing::HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace tanist
