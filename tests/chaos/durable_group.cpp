#include <algorithm>
#include <list>

#include <nlohmann/json.hpp>

#include "coordination/base/names.hpp"
#include "deploy/demo/clients.hpp"
#include "tests/chaos/workload.hpp"

namespace tanist::deploy {
namespace {

/// About half a second of the feeds.
constexpr std::uint64_t small_lag = 1000;

/// A topic's messages, and how often the group has printed each.
struct Coverage {
  std::vector<Delivery> messages;
  std::vector<int> times;
};

using Topics = std::map<std::string, Coverage>;

/// One process prints each topic in order, and only what the topic holds.
Result<> count_printed(const Child& reader, Topics& topics) {
  std::map<std::string, std::uint64_t> next;
  for (const std::string& line : reader.lines()) {
    const auto json = nlohmann::json::parse(line);
    if (json.at("event") == "subscribed" || json.at("event") == "role") continue;
    if (json.at("event") != "message") return fail(Errc::refused, "a durable was told {}", line);
    const std::string topic = json.at("topic");
    const std::uint64_t offset = json.at("offset");
    Coverage& coverage = topics[topic];
    if (offset < std::exchange(next[topic], offset + 1) || offset >= coverage.messages.size() ||
        json.at("publisher") != coverage.messages[offset].publisher ||
        json.at("payload") != std::to_string(coverage.messages[offset].number)) {
      return fail(Errc::refused, "a durable printed a wrong message, or out of order: {}", line);
    }
    ++coverage.times[offset];
  }
  return {};
}

/// Real `tanist sub --durable` processes, of which two run at any time.
class DurableGroup : public Workload {
 public:
  DurableGroup(const Context& context, std::string name, std::string pattern)
      : context_(context),
        name_(std::move(name)),
        pattern_(std::move(pattern)),
        client_(context.connect()) {}

  Result<> start() override {
    TRY(add_reader());
    return add_reader();
  }

  Result<> disturb() override {
    std::vector<Child*> alive;
    for (Child& reader : readers_) {
      if (reader.process().is_running()) alive.push_back(&reader);
    }
    if (alive.size() != 2)
      return fail(Errc::refused, "a subscriber of the durable {} has ended by itself", name_);
    // The older one is usually the holder.
    Child& reader = *alive[context_.random.below(4) == 0 ? 1 : 0];
    const std::uint64_t kind = context_.random.below(3);
    if (kind == 0) return context_.freeze(reader.process());
    TRY(kind == 1 ? reader.process().kill() : terminate(reader));
    return add_reader();
  }

  Result<> await_progress() override { return await_lag(small_lag); }

  Result<> audit() override {
    TRY(await_lag(0));
    for (Child& reader : readers_) {
      if (reader.process().is_running()) TRY(terminate(reader));
    }
    Topics topics = read_topics();
    for (const Child& reader : readers_) TRY(count_printed(reader, topics));
    std::size_t messages = 0;
    std::ptrdiff_t lost = 0;
    std::ptrdiff_t repeated = 0;
    for (const auto& [topic, coverage] : topics) {
      messages += coverage.times.size();
      lost += std::ranges::count(coverage.times, 0);
      repeated += std::ranges::count_if(coverage.times, [](int times) { return times > 1; });
    }
    fmt::print("durable on {}: {} subscribers, {} messages, {} lost, {} came again\n", pattern_,
               readers_.size(), messages, lost, repeated);
    return lost == 0 && messages > 0 ? Result<>() : fail(Errc::refused, "a promise was broken");
  }

 private:
  Result<> add_reader() {
    const LocalCluster& cluster = context_.sandbox.cluster();
    const Child& reader = readers_.emplace_back(
        std::vector<std::string>{sibling_program("tanist"), "sub", pattern_, "--durable", name_,
                                 "--from", "oldest", "--json", "-z", cluster.plan().zookeeper(),
                                 "--key-file", cluster.client_key_file()},
        context_.sandbox.dir());
    if (wait_until([&] { return !reader.output().empty(); }, patience)) return {};
    return fail(Errc::refused, "the durable {} got no subscription: {}", name_, reader.errors());
  }

  Result<> terminate(Child& reader) const {
    reader.process().signal(SIGTERM);
    if (reader.wait(patience) == 0) return {};
    return fail(Errc::refused, "the durable {} does not close: {}", name_, reader.errors());
  }

  Result<> await_lag(std::uint64_t most) {
    const auto has_caught_up = [&] {
      return std::ranges::any_of(client_.durables(), [&](const DurableStatus& durable) {
        return durable.name == name_ && durable.lag <= most;
      });
    };
    if (wait_until(has_caught_up, patience)) return {};
    return fail(Errc::refused, "no progress: the durable {} does not catch up", name_);
  }

  Topics read_topics() {
    Topics topics;
    for (const TopicStatus& status : client_.topics()) {
      if (!matches(pattern_, status.topic)) continue;
      const Recorder recorder(context_.sandbox.cluster(), status.topic);
      wait_until([&] { return recorder.count() >= recorder.live_offset(); }, patience);
      topics[status.topic] = {recorder.deliveries(), std::vector<int>(recorder.live_offset())};
    }
    return topics;
  }

  const Context& context_;
  const std::string name_;
  const std::string pattern_;
  Client client_;
  std::list<Child> readers_;
};

}  // namespace

std::unique_ptr<Workload> make_durable_group(const Context& context, std::string name,
                                             std::string pattern) {
  return std::make_unique<DurableGroup>(context, std::move(name), std::move(pattern));
}

}  // namespace tanist::deploy
