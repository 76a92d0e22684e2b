// Follows "Replace the cluster's key" in docs/security.md.
#include <atomic>
#include <csignal>
#include <thread>

#include "coordination/base/key_file.hpp"
#include "coordination/transport/dialer.hpp"
#include "coordination/zookeeper/acl_updater.hpp"
#include "coordination/zookeeper/records.hpp"
#include "tests/cluster/fixture.hpp"

namespace tanist::deploy {
namespace {

using namespace std::chrono_literals;

void keygen(Lines arguments) {
  arguments.insert(arguments.begin(), {"tanist", "keygen"});
  const Outcome made = run(std::move(arguments));
  if (made.code != 0) throw std::runtime_error(made.errors);
}

/// Publishes 0, 1, 2 and so on, until it is stopped.
class NumberFeed {
 public:
  explicit NumberFeed(Publisher& publisher)
      : thread_([this, &publisher](const std::stop_token& stop) {
          while (!stop.stop_requested()) {
            ASSERT_EQ(publisher.publish(std::to_string(count_)).status, Status::committed);
            ++count_;
          }
        }) {}

  void await_progress() const {
    await("the feed", [this, before = count_.load()] { return count_ > before + 1; });
  }

  Lines stop() {
    thread_.request_stop();
    thread_.join();
    Lines sent;
    while (sent.size() < count_) sent.push_back(std::to_string(sent.size()));
    return sent;
  }

 private:
  std::atomic<std::size_t> count_ = 0;
  std::jthread thread_;
};

class KeyRotation : public ClusterTest {
 protected:
  KeyRotation() : ClusterTest({.secure = true}) {}

  void SetUp() override {
    ClusterTest::SetUp();
    fs::copy_file(file("cluster.key"), file("old.key"));
    keygen({file("new"), "--replace", file("cluster.key")});
  }

  std::string file(const std::string& name) const { return cluster.keys() / name; }
  Credentials credentials(const std::string& name) const { return **load_credentials(file(name)); }

  void give_brokers(
      const std::string& name, const std::function<void()>& after_each = [] {}) {
    fs::copy_file(file(name), file("cluster.key"), fs::copy_options::overwrite_existing);
    for (const Member member : cluster.brokers()) {
      cluster.process(member)->signal(SIGTERM);
      await("the broker's end", [&] { return !cluster.is_running(member); });
      must(cluster.start({member}));
      must(cluster.await_ready());
      after_each();
    }
  }

  void let_client_trust(const Lines& cluster_keys) const {
    Lines arguments{file("next"), "--from", file("client.key")};
    for (const std::string& key : cluster_keys)
      arguments.insert(arguments.end(), {"--cluster", file(key)});
    keygen(arguments);
    fs::rename(file("next.key"), file("client.key"));
    fs::remove(file("next.pub"));
  }

  std::unique_ptr<zk::Session> log_in(const std::string& name,
                                      const std::string& chroot = "") const {
    zk::Location location = *zk::parse_location(zookeeper + chroot);
    location.password = credentials(name).zookeeper_password;
    location.rotation = credentials(name).rotation;
    auto session = std::make_unique<zk::Session>(location, [] {});
    await("ZooKeeper", [&] { return session->is_connected(); });
    return session;
  }

  /// ZooKeeper checks the ACL before the version, so this changes nothing.
  static bool may_write(zk::Session& session, const std::string& path) {
    const Result<> written = session.write({zk::Write::Kind::set, path, "", INT32_MAX});
    return error_of(written).find("denies access") == std::string::npos;
  }

  static Lines writable_from(zk::Session& session, const std::string& path) {
    Lines found = may_write(session, path) ? Lines{path} : Lines{};
    const auto names = session.children(path);
    for (const std::string& name : *names)
      std::ranges::copy(writable_from(session, fmt::format("{}/{}", path, name)),
                        std::back_inserter(found));
    return found;
  }

  /// Nothing if the broker lets the key in. Clients and brokers pass the same handshake.
  std::optional<transport::HandshakeFailure> handshake(Member member, const Credentials& as) const {
    transport::Loop loop;
    std::optional<transport::HandshakeFailure> failure;
    transport::Dialer dialer(loop, cluster.plan().endpoint(member.id),
                             {[&](auto) { loop.stop(); }, [&](const std::string&) { loop.stop(); },
                              [&](transport::HandshakeFailure why) {
                                failure = why;
                                loop.stop();
                              }},
                             as, patience);
    dialer.send({.head = Bytes(std::string("not a request"))});  // So that it hangs up.
    dialer.flush();
    loop.run();
    return failure;
  }
};

TEST_F(KeyRotation, AFeedGoesOnAndTheOldKeyThenOpensNothing) {
  Client first = connect();
  Client second = connect();
  Publisher owner = first.publisher("t", {.name = "owner", .lease = 30s});
  const Publisher standby = second.publisher("t", {.name = "standby", .lease = 30s});
  Subscription subscription = second.subscribe("t");
  const auto old_login = log_in("old.key");
  await("the claims' znodes", [&] { return old_login->children("/tanist/topics/t")->size() == 2; });
  const Lines claims = *old_login->children("/tanist/topics/t");
  EXPECT_EQ(writable_from(*old_login, zk::root_path).size(), 12U);

  NumberFeed feed(owner);
  const auto go_on = [&] { feed.await_progress(); };
  give_brokers("new.step1.key", go_on);
  let_client_trust({"cluster.pub", "new.pub"});
  give_brokers("new.step2.key", go_on);
  let_client_trust({"new.pub"});
  give_brokers("new.key", go_on);

  const Lines sent = feed.stop();
  ASSERT_EQ(owner.publish("end").status, Status::committed);
  EXPECT_TRUE(take(subscription, sent.size()) == sent);
  EXPECT_THAT(take(subscription, 1), ElementsAre("end"));
  EXPECT_EQ(second.owners("t").owner, "owner");
  // A claim's znode is named by its seniority.
  EXPECT_THAT(*old_login->children("/tanist/topics/t"), testing::UnorderedElementsAreArray(claims));

  await("the root's new ACL", [&] { return !may_write(*old_login, zk::root_path); });
  EXPECT_THAT(writable_from(*old_login, zk::root_path), IsEmpty());
  EXPECT_TRUE(fails_with(tanist({"status", "--key-file", file("old.key")}), 1, "another key"));
  const Credentials fresh = credentials("new.key");
  for (const Member member : cluster.brokers()) {
    EXPECT_EQ(handshake(member, fresh), std::nullopt);
    EXPECT_EQ(handshake(member, credentials("old.key")), transport::HandshakeFailure::handshake);
    // It has the old secret, and finds the new public key at its second try.
    EXPECT_EQ(handshake(member, credentials("new.step1.key")),
              transport::HandshakeFailure::unknown_key);
    EXPECT_THAT(read_file(cluster.log_file(member)),
                HasSubstr("serves with the cluster key " + fresh.cluster.text() + "\n"));
  }
}

TEST_F(KeyRotation, AForgottenClientIsToldWhyAndComesBackWithItsNewFile) {
  std::atomic<bool> was_told = false;
  Client client = connect({.on_error = [&](const Exception& error) {
    if (std::string_view(error.what()).find("another key") != std::string_view::npos)
      was_told = true;
  }});
  std::ignore = client.status();
  give_brokers("new.step1.key");
  std::ignore = client.status();
  give_brokers("new.step2.key");
  await("the client's error", [&] { return was_told.load(); });
  let_client_trust({"new.pub"});
  EXPECT_EQ(client.publisher("t").publish("m").status, Status::committed);
}

TEST_F(KeyRotation, NoZnodeOfAnyStepIsLeftToAnOldPassword) {
  const std::string chroot = "/feeds/a";
  const auto retire = [&](const std::string& name) {
    const auto leader = log_in(name, chroot);
    zk::AclUpdater updater;
    updater.begin(zk::root_path);
    await("the pass", [&] { return !*updater.advance(*leader); });
  };
  must(log_in("old.key", chroot)->ensure("/tanist/a"));
  must(log_in("new.step2.key", chroot)->ensure("/tanist/b"));
  must(log_in("new.step1.key", chroot)->ensure("/tanist/b/c"));  // Below one that is done.
  must(log_in("new.key", chroot)->ensure("/tanist/a/d"));        // Before any pass.
  retire("new.key");
  must(log_in("new.step2.key", chroot)->ensure("/tanist/e"));  // Behind the pass.
  EXPECT_THAT(writable_from(*log_in("old.key"), "/feeds"), IsEmpty());
  EXPECT_EQ(writable_from(*log_in("new.key"), "/feeds").size(), 8U);

  keygen({file("third"), "--replace", file("new.key")});
  must(log_in("third.step1.key", chroot)->ensure("/tanist/f"));
  retire("third.key");
  EXPECT_THAT(writable_from(*log_in("new.key"), "/feeds"), IsEmpty());
  EXPECT_EQ(writable_from(*log_in("third.key"), "/feeds").size(), 9U);

  must(log_in("new.key", "/empty")->ensure("/tanist/a"));
  const auto founder = log_in("new.key", "/empty");
  zk::AclUpdater updater;
  updater.begin(zk::root_path);
  await("the pass", [&] { return !*updater.advance(*founder); });
  EXPECT_THAT(writable_from(*log_in("old.key"), "/empty"), IsEmpty());
}

class RotationFiles : public testing::Test {
 protected:
  void SetUp() override {
    keygen({file("old")});
    keygen({file("camera"), "--cluster", file("old.pub")});
    keygen({file("new"), "--replace", file("old.key")});
  }

  std::string file(const std::string& name) const { return folder.path() / name; }
  PublicKey key(const std::string& name) const { return *load_public_key(file(name)); }

  const TemporaryFolder folder;
};

TEST_F(RotationFiles, AMistakeGetsOneLineAndMakesNoFile) {
  const auto refuses = [&](Lines flags, const std::string& cause, int code = 2) {
    flags.insert(flags.begin(), {"tanist", "keygen", file("x")});
    EXPECT_TRUE(fails_with(run(flags), code, cause));
    EXPECT_FALSE(fs::exists(file("x.key")) || fs::exists(file("x.step1.key"))) << cause;
  };
  const std::string old = file("old.pub");
  refuses({"--replace", file("camera.key")}, "is a client's");
  refuses({"--replace", old}, "the secret one is in the .key file");
  refuses({"--replace", file("new.step2.key")}, "finish that one first");
  refuses({"--replace", file("old.key"), "--cluster", old}, "excludes");
  refuses({"--from", file("camera.key")}, "requires --cluster");
  refuses({"--from", file("old.key"), "--cluster", old}, "see --replace");
  refuses({"--from", file("camera.key"), "--cluster", file("camera.pub")}, "own public key");
  refuses({"--cluster", old, "--cluster", old}, "given twice");
  refuses({"--cluster", old, "--cluster", file("new.pub"), "--cluster", old}, "one or two");
  must(write_file(file("x.pub"), ""));
  refuses({"--replace", file("old.key")}, "File exists", 1);
}

TEST_F(RotationFiles, ADamagedOneIsRefusedWithoutItsSecrets) {
  const std::string text = read_file(file("new.step2.key"));
  const Credentials read = **load_credentials(file("new.step2.key"));
  const std::string login = read.rotation.value().new_login;
  const auto refuses = [&](const std::string& from, const std::string& to, const char* cause) {
    must(write_file(file("new.key"), std::string(text).replace(text.find(from), from.size(), to)));
    fs::permissions(file("new.key"), fs::perms::owner_read | fs::perms::owner_write);
    const std::string error = error_of(load_credentials(file("new.key")));
    EXPECT_THAT(error, HasSubstr(cause));
    for (const std::string& secret : {read.key.reveal(), read.session_key().reveal(), login})
      EXPECT_THAT(error, testing::Not(HasSubstr(secret.substr(secret.size() - 12))));
  };
  refuses("\"version\": 2", "\"version\": 3", "format 1 or 2");
  refuses("\"version\": 2", "\"version\": \"2\"", "'version' must be a number");
  refuses("\"version\": 2", "\"version\": 1", "unknown key 'sessions'");
  refuses(read.session_key().reveal(), read.session_key().reveal() + "A", "'sessions'");
  refuses(key("old.pub").text(), "old", "item 1 of 'cluster'");
  refuses(key("old.pub").text(), key("new.pub").text(), "given twice");
  refuses(key("new.pub").text(), key("camera.pub").text(), "lacks its own key");
  refuses(login, "tanist:same user", "two different users");
  refuses(login, login.substr(login.find(':') + 1), "USER:PASSWORD");
  refuses('"' + login + '"', "7", "must be a string");
}

TEST_F(RotationFiles, AClientFollowsItsFileAndRemembersWhatFailed) {
  const std::shared_ptr<TrustedKeys> trusted = (*load_credentials(file("camera.key")))->trusted;
  const auto replace = [&](const std::string& name, Lines flags) {
    flags.insert(flags.begin(), file(name));
    keygen(flags);
    fs::rename(file(name + ".key"), file("camera.key"));
  };
  const std::vector old{key("old.pub")};
  EXPECT_EQ(trusted->next("a", old), std::nullopt);
  replace("both", {"--from", file("camera.key"), "--cluster", file("old.pub"), "--cluster",
                   file("new.pub")});
  EXPECT_EQ(trusted->next("a", old), key("new.pub"));
  EXPECT_EQ(trusted->next("a", {}), key("new.pub"));
  EXPECT_EQ(trusted->next("b", {}), key("old.pub"));

  replace("only", {"--from", file("camera.key"), "--cluster", file("new.pub")});
  EXPECT_EQ(trusted->next("b", {}), key("new.pub"));
  const std::vector fresh{key("new.pub")};
  replace("stranger", {"--cluster", file("old.pub")});
  EXPECT_EQ(trusted->next("b", fresh), std::nullopt);
  fs::remove(file("camera.key"));
  EXPECT_EQ(trusted->next("b", fresh), std::nullopt);
  EXPECT_EQ(trusted->all(), fresh);
}

}  // namespace
}  // namespace tanist::deploy
