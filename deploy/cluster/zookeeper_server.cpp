#include "deploy/cluster/zookeeper_server.hpp"

#include <cstdlib>

#include "coordination/base/text.hpp"
#include "deploy/cluster/ports.hpp"

namespace tanist::deploy {
namespace {

const std::string debian_jar = "/usr/share/java/zookeeper.jar";

std::string environment(const char* name) {
  const char* value = ::secure_getenv(name);
  return value == nullptr ? "" : value;
}

std::optional<fs::path> find_java() {
  for (const std::string& folder : split(environment("PATH"), ':')) {
    const fs::path java = fs::path(folder) / "java";
    if (!folder.empty() && ::access(java.c_str(), X_OK) == 0) return fs::absolute(java);
  }
  return std::nullopt;
}

}  // namespace

Result<std::vector<std::string>> zookeeper_command() {
  const std::optional<fs::path> java = find_java();
  if (!java) {
    return fail(
        Errc::refused,
        "ZooKeeper needs Java, and there is no 'java' on PATH (Debian: default-jre-headless)");
  }
  std::string classpath = environment("TANIST_ZOOKEEPER_CLASSPATH");
  if (classpath.empty() && !fs::exists(debian_jar)) {
    return fail(Errc::refused,
                "{} is missing: install ZooKeeper (Debian: libzookeeper-java), or name its jars in "
                "TANIST_ZOOKEEPER_CLASSPATH",
                debian_jar);
  }
  if (classpath.empty()) classpath = debian_jar + ":/usr/share/java/slf4j-simple.jar";
  return std::vector<std::string>{java->string(),
                                  "-Xms16m",
                                  "-Xmx256m",
                                  "-XX:+UseSerialGC",
                                  "-XX:TieredStopAtLevel=1",
                                  "-XX:-UsePerfData",
                                  "-Djava.net.preferIPv4Stack=true",
                                  "-Dzookeeper.jmx.log4j.disable=true",
                                  "-cp",
                                  classpath,
                                  "org.apache.zookeeper.server.quorum.QuorumPeerMain",
                                  "./zoo.cfg"};
}

Result<> configure_zookeeper(const Plan& plan, int id, const fs::path& folder) {
  // With the stock tick of 2 s, an ensemble takes many seconds to notice anything.
  std::string config = fmt::format(
      "dataDir=./data\nclientPort={}\nclientPortAddress=127.0.0.1\n"
      "tickTime=100\ninitLimit=100\nsyncLimit=30\nmaxSessionTimeout=60000\n"
      "maxClientCnxns=0\nclientPortListenBacklog=1024\npreAllocSize=1024\nadmin.enableServer="
      "false\n"
      "autopurge.purgeInterval=1\n",
      plan.zookeeper_port(id));
  for (int node = 1; plan.zookeepers > 1 && node <= plan.zookeepers; ++node) {
    config += fmt::format("server.{}=127.0.0.1:{}:{}\n", node, plan.quorum_port(node),
                          plan.election_port(node));
  }
  fs::create_directories(folder / "data");
  TRY(write_file(folder / "data" / "myid", fmt::format("{}\n", id)));
  return write_file(folder / "zoo.cfg", config);
}

bool zookeeper_serves(int port) { return ask(port, "srvr").starts_with("Zookeeper version"); }

}  // namespace tanist::deploy
