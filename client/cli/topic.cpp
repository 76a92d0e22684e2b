#include "client/cli/render.hpp"
#include "coordination/base/units.hpp"

namespace tanist::cli {
namespace {

struct TopicFlags {
  std::string topic;
  Retention retention;
};

/// Leaves out what is unlimited.
Retention limits_in(Retention keep) {
  if (keep.messages == Retention::unlimited) keep.messages.reset();
  if (keep.bytes == Retention::unlimited) keep.bytes.reset();
  if (keep.age == Retention::forever) keep.age.reset();
  return keep;
}

std::string describe(const Retention& keep) {
  std::string text;
  if (keep.messages) text += fmt::format(", last {}", *keep.messages);
  if (keep.bytes) text += ", " + format_size(*keep.bytes);
  if (keep.age) text += ", for " + format_duration(*keep.age);
  return text.empty() ? "all" : text.substr(2);
}

void print_topics(Invocation& invocation, const std::vector<TopicStatus>& topics) {
  Table rows{{"TOPIC", "MESSAGES", "BYTES", "KEEPS", "PUBLISHERS", "OWNER"}};
  for (const TopicStatus& topic : topics) {
    const std::uint64_t messages = topic.next_offset - topic.first_offset;
    const Retention keep = limits_in(topic.retention);
    if (invocation.flags().json) {
      invocation.print(
          render({{"topic", topic.topic},
                  {"messages", messages},
                  {"bytes", topic.bytes},
                  {"first_offset", topic.first_offset},
                  {"next_offset", topic.next_offset},
                  {"publishers", topic.publishers},
                  {"shared", topic.shared},
                  {"owner", or_null(topic.owner)},
                  {"keep_messages", or_null(keep.messages)},
                  {"keep_bytes", or_null(keep.bytes)},
                  {"keep_seconds",
                   keep.age ? Json(std::chrono::duration<double>(*keep.age).count()) : Json()}}));
    } else {
      rows.push_back({topic.topic, std::to_string(messages), std::to_string(topic.bytes),
                      describe(keep), std::to_string(topic.publishers),
                      topic.owner.value_or(topic.shared ? "(shared)" : "-")});
    }
  }
  if (rows.size() > 1) invocation.print(render_table(rows));
}

/// As `parse`, or the word "unlimited" or "default".
template <class Target, class T>
Command::Parser limit_into(std::optional<Target>& target, Result<T> (*parse)(std::string_view),
                           Target unlimited, Target inherited) {
  return [&target, parse, unlimited, inherited](const std::string& text) -> Result<> {
    if (text != "unlimited" && text != "default") return into(target, parse)(text);
    target = text == "default" ? inherited : unlimited;
    return {};
  };
}

void add_set(Command& topic, const std::shared_ptr<TopicFlags>& flags) {
  Command command = topic.subcommand(
      "set", "Set what a topic keeps, and show it; a limit may be 'unlimited' or 'default'",
      "tanist topic set sports --keep-messages 1000 --keep-for 1h");
  command.text("TOPIC", "", "The topic", flags->topic).required();
  Retention& retention = flags->retention;
  command.value(
      "--keep-messages", "N", "The last N messages; 0 keeps none",
      limit_into(retention.messages, parse_count, Retention::unlimited, Retention::inherited));
  command.value(
      "--keep-bytes", "SIZE", "The latest batches that fit in SIZE",
      limit_into(retention.bytes, parse_size, Retention::unlimited, Retention::inherited));
  command.value(
      "--keep-for", "DURATION", "Messages up to this age",
      limit_into(retention.age, parse_duration, Retention::forever, Retention::inherited_age));
  define(command, waits_for_cluster, [flags](Invocation& invocation) {
    print_topics(invocation, {invocation.client().set_retention(flags->topic, flags->retention)});
    return Exit::done;
  });
}

void add_delete(Command& topic, const std::shared_ptr<TopicFlags>& flags) {
  Command command = topic.subcommand("delete", "Delete a topic's history and settings",
                                     "tanist topic delete sports");
  command.text("TOPIC", "", "The topic", flags->topic).required();
  define(command, waits_for_cluster, [flags](Invocation& invocation) {
    invocation.client().delete_topic(flags->topic);
    return Exit::done;
  });
}

}  // namespace

void add_topic(Command& program) {
  Command topic = program.subcommand("topic", "Set a topic's retention, or delete it",
                                     "tanist topic set sports --keep-for 1h");
  const auto flags = std::make_shared<TopicFlags>();
  add_set(topic, flags);
  add_delete(topic, flags);
}

void add_topics(Command& program) {
  Command command = program.subcommand("topics", "List the topics", "tanist topics --json");
  define(command, waits_for_cluster, [](Invocation& invocation) {
    print_topics(invocation, invocation.client().topics());
    return Exit::done;
  });
}

}  // namespace tanist::cli
