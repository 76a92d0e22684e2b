#pragma once

#include <tanist/tanist.hpp>

#include "deploy/cluster/sandbox.hpp"
#include "tests/matchers.hpp"

namespace tanist::deploy {

using Lines = std::vector<std::string>;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Far beyond anything that works, even on a busy machine.
constexpr std::chrono::seconds patience{60};

/// Each throws, which ends the test, if its step fails.
void await(const std::string& what, const std::function<bool()>& condition);
void must(const Result<>& result);

struct Outcome {
  int code;
  Lines output;
  std::string errors;
};

/// Runs one of our programs to its end.
Outcome run(Lines command, std::string_view input = "");

/// The program ended with `code`, and said one line on stderr, which holds `cause`.
testing::AssertionResult fails_with(const Outcome& outcome, int code, const std::string& cause);

/// Real ZooKeeper and real brokers. The brokers' logs are printed if the test fails.
class ClusterTest : public testing::Test {
 protected:
  explicit ClusterTest(Plan plan = {}) : sandbox(std::move(plan)) {}
  void SetUp() override { must(cluster.up()); }
  void TearDown() override;

  Client connect(ClientOptions options = {}) const;
  Outcome tanist(Lines arguments, std::string_view input = "") const;
  std::unique_ptr<Child> spawn(Lines arguments) const;

  Member leader() const;
  Member follower() const;

  /// Kills the leader, starts it again, and waits until all is well.
  void kill_leader();

  Sandbox sandbox;
  LocalCluster& cluster = sandbox.cluster();
  const std::string zookeeper = cluster.plan().zookeeper();
};

/// The payloads of the next `count` messages.
Lines take(Subscription& subscription, std::size_t count);

}  // namespace tanist::deploy
