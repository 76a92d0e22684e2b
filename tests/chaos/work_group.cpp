#include <list>
#include <thread>

#include <nlohmann/json.hpp>

#include "coordination/base/text.hpp"
#include "tests/chaos/workload.hpp"

namespace tanist::deploy {
namespace {

constexpr std::uint64_t keys = 5;

/// Every tenth job fails at first. Any other run gives the payload back as its result.
constexpr const char* script =
    R"(job=$(cat); [ $((job % 10)),$TANIST_ATTEMPT != 0,1 ] && echo $job)";

/// Real `tanist work` processes, of which three run at any time.
class WorkGroup : public Workload {
 public:
  explicit WorkGroup(const Context& context) : context_(context), client_(context.connect()) {}

  Result<> start() override {
    for (int worker = 0; worker < 3; ++worker) TRY(add_worker());
    feed_ = std::jthread([this](const std::stop_token& stop) {
      Publisher publisher = client_.publisher("jobs", {.timeout = 2min});
      for (std::uint64_t job = 0; !stop.stop_requested(); ++job, std::this_thread::sleep_for(30ms))
        publisher.publish(std::to_string(job), {.headers = {{"key", std::to_string(job % keys)}}});
    });
    return {};
  }

  Result<> disturb() override {
    std::vector<Child*> alive;
    for (Child& worker : workers_) {
      if (worker.process().is_running()) alive.push_back(&worker);
    }
    if (alive.size() != 3) return fail(Errc::refused, "a worker has ended by itself");
    Child& worker = *alive[context_.random.below(alive.size())];
    const std::uint64_t kind = context_.random.below(3);
    if (kind == 0) return context_.freeze(worker.process());
    TRY(kind == 1 ? worker.process().kill() : terminate(worker));
    return add_worker();
  }

  Result<> await_progress() override { return await_backlog(100); }

  Result<> stop_publishing() override {
    feed_ = {};
    return {};
  }

  Result<> audit() override {
    TRY(await_backlog(0));
    std::size_t runs = 0;
    for (Child& worker : workers_) {
      if (worker.process().is_running()) TRY(terminate(worker));
      for (const std::string& line : worker.lines())
        runs += nlohmann::json::parse(line).at("event") == "job" ? 1U : 0U;
    }
    // Each job has one result, and those of one key are in its order.
    const auto jobs = read_by_key("jobs");
    const bool agree = jobs == read_by_key("results");
    fmt::print("work queue: {} workers, {} jobs, {} runs, results {}\n", workers_.size(),
               group_status().done, runs, agree ? "once each and in order" : "wrong");
    return agree && !jobs.empty() ? Result<>() : fail(Errc::refused, "a promise was broken");
  }

 private:
  Result<> add_worker() {
    const LocalCluster& cluster = context_.sandbox.cluster();
    std::vector<std::string> command = split(
        "work jobs --group g --order-by key --attempts 1000 --backoff 10ms --concurrency 2 "
        "--publish results --json -z",
        ' ');
    command.insert(command.begin(), sibling_program("tanist"));
    command.insert(command.end(), {cluster.plan().zookeeper(), "--key-file",
                                   cluster.client_key_file(), "--", "sh", "-c", script});
    const Child& worker = workers_.emplace_back(command, context_.sandbox.dir());
    if (wait_until([&] { return !worker.output().empty(); }, patience)) return {};
    return fail(Errc::refused, "a worker does not join its group: {}", worker.errors());
  }

  static Result<> terminate(Child& worker) {
    worker.process().signal(SIGTERM);
    if (worker.wait(patience) == 0) return {};
    return fail(Errc::refused, "a worker does not close: {}", worker.errors());
  }

  /// MQTT's shared subscriptions are groups too.
  GroupStatus group_status() {
    std::vector<GroupStatus> groups = client_.groups();
    std::erase_if(groups, [](const GroupStatus& group) { return group.name != "g"; });
    return groups.at(0);
  }

  Result<> await_backlog(std::uint64_t most) {
    const auto has_caught_up = [&] {
      const GroupStatus group = group_status();
      return group.waiting + group.in_progress + group.retrying <= most;
    };
    if (wait_until(has_caught_up, patience)) return {};
    return fail(Errc::refused, "no progress: the workers do not catch up");
  }

  std::map<std::uint64_t, std::vector<std::uint64_t>> read_by_key(const std::string& topic) {
    std::map<std::uint64_t, std::vector<std::uint64_t>> numbers;
    Subscription reader = client_.subscribe(topic, {.start = Oldest{}});
    while (const auto message = reader.next_until_caught_up(2min)) {
      const std::uint64_t number = std::stoull(std::string(message->payload()));
      numbers[number % keys].push_back(number);
    }
    return numbers;
  }

  const Context& context_;
  Client client_;
  std::list<Child> workers_;
  std::jthread feed_;
};

}  // namespace

std::unique_ptr<Workload> make_work_group(const Context& context) {
  return std::make_unique<WorkGroup>(context);
}

}  // namespace tanist::deploy
