// The six tests that define Tanist. Every client is a real `tanist` process.
#include <map>

#include <nlohmann/json.hpp>

#include "tests/cluster/fixture.hpp"

namespace tanist::deploy {
namespace {

using Json = nlohmann::json;

struct Conditions {
  const char* name;
  bool sigkill;      // How a publisher is removed.
  bool kill_leader;  // Between every two steps.
};

void PrintTo(const Conditions& conditions, std::ostream* out) { *out << conditions.name; }

std::vector<Json> events_of(const Child& child, std::string_view kind) {
  std::vector<Json> events;
  for (const std::string& line : child.lines()) {
    if (Json json = Json::parse(line); json.at("event") == kind) events.push_back(std::move(json));
  }
  return events;
}

class Defining : public ClusterTest, public testing::WithParamInterface<Conditions> {
 protected:
  void end_step() {
    if (GetParam().kill_leader) kill_leader();
  }

  void register_publishers(const Lines& names) {
    for (const std::string& name : names) {
      const Child& child = *(publishers[name] = spawn({"pub", "sports", "--json", "--name", name}));
      await("a claim", [&] { return !events_of(child, "role").empty(); });
    }
    end_step();
  }

  std::unique_ptr<Child> subscribe(int history) {
    auto child = spawn({"sub", "sports", "--json", "--history", std::to_string(history)});
    await("a subscription", [&] { return !events_of(*child, "subscribed").empty(); });
    return child;
  }

  /// Returns the message's status.
  std::string send(const std::string& name, const std::string& payload) {
    const Child& child = *publishers.at(name);
    const std::size_t before = events_of(child, "result").size();
    child.write(payload + "\n");
    await("a result", [&] { return events_of(child, "result").size() > before; });
    return events_of(child, "result").back().at("status");
  }

  void remove(const std::string& name) {
    Child& child = *publishers.at(name);
    GetParam().sigkill ? must(child.process().kill()) : child.close_input();
    ASSERT_TRUE(child.wait(patience));
    Client client = connect();
    await("the takeover", [&] { return client.owners("sports").owner != name; });
  }

  /// Every window so far, once the one that ends in `last` has come. Order makes that all of them.
  static Lines windows_up_to(const Child& subscriber, const std::string& last) {
    Lines windows;
    await("the window of " + last, [&] {
      windows.clear();
      for (const Json& window : events_of(subscriber, "window")) {
        std::string& text = windows.emplace_back();
        for (const Json& message : window.at("messages")) {
          text += (text.empty() ? "" : " ") + message.at("payload").get<std::string>();
        }
      }
      return !windows.empty() && windows.back().ends_with(last);
    });
    return windows;
  }

  std::map<std::string, std::unique_ptr<Child>> publishers;
};

class Ownership : public Defining {
 protected:
  void SetUp() override {
    Defining::SetUp();
    subscriber = subscribe(1);
    register_publishers({"A", "B", "C"});
    lakers = {send("A", "Lakers 1"), send("B", "Lakers 2"), send("C", "Lakers 3")};
    end_step();
  }

  std::unique_ptr<Child> subscriber;
  Lines lakers;
};

TEST_P(Ownership, OnlyTheBestRankedPublisherGetsThrough) {
  EXPECT_THAT(lakers, ElementsAre("committed", "standby", "standby"));
  send("A", "The end");
  EXPECT_THAT(windows_up_to(*subscriber, "The end"), ElementsAre("Lakers 1", "The end"));
}

TEST_P(Ownership, WhenItGoesTheNextInRankTakesOver) {
  remove("A");
  EXPECT_EQ(send("B", "Spurs 2"), "committed");
  EXPECT_EQ(send("C", "Spurs 3"), "standby");
  end_step();
  remove("B");
  EXPECT_EQ(send("C", "Warriors 3"), "committed");
  EXPECT_THAT(windows_up_to(*subscriber, "Warriors 3"),
              ElementsAre("Lakers 1", "Spurs 2", "Warriors 3"));
}

TEST_P(Ownership, ARemovedPublisherCanPublishNoMore) {
  remove("A");
  end_step();
  register_publishers({"A"});
  EXPECT_EQ(send("A", "Under the old name"), "standby");
  send("B", "Spurs 2");
  EXPECT_THAT(windows_up_to(*subscriber, "Spurs 2"), ElementsAre("Lakers 1", "Spurs 2"));
}

class History : public Defining {
 protected:
  void SetUp() override {
    Defining::SetUp();
    register_publishers({"A", "B"});
    three = subscribe(3);
    five = subscribe(5);
    send("A", "Lakers");
    for (const auto& [name, payload] :
         {std::pair{"A", "Spurs"}, {"A", "Warriors"}, {"B", "Patriots"}, {"A", "Raptors"}}) {
      send(name, payload);
      end_step();
    }
    remove("A");
    send("B", "Eagles");
    end_step();
  }

  std::unique_ptr<Child> three;
  std::unique_ptr<Child> five;
};

TEST_P(History, IsKeptAndUpdatedCorrectly) {
  send("B", "49ers");
  EXPECT_THAT(windows_up_to(*three, "49ers"),
              ElementsAre("Lakers Spurs Warriors", "Spurs Warriors Raptors",
                          "Warriors Raptors Eagles", "Raptors Eagles 49ers"));
  EXPECT_THAT(windows_up_to(*five, "49ers"), ElementsAre("Lakers Spurs Warriors Raptors Eagles",
                                                         "Spurs Warriors Raptors Eagles 49ers"));
}

TEST_P(History, BelongsToTheTopicNotToAPublisher) {
  three.reset();
  const auto late = subscribe(5);
  send("B", "49ers");
  EXPECT_THAT(windows_up_to(*late, "49ers"), ElementsAre("Spurs Warriors Raptors Eagles 49ers"));
  remove("B");
  EXPECT_THAT(tanist({"history", "sports", "--last", "3"}).output,
              ElementsAre("Raptors", "Eagles", "49ers"));
}

TEST_P(History, NeverHoldsAStandbysMessages) {
  EXPECT_EQ(events_of(*publishers.at("B"), "result").at(0).at("status"), "standby");
  EXPECT_THAT(tanist({"history", "sports"}).output,
              ElementsAre("Lakers", "Spurs", "Warriors", "Raptors", "Eagles"));
}

const auto all_conditions =
    testing::Values(Conditions{"CleanClose", false, false}, Conditions{"Sigkill", true, false},
                    Conditions{"CleanCloseAndLeaderKilled", false, true},
                    Conditions{"SigkillAndLeaderKilled", true, true});
INSTANTIATE_TEST_SUITE_P(Defining, Ownership, all_conditions, testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Defining, History, all_conditions, testing::PrintToStringParamName());

}  // namespace
}  // namespace tanist::deploy
