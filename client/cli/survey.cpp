#include "client/cli/render.hpp"

namespace tanist::cli {
namespace {

const char* role_of(const Activity& activity) {
  return activity.role == Role::standby || activity.duty == Duty::publisher
             ? to_string(activity.role)
             : to_string(activity.duty);
}

Json json_of(const ClientStatus& client) {
  Json topics = Json::array();
  for (const Activity& one : client.activities) {
    topics.push_back({{"topic", one.topic},
                      {"duty", to_string(one.duty)},
                      {"role", to_string(one.role)},
                      {"name", one.name},
                      {"progress", one.progress},
                      {"lag", one.lag}});
  }
  return {{"name", client.name},         {"host", client.host}, {"pid", client.pid},
          {"answered", client.answered}, {"topics", topics},    {"omitted", client.omitted}};
}

void add_rows(Table& rows, const ClientStatus& client) {
  const auto remark = [&](const std::string& text) {
    rows.push_back({client.name, client.host, text, "-", "-", "-"});
  };
  if (client.activities.empty()) remark(client.answered ? "(idle)" : "(no answer)");
  for (const Activity& one : client.activities) {
    const std::string role =
        role_of(one) + (one.name.empty() || one.name == client.name ? "" : " as " + one.name);
    rows.push_back({client.name, client.host, role, one.topic, std::to_string(one.progress),
                    std::to_string(one.lag)});
  }
  if (client.omitted > 0) remark(fmt::format("({} more)", client.omitted));
}

Exit run_survey(Invocation& invocation) {
  const std::vector<ClientStatus> clients = invocation.client().survey(
      std::min<std::chrono::milliseconds>(invocation.flags().timeout_or(1s), 1min));
  Table rows{{"CLIENT", "HOST", "ROLE", "TOPIC", "PROGRESS", "LAG"}};
  for (const ClientStatus& client : clients) {
    invocation.flags().json ? invocation.print(render(json_of(client))) : add_rows(rows, client);
  }
  if (rows.size() > 1) invocation.print(render_table(rows));
  notice(fmt::format("{} of {} other clients answered",
                     std::ranges::count(clients, true, &ClientStatus::answered), clients.size()));
  return Exit::done;
}

}  // namespace

void add_survey(Command& program) {
  Command command = program.subcommand("survey", "Ask every connected client what it is doing",
                                       "tanist survey --timeout 500ms");
  define(command, "How long to wait for answers (default 1s, at most 1m)", run_survey);
}

}  // namespace tanist::cli
