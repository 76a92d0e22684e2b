#include "client/cli/render.hpp"

namespace tanist::cli {
namespace {

Result<Exit> run(Invocation& invocation, const std::string& topic) {
  const Ownership ownership = invocation.client().owners(topic);
  Json claims = Json::array();
  Table rows{{"PUBLISHER", "STRENGTH", "STATE"}};
  for (const ClaimStatus& claim : ownership.claims) {
    claims.push_back(
        {{"publisher", claim.publisher}, {"strength", claim.strength}, {"live", claim.live}});
    const char* if_live = claim.shared ? "shared" : to_string(claim.role);
    rows.push_back(
        {claim.publisher, std::to_string(claim.strength), claim.live ? if_live : "suspended"});
  }
  if (invocation.flags().json) {
    Json json{{"topic", topic}, {"owner", or_null(ownership.owner)}, {"claims", claims}};
    if (ownership.last_handover) json["last_handover"] = to_json(*ownership.last_handover);
    invocation.print(render(json));
    return Exit::done;
  }
  if (!ownership.claims.empty()) invocation.print(render_table(rows));
  if (ownership.last_handover)
    invocation.print("Last handover: " + describe(*ownership.last_handover) + ".");
  return Exit::done;
}

}  // namespace

void add_owners(Command& program) {
  Command command =
      program.subcommand("owners", "List a topic's publishers, best first, and its last handover",
                         "tanist owners sports");
  const auto topic = std::make_shared<std::string>();
  command.text("TOPIC", "", "The topic", *topic).required();
  define(command, waits_for_cluster, topic, run);
}

}  // namespace tanist::cli
