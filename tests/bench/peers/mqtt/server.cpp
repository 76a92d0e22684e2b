#include "tests/bench/peers/mqtt/server.hpp"

#include "tests/bench/reporting.hpp"

namespace tanist::bench {
namespace {

// It keeps its default of 20 messages in flight to a subscriber, since more are no faster. If root
// starts it, it stays root: a process that changes its user would outlive a crash of ours.
constexpr const char* mosquitto_configuration = R"(
listener {} 127.0.0.1
allow_anonymous true
user root
persistence false
connection_messages false
max_queued_messages 1000000
set_tcp_nodelay {}
)";

}  // namespace

Duration processor_time(pid_t process) {
  clockid_t clock{};
  timespec time{};
  require(::clock_getcpuclockid(process, &clock) == 0 && ::clock_gettime(clock, &time) == 0,
          "a server has ended");
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec / 1000);
}

TanistServer::TanistServer(const std::vector<std::string>& gateway_flags) {
  must(cluster().up());
  must(gateway_.emplace(sandbox_, ports_.base, gateway_flags).await_ready(patience));
}

Duration TanistServer::brokers_time() {
  Duration total{};
  for (const deploy::Member member : cluster().brokers())
    total += processor_time(cluster().process(member)->pid());
  return total;
}

MosquittoServer::MosquittoServer(bool no_delay) {
  servers_.start("mosquitto", {"-c"},
                 fmt::format(mosquitto_configuration, servers_.port(0), no_delay), " running");
}

}  // namespace tanist::bench
