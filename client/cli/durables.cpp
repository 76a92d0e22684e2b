#include "client/cli/render.hpp"
#include "coordination/base/names.hpp"

namespace tanist::cli {
namespace {

Exit list_durables(Invocation& invocation) {
  Table rows{{"DURABLE", "TOPIC", "LAG", "SUBSCRIBERS", "HOLDER"}};
  for (const DurableStatus& one : invocation.client().durables()) {
    if (invocation.flags().json) {
      invocation.print(render({{"durable", one.name},
                               {"topic", one.topic},
                               {"lag", one.lag},
                               {"subscribers", one.subscribers},
                               {"holder", or_null(one.holder)}}));
    } else {
      rows.push_back({one.name, one.topic, std::to_string(one.lag), std::to_string(one.subscribers),
                      one.holder.value_or("-")});
    }
  }
  if (rows.size() > 1) invocation.print(render_table(rows));
  return Exit::done;
}

}  // namespace

void add_durables(Command& program) {
  Command list = program.subcommand("durables", "List the durable subscriptions, with their lag",
                                    "tanist durables --json");
  define(list, waits_for_cluster, list_durables);

  const std::string example = "tanist durable delete archiver";
  Command erase = program.subcommand("durable", "Delete a durable subscription", example)
                      .subcommand("delete", "Forget its positions, in every topic", example);
  const auto name = std::make_shared<std::string>();
  erase.text("NAME", "", "As given to 'sub --durable'", *name).required();
  define(erase, waits_for_cluster, [name](Invocation& invocation) -> Result<Exit> {
    TRY(check_name("durable", *name));
    const bool existed =
        std::ranges::count(invocation.client().durables(), *name, &DurableStatus::name) > 0;
    invocation.client().delete_durable(*name);
    if (!existed) notice("there was no durable subscription " + quote(*name));
    return Exit::done;
  });
}

}  // namespace tanist::cli
