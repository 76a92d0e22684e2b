#pragma once

#include "deploy/cluster/sandbox.hpp"

namespace tanist::deploy {

/// A `tanist mqtt` process of a sandbox's cluster, on a loopback port.
class Gateway : public Child {
 public:
  Gateway(Sandbox& sandbox, int port, const std::vector<std::string>& flags = {})
      : Child(command(sandbox.cluster(), port, flags), sandbox.dir()) {}

  Result<> await_ready(Duration timeout) {
    const auto is_ready = [this] { return output().find(R"("ready")") != std::string::npos; };
    wait_until([&] { return is_ready() || !process().is_running(); }, timeout);
    if (is_ready()) return {};
    return fail(Errc::refused, "a gateway does not start: {}", errors());
  }

 private:
  static std::vector<std::string> command(const LocalCluster& cluster, int port,
                                          std::vector<std::string> flags) {
    flags.insert(
        flags.begin(),
        {sibling_program("tanist"), "mqtt", "--json", "--zookeeper", cluster.plan().zookeeper(),
         "--key-file", cluster.client_key_file(), "--listen", fmt::format("127.0.0.1:{}", port)});
    return flags;
  }
};

}  // namespace tanist::deploy
