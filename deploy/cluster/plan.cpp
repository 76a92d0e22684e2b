#include "deploy/cluster/plan.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

namespace tanist::deploy {
namespace {

using Json = nlohmann::ordered_json;

/// Tanist 0.1 reads only the first, which is written for as long as the members are the founders.
constexpr int fixed_version = 1;
constexpr int resized_version = 2;

/// As many as a cluster can have members.
constexpr int slots = 9;

std::string join(int count, const std::function<std::string(int)>& item) {
  std::string text = item(1);
  for (int id = 2; id <= count; ++id) text += "," + item(id);
  return text;
}

bool has_sound_members(const Plan& plan) {
  std::set<int> taken;
  for (const int id : plan.broker_ids()) {
    const int slot = plan.slot(id);
    if (id < 1 || id > highest_broker_id || slot < 1 || slot > slots || !taken.insert(slot).second)
      return false;
  }
  return !taken.empty() && (plan.removed.empty() || *plan.removed.rbegin() <= highest_broker_id);
}

}  // namespace

std::vector<int> Plan::broker_ids() const {
  std::vector<int> ids;
  for (int id = 1; id <= brokers; ++id) {
    if (!removed.contains(id)) ids.push_back(id);
  }
  for (const auto& [id, its_slot] : added) ids.push_back(id);
  return ids;
}

int Plan::next_id() const {
  return 1 + std::max({brokers, added.empty() ? 0 : added.rbegin()->first,
                       removed.empty() ? 0 : *removed.rbegin()});
}

Result<> Plan::add(int id) {
  if (id > highest_broker_id)
    return fail(Errc::refused, "every id up to {} has been used", highest_broker_id);
  const std::vector<int> ids = broker_ids();
  for (int tried = 0; tried < slots; ++tried) {
    const int wanted = 1 + (id - 1 + tried) % slots;
    if (std::ranges::any_of(ids, [&](int other) { return slot(other) == wanted; })) continue;
    added[id] = wanted;
    return {};
  }
  return fail(Errc::refused, "the cluster has its limit of {} brokers", slots);
}

void Plan::remove(int id) {
  added.erase(id);
  removed.insert(id);
}

std::string Plan::endpoint(int broker) const {
  return fmt::format("tcp://127.0.0.1:{}", broker_port(broker));
}

std::optional<std::string> Plan::http(int broker) const {
  const auto is_http = [](const auto& flag) {
    return flag == "--http" || flag.starts_with("--http=");
  };
  if (std::ranges::any_of(broker_flags, is_http)) return std::nullopt;
  return fmt::format("127.0.0.1:{}", http_port(broker));
}

std::string Plan::zookeeper() const {
  return join(zookeepers,
              [this](int id) { return fmt::format("127.0.0.1:{}", zookeeper_port(id)); });
}

std::string Plan::voters() const {
  return join(brokers, [](int id) { return std::to_string(id); });
}

fs::path plan_file(const fs::path& dir) { return dir / "cluster.json"; }

Result<Plan> load_plan(const fs::path& dir) {
  const std::string file = plan_file(dir).string();
  if (!fs::exists(file)) {
    return fail(Errc::refused,
                "there is no cluster in {}; start one with 'up', or name another --dir",
                dir.string());
  }
  try {
    const Json json = Json::parse(read_file(file));
    const int version = json.at("version");
    if (version != fixed_version && version != resized_version) {
      return fail(Errc::refused, "{} is in format {}, and this program reads format {}", file,
                  version, resized_version);
    }
    Plan plan{json.at("brokers"), json.at("zookeepers"), std::nullopt, json.at("broker_flags"),
              json.value("secure", false)};
    plan.mqtt = json.value("mqtt", false);
    if (!json.at("port_base").is_null()) plan.port_base = json.at("port_base").get<int>();
    if (!is_cluster_size(plan.brokers) || !is_cluster_size(plan.zookeepers))
      return fail(Errc::corrupt, "{} is damaged: a count is not 1, 3 or 5", file);
    if (version == resized_version) {
      for (const Json& one : json.at("added")) plan.added[one.at("id")] = one.at("slot");
      plan.removed = json.at("removed").get<std::set<int>>();
    }
    if (has_sound_members(plan)) return plan;
    return fail(Errc::corrupt, "{} is damaged: its brokers' ids or slots are impossible", file);
  } catch (const Json::exception& error) {
    return fail(Errc::corrupt, "{} is damaged: {}", file, error.what());
  }
}

Result<> save_plan(const fs::path& dir, const Plan& plan) {
  Json json{{"version", fixed_version},
            {"brokers", plan.brokers},
            {"zookeepers", plan.zookeepers},
            {"port_base", plan.port_base ? Json(*plan.port_base) : Json()},
            {"broker_flags", plan.broker_flags},
            {"secure", plan.secure}};
  if (plan.mqtt) json["mqtt"] = true;
  if (!plan.added.empty() || !plan.removed.empty()) {
    json["version"] = resized_version;
    json["added"] = Json::array();
    for (const auto& [id, slot] : plan.added) json["added"].push_back({{"id", id}, {"slot", slot}});
    json["removed"] = plan.removed;
  }
  return write_file(plan_file(dir),
                    json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

}  // namespace tanist::deploy
