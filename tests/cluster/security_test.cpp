#include <sys/stat.h>

#include <csignal>
#include <mutex>

#include "coordination/base/key_file.hpp"
#include "coordination/base/user_file.hpp"
#include "coordination/transport/dialer.hpp"
#include "coordination/zookeeper/records.hpp"
#include "tests/cluster/fixture.hpp"

namespace tanist::deploy {
namespace {

using testing::Not;

/// What a call throws, or nothing.
std::string refusal_of(const std::function<void()>& call) {
  try {
    call();
    return "";
  } catch (const Exception& error) {
    EXPECT_EQ(error.kind(), Exception::Kind::forbidden) << error.what();
    return error.what();
  }
}

class Keys : public ClusterTest {
 protected:
  explicit Keys(bool secure = true) : ClusterTest({.secure = secure}) {}

  std::string key_file(const std::string& name) {
    const fs::path path = cluster.keys() / name;
    if (!fs::exists(path.string() + ".key")) {
      const Outcome made =
          run({"tanist", "keygen", path, "--cluster", cluster.keys() / "cluster.pub"});
      EXPECT_EQ(made.code, 0) << made.errors;
    }
    return path.string() + ".key";
  }

  Credentials credentials(const std::string& name) { return **load_credentials(key_file(name)); }

  /// Replaces all permissions, and waits until every running broker has said `expected` of that.
  void write_permissions(const std::string& text, const std::string& expected) {
    std::map<int, std::size_t> logged;
    for (const Member member : cluster.brokers())
      logged[member.id] = read_file(cluster.log_file(member)).size();
    must(create_user_file(cluster.keys() / "next.json", text, Privacy::guarded));
    fs::rename(cluster.keys() / "next.json", cluster.keys() / "permissions.json");
    for (const Member member : cluster.brokers()) {
      if (!cluster.is_running(member)) continue;
      if (signals_reload) cluster.process(member)->signal(SIGHUP);
      await("the reload", [&] {
        return read_file(cluster.log_file(member)).find(expected, logged[member.id]) !=
               std::string::npos;
      });
    }
  }

  /// By the key's name, the members of its entry.
  void permit(const std::map<std::string, std::string>& rights) {
    std::string clients;
    for (const auto& [name, members] : rights) {
      clients += fmt::format(R"({}{{"name": "{}", "key": "{}", {}}})", clients.empty() ? "" : ",",
                             name, credentials(name).key.public_key().text(), members);
    }
    write_permissions("{\"clients\": [" + clients + "]}",
                      fmt::format("of {} key(s)", rights.size()));
  }

  Client as(const std::string& name) {
    return connect({.on_error =
                        [this](const Exception& error) {
                          const std::lock_guard lock(mutex);
                          errors += error.what();
                        },
                    .key_file = key_file(name)});
  }

  void await_error(const std::string& text) {
    await("an error with: " + text, [&] {
      const std::lock_guard lock(mutex);
      return errors.find(text) != std::string::npos;
    });
  }

  Member leading() const { return broker(*cluster.leader()); }

  std::unique_ptr<zk::Session> open_zookeeper() const {
    auto session = std::make_unique<zk::Session>(*zk::parse_location(zookeeper), [] {});
    await("ZooKeeper", [&] { return session->is_connected(); });
    return session;
  }

  ClusterId cluster_id() const {
    return zk::load<zk::ClusterRecord>(*open_zookeeper(), zk::cluster_path)->record.value().id;
  }

  /// Tries every change at and below `path`, and returns how many znodes there are.
  static int expect_read_only(zk::Session& session, const std::string& path) {
    using Kind = zk::Write::Kind;
    EXPECT_TRUE(session.read(path)->has_value()) << path;
    EXPECT_ERROR(session.write({Kind::set, path, "x"}), "denies access");
    EXPECT_ERROR(session.write({Kind::create, path + "/x"}), "denies access");
    // The root's parent is ZooKeeper's own, and open. What saves the root is that it is never
    // empty.
    EXPECT_ERROR(session.write({Kind::remove, path}),
                 path == zk::root_path ? "not empty" : "denies access");
    int count = 1;
    const auto names = session.children(path);
    for (const std::string& name : *names)
      count += expect_read_only(session, fmt::format("{}/{}", path, name));
    return count;
  }

  void expect_every_znode_read_only() {
    Client client = connect();
    const Publisher publisher = client.publisher("t");
    const auto session = open_zookeeper();
    await("the claim's znode", [&] { return session->children("/tanist/topics/t")->size() == 1; });
    // The root, cluster, epoch, leader, brokers with three below, topics, a topic and its claim.
    EXPECT_EQ(expect_read_only(*session, zk::root_path), 11);
  }

  bool signals_reload = true;
  std::mutex mutex;
  std::string errors;
};

/// A client of our own making, which says what no library would.
class Stranger {
 public:
  Stranger(const std::string& endpoint, const Credentials& credentials)
      : dialer_(loop_, endpoint,
                {[this](auto frames) {
                   for (const wire::Frame& frame : frames)
                     replies_.push_back(*wire::decode_reply(frame));
                   loop_.stop();
                 },
                 [this](const std::string& reason) {
                   farewell_ = reason;
                   loop_.stop();
                 }},
                credentials) {}

  /// Nothing if the broker hangs up first.
  template <class Reply>
  std::optional<Reply> ask(const wire::Request& request) {
    dialer_.send(wire::encode(request));
    dialer_.flush();
    for (; !farewell_; loop_.run()) {
      for (const wire::Reply& reply : std::exchange(replies_, {})) {
        if (const auto* wanted = std::get_if<Reply>(&reply)) return *wanted;
      }
    }
    return std::nullopt;
  }

  std::string farewell() const { return farewell_.value_or(""); }

 private:
  transport::Loop loop_;
  std::vector<wire::Reply> replies_;
  std::optional<std::string> farewell_;
  transport::Dialer dialer_;
};

TEST_F(Keys, AClientWithoutTheRightKeyIsToldWhy) {
  const auto publish = [&](const std::string& file) {
    return tanist({"pub", "t", "m", "--timeout", "1h", "--key-file", file});
  };
  EXPECT_TRUE(fails_with(publish(""), 1, "this cluster needs a key"));
  EXPECT_TRUE(fails_with(publish(key_file("unlisted")), 1, "is not in the cluster's permissions"));
  ASSERT_EQ(run({"tanist", "keygen", sandbox.dir() / "other"}).code, 0);
  EXPECT_TRUE(fails_with(publish(sandbox.dir() / "other.key"), 1, "made for another cluster"));
  EXPECT_EQ(publish(key_file("client")).code, 0);
  EXPECT_THAT(tanist({"history", "t", "--key-file", key_file("client")}).output, ElementsAre("m"));
}

TEST_F(Keys, AProgramThatNamesNoKeyTakesTheOneOfItsEnvironment) {
  Child example({"/usr/bin/env", "TANIST_KEY_FILE=" + key_file("client"),
                 sibling_program("../examples/publish"), zookeeper},
                sandbox.dir());
  Client client = connect();
  Subscription subscription = client.subscribe("#", {.start = Oldest{}});
  EXPECT_THAT(take(subscription, 1), ElementsAre("Lakers"));
}

TEST_F(Keys, TheLargestMessageGetsThroughAFailover) {
  Client client = connect();
  const std::string payload(16_MiB, 'x');
  ASSERT_EQ(client.publisher("t").publish(payload).status, Status::committed);
  kill_leader();
  Subscription subscription = client.subscribe("t", {.start = Oldest{}});
  EXPECT_TRUE(take(subscription, 1) == Lines{payload});
}

TEST_F(Keys, AClientsKeyCannotActAsABroker) {
  const Member target = follower();
  Stranger stranger(cluster.plan().endpoint(target.id), credentials("client"));
  const wire::PeerHello hello{cluster_id(), static_cast<BrokerId>(leader().id),
                              static_cast<BrokerId>(target.id), wire::Lane::control,
                              cluster.plan().endpoint(9)};
  EXPECT_FALSE(stranger.ask<wire::Welcome>(hello));
  EXPECT_EQ(stranger.farewell(), "a client's key cannot act as a broker");
}

TEST_F(Keys, AnotherKeyCannotTakeOverASessionEvenAfterAFailover) {
  permit({{"owner", R"("publish": ["t"])"}, {"thief", R"("publish": ["t"])"}});
  const HandleId handle{1};
  const wire::ClaimTerms terms{"t", "p", 0, wire::ClaimKind::exclusive, 30s};
  std::uint64_t attempt = 0;
  const auto resumes_claim = [&](const std::string& name, bool resume) {
    Stranger client(cluster.plan().endpoint(leading().id), credentials(name));
    EXPECT_TRUE(client.ask<wire::Welcome>(
        wire::Hello{cluster_id(), SessionId{7}, ++attempt, {"c", "h", 1}}));
    const wire::Claim claim{handle, resume, terms};
    if (name == "thief") return !client.ask<wire::ClaimEnded>(claim).has_value();
    return client.ask<wire::ClaimStatus>(claim).value().owns;
  };
  ASSERT_TRUE(resumes_claim("owner", false));
  EXPECT_FALSE(resumes_claim("thief", true));
  must(cluster.kill({leading()}));
  EXPECT_FALSE(resumes_claim("thief", true));
  EXPECT_TRUE(resumes_claim("owner", true));
}

TEST_F(Keys, AKeyDoesOnlyWhatItIsPermitted) {
  permit({{"camera", R"("publish": ["cam/#", {"topics": "cam/main", "max_strength": 5}],
                        "subscribe": ["orders/+"], "administer": ["cam/spare"], "request": ["hub"])"}});
  Client root = as("cluster");
  root.publisher("secret/plan", {.name = "spy"}).publish("attack");
  root.subscribe("secret/#", {.durable = "theirs"}).close();
  root.subscribe("cam/#", {.durable = "archive"}).close();
  const Publisher rival = root.publisher("cam/rival", {.name = "rival"});
  Client client = as("camera");

  Publisher main = client.publisher("cam/main", {.name = "main", .strength = 5});
  EXPECT_EQ(main.publish("frame").status, Status::committed);
  Subscription orders = client.subscribe("orders/+", {.durable = "ours"});
  root.publisher("orders/1").publish("zoom");
  EXPECT_THAT(take(orders, 1), ElementsAre("zoom"));
  client.set_retention("cam/spare", {.messages = 1});

  EXPECT_EQ(
      refusal_of([&] { std::ignore = client.publisher("secret/plan"); }),
      "the key 'camera' has no permission to publish to 'secret/plan', only 'cam/#', 'cam/main'");
  EXPECT_THAT(refusal_of([&] { std::ignore = client.publisher("cam/side", {.strength = 1}); }),
              HasSubstr("strength 1 on 'cam/side', only up to 0"));
  EXPECT_THAT(refusal_of([&] { main.set_strength(6); }), HasSubstr("only up to 5"));
  EXPECT_THAT(refusal_of([&] { root.set_strength("cam/main", "main", 6); }),
              HasSubstr("only up to 5"));
  for (const char* pattern : {"#", "+/+", "orders/#", "+/1", "secret/plan", "cam/main"}) {
    EXPECT_THAT(refusal_of([&] { std::ignore = client.subscribe(pattern); }),
                HasSubstr("only 'orders/+'"));
    EXPECT_THAT(refusal_of([&] { std::ignore = client.subscribe(pattern, {.durable = "d"}); }),
                HasSubstr("only 'orders/+'"));
  }
  for (const auto& deed : std::initializer_list<std::function<void()>>{
           [&] { client.request("secret/plan", "?"); },
           [&] { std::ignore = client.replier("cam/ask", {}, [](const Message&) { return ""; }); },
           [&] { client.owners("secret/plan"); }, [&] { client.delete_topic("cam/main"); },
           [&] { client.set_retention("cam/main", {.messages = 0}); },
           [&] { client.set_strength("cam/rival", "rival", -1); },
           [&] { std::ignore = client.publisher("hub"); }, [&] { client.survey(); },
           [&] { client.delete_durable("archive"); }, [&] { client.step_down(); }}) {
    EXPECT_THAT(refusal_of(deed), HasSubstr("the key 'camera' has no permission to"));
  }

  const Replier hub = root.replier("hub", {}, [](const Message&) { return "pong"; });
  EXPECT_EQ(client.request("hub", "ping").payload(), "pong");
  client.delete_durable("theirs");
  client.subscribe("orders/+", {.durable = "archive"}).close();
  client.delete_durable("archive");  // Its own, and not the one on cam/#.
  EXPECT_EQ(root.durables().size(), 3U);

  Lines listed;
  for (const TopicStatus& topic : client.topics()) listed.push_back(topic.topic);
  for (const DurableStatus& durable : client.durables()) listed.push_back(durable.name);
  EXPECT_THAT(listed, ElementsAre("cam/main", "cam/rival", "cam/spare", "hub", "orders/1",
                                  "archive", "ours"));
}

TEST_F(Keys, NarrowedPermissionsEndWhatTheyForbidAndNothingElse) {
  permit({{"app", R"("publish": [{"topics": "#", "max_strength": 9}], "subscribe": ["#"])"}});
  Client client = as("app");
  Publisher kept = client.publisher("kept", {.strength = 9, .lease = 30s});
  Publisher lost = client.publisher("lost", {.lease = 30s});
  lost.publish("m");
  Subscription narrow = client.subscribe("kept");
  Subscription wide = client.subscribe("#");

  signals_reload = false;
  permit({{"app", R"("publish": [{"topics": "kept", "max_strength": 2}], "subscribe": ["kept"])"}});
  await_error("no permission to publish to 'lost'");
  EXPECT_THAT(refusal_of([&] { wide.next(patience); }),
              HasSubstr("no permission to subscribe to '#'"));
  EXPECT_EQ(kept.publish("still").status, Status::committed);
  EXPECT_THAT(take(narrow, 1), ElementsAre("still"));
  Client root = as("cluster");
  EXPECT_EQ(root.owners("kept").claims.at(0).strength, 2);
  EXPECT_THAT(root.owners("lost").claims, IsEmpty());
  EXPECT_THAT(tanist({"owners", "lost", "--key-file", key_file("cluster")}).output,
              testing::Contains(HasSubstr("because the owner lost its permission")));

  write_permissions("{\"clients\": [", "the earlier ones stay in force");
  EXPECT_EQ(kept.publish("on").status, Status::committed);
  EXPECT_THAT(take(narrow, 1), ElementsAre("on"));

  permit({});
  EXPECT_THAT(refusal_of([&] { narrow.next(patience); }), HasSubstr("no permission to subscribe"));
  await_error("no permission to publish to 'kept'");
  await_error("is not in the cluster's permissions");
  EXPECT_THAT(root.owners("kept").claims, IsEmpty());
}

TEST_F(Keys, AListingFindsAFewTopicsAmongManyThatAreHidden) {
  std::string patterns = R"("t/0", "t/99")";
  for (int more = 0; more < 98; ++more) patterns += fmt::format(R"(, "+/x{}")", more);
  permit({{"app", "\"subscribe\": [" + patterns + "]"}});
  Client root = as("cluster");
  for (int topic = 0; topic < 300; ++topic)
    root.set_retention(fmt::format("t/{}", topic), {.messages = 1});
  Lines listed;
  for (const TopicStatus& topic : as("app").topics()) listed.push_back(topic.topic);
  EXPECT_THAT(listed, ElementsAre("t/0", "t/99"));
}

TEST_F(Keys, AClaimFromBeforeARestartMeetsTheNewPermissions) {
  permit({{"app", R"("publish": ["a", "b"])"}});
  Client client = as("app");
  Publisher a = client.publisher("a");
  const Publisher b = client.publisher("b");
  must(cluster.kill(cluster.brokers()));
  permit({{"app", R"("publish": ["a"])"}});
  must(cluster.up());
  await_error("no permission to publish to 'b'");
  EXPECT_EQ(a.publish("m").status, Status::committed);
  EXPECT_THAT(as("cluster").owners("b").claims, IsEmpty());
}

TEST_F(Keys, AnybodyReadsTheZnodesAndNobodyElseWritesThem) { expect_every_znode_read_only(); }

TEST_F(Keys, NoSecretIsInALogOrAnArgument) {
  kill_leader();
  std::ignore = tanist({"status", "--key-file", key_file("unlisted")});
  await("the complaint", [&] {
    return read_file(cluster.log_file(leader()))
               .find(credentials("unlisted").key.public_key().text()) != std::string::npos;
  });
  std::string shown;
  for (const Member member : cluster.everyone()) {
    shown += read_file(cluster.log_file(member));
    shown += read_file(fmt::format("/proc/{}/cmdline", cluster.process(member)->pid()));
  }
  EXPECT_THAT(shown, Not(HasSubstr(credentials("cluster").zookeeper_password)));
  for (const char* name : {"cluster", "client", "unlisted"}) {
    EXPECT_THAT(shown, Not(HasSubstr(credentials(name).key.reveal())));
    EXPECT_EQ(fs::status(key_file(name)).permissions(),
              fs::perms::owner_read | fs::perms::owner_write);
  }
}

class NoKeysYet : public Keys {
 protected:
  NoKeysYet() : Keys(false) {}
};

TEST_F(NoKeysYet, AClusterKeepsItsDataWhenItGetsKeys) {
  ASSERT_EQ(tanist({"pub", "t", "before"}).code, 0);
  ASSERT_EQ(run({"tanist", "keygen", sandbox.dir() / "mine"}).code, 0);
  EXPECT_TRUE(fails_with(tanist({"status", "--key-file", sandbox.dir() / "mine.key"}), 1,
                         "the cluster has no keys"));

  must(cluster.down());
  Plan plan = cluster.plan();
  plan.secure = true;
  cluster = LocalCluster(sandbox.dir(), plan, {});
  must(cluster.up());
  EXPECT_THAT(tanist({"history", "t", "--key-file", key_file("client")}).output,
              ElementsAre("before"));
  expect_every_znode_read_only();
}

TEST_F(NoKeysYet, OneBrokerWithAKeyLocksNobodyOut) {
  const Member odd = follower();
  must(cluster.kill({odd}));
  ASSERT_EQ(run({"tanist", "keygen", sandbox.dir() / "mine"}).code, 0);
  Plan plan = cluster.plan();
  plan.broker_flags = {"--key-file", sandbox.dir() / "mine.key"};
  must(LocalCluster(sandbox.dir(), plan, {}).start({odd}));
  await("its complaint", [&] {
    return read_file(cluster.log_file(odd)).find("the same --key-file") != std::string::npos;
  });
  EXPECT_EQ(tanist({"step-down"}).code, 0);
  must(cluster.kill({odd}));
  must(cluster.up());
}

TEST(Exposure, ABrokerWithoutKeysKeepsToLoopback) {
  const TemporaryFolder folder;
  const auto start = [&](Lines flags) {
    flags.insert(flags.begin(), {"tanistd", "--id", "1", "--voters", "1", "-z", "127.0.0.1:1",
                                 "--data-dir", folder.path() / "data"});
    return run(flags);
  };
  EXPECT_TRUE(
      fails_with(start({"--listen", "0.0.0.0:1", "--advertise", "127.0.0.1:1"}), 2, "--insecure"));
  EXPECT_TRUE(fails_with(start({"--permissions", "p.json"}), 2, "needs --key-file"));
  ASSERT_OK(create_key_files(folder.path() / "client", PublicKey{}));
  EXPECT_TRUE(
      fails_with(start({"--key-file", folder.path() / "client.key"}), 2, "is a client's key"));
  EXPECT_FALSE(fs::exists(folder.path() / "data"));
}

}  // namespace
}  // namespace tanist::deploy
