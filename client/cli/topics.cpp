#include "client/cli/invocation.hpp"
#include "client/cli/render.hpp"

namespace tanist::cli {
namespace {

Exit list_topics(Invocation& invocation) {
  std::vector<std::vector<std::string>> rows{{"TOPIC", "MESSAGES", "PUBLISHERS", "OWNER"}};
  for (const TopicStatus& topic : invocation.client().topics()) {
    const std::uint64_t messages = topic.next_offset - topic.first_offset;
    if (invocation.flags().json) {
      invocation.print(render({{"topic", topic.topic},
                               {"messages", messages},
                               {"first_offset", topic.first_offset},
                               {"next_offset", topic.next_offset},
                               {"publishers", topic.publishers},
                               {"shared", topic.shared},
                               {"owner", or_null(topic.owner)}}));
    } else {
      rows.push_back({topic.topic, std::to_string(messages), std::to_string(topic.publishers),
                      topic.owner.value_or(topic.shared ? "(shared)" : "-")});
    }
  }
  if (rows.size() > 1) invocation.print(render_table(rows));
  return Exit::done;
}

}  // namespace

void add_topics(Command& program) {
  Command command = program.subcommand("topics", "List the topics", "tanist topics --json");
  define(command, waits_for_cluster, list_topics);
}

}  // namespace tanist::cli
