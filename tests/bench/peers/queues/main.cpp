// Work queues: Tanist's rate beside the peers', its takeover, and the cost of a backlog.
#include "coordination/base/command_line.hpp"
#include "tests/bench/peers/queues/jobs.hpp"
#include "tests/bench/peers/waiting.hpp"

int main(int argc, char** argv) {
  using namespace tanist;
  bench::stop_signal();
  Program program("tanist-queues", "Measure work queues, beside RabbitMQ, JetStream and Redis.",
                  "tanist-queues rate --percent 10 --rounds 1");
  std::vector<std::string> jobs;
  program.list("JOB", "rate, takeover or backlog (default: all)", jobs);
  std::uint64_t percent = 100;
  program.number("--percent", "Of the full size (default 100)", percent, 1, 1000);
  std::size_t rounds = 3;
  program.number("--rounds", "Of rate (default 3)", rounds, 1, 99);
  std::string only;
  program.text("--only", "SYSTEM",
               "For rate: tanist, tanist-ordered, tanist-in-turn, rabbitmq, jetstream or redis",
               only);
  std::string zookeeper;
  const Flag cluster = program.text("--zookeeper", "ADDRESS", "The cluster for --hold", zookeeper);
  std::string held;
  program.text("--hold", "TOPIC", "Be the worker that takeover starts and kills", held)
      .needs(cluster);
  program.on_run([&] {
    if (!held.empty()) {
      bench::hold_jobs(zookeeper, held);
      return Exit::done;
    }
    const std::map<std::string, std::function<void()>> known{
        {"rate", [&] { bench::measure_rates(percent, rounds, only); }},
        {"takeover", bench::measure_takeover},
        {"backlog", [&] { bench::measure_backlog(percent); }}};
    if (jobs.empty()) jobs = {"takeover", "backlog", "rate"};
    for (const std::string& job : jobs) {
      if (!known.contains(job)) return report(fail(Errc::invalid, "there is no job '{}'", job));
    }
    for (const std::string& job : jobs) known.at(job)();
    return Exit::done;
  });
  return program.run(argc, argv);
}
