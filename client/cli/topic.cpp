#include "client/cli/render.hpp"
#include "client/cli/times.hpp"
#include "coordination/base/names.hpp"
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

/// Names the limits that are not the default, and where each was set.
std::string describe_sources(const std::string& topic, const LimitSources& sources) {
  std::string text;
  for (const auto& [limit, source] :
       {std::pair("messages", sources.messages), std::pair("bytes", sources.bytes),
        std::pair("age", sources.age)}) {
    if (!source.empty()) text += fmt::format(", {}: {}", limit, source == topic ? "own" : source);
  }
  return text.empty() ? "default" : text.substr(2);
}

Json json_of(const Retention& retention) {
  const Retention keep = limits_in(retention);
  Json json = Json::object();
  if (retention.messages) json["keep_messages"] = or_null(keep.messages);
  if (retention.bytes) json["keep_bytes"] = or_null(keep.bytes);
  if (retention.age) json["keep_seconds"] = keep.age ? Json(seconds_in(*keep.age)) : Json();
  return json;
}

Json json_of(const LimitSources& sources) {
  const auto name = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"keep_messages", name(sources.messages)},
          {"keep_bytes", name(sources.bytes)},
          {"keep_seconds", name(sources.age)}};
}

Json json_of(const TopicStatus& topic) {
  const auto text_of = [](std::optional<Time> time) {
    return time ? Json(format_time(*time)) : Json();
  };
  Json json{{"topic", topic.topic},
            {"messages", topic.next_offset - topic.first_offset},
            {"bytes", topic.bytes},
            {"first_offset", topic.first_offset},
            {"next_offset", topic.next_offset},
            {"publishers", topic.publishers},
            {"shared", topic.shared},
            {"owner", or_null(topic.owner)}};
  json.update(json_of(topic.retention));
  json.update({{"set_by", topic.sources ? json_of(*topic.sources) : Json()},
               {"oldest_at", text_of(topic.oldest_at)},
               {"cut_messages", topic.sources ? Json(topic.cut_messages) : Json()},
               {"last_cut_at", text_of(topic.last_cut_at)},
               {"held_by", or_null(topic.held_by)},
               {"relayed", topic.relayed}});
  return json;
}

std::vector<std::string> row_of(const TopicStatus& topic) {
  const std::string none = topic.sources ? "-" : "?";
  return {topic.topic,
          std::to_string(topic.next_offset - topic.first_offset),
          std::to_string(topic.bytes),
          topic.relayed ? "(relayed)" : describe(limits_in(topic.retention)),
          std::to_string(topic.publishers),
          topic.owner.value_or(topic.shared ? "(shared)" : "-"),
          topic.oldest_at ? format_age(age_of(*topic.oldest_at)) : none,
          topic.last_cut_at ? fmt::format("{}, {} ago", topic.cut_messages,
                                          format_age(age_of(*topic.last_cut_at)))
                            : none,
          topic.held_by.value_or("-"),
          topic.sources ? describe_sources(topic.topic, *topic.sources) : none};
}

void print_topics(Invocation& invocation, const std::vector<TopicStatus>& topics) {
  Table rows{{"TOPIC", "MESSAGES", "BYTES", "KEEPS", "PUBLISHERS", "OWNER", "REACHES", "CUT",
              "HELD-BY", "SET-BY"}};
  for (const TopicStatus& topic : topics) {
    if (invocation.flags().json) {
      invocation.print(render(json_of(topic)));
    } else {
      rows.push_back(row_of(topic));
    }
  }
  if (rows.size() == 1) return;
  invocation.print(render_table(rows));
  if (!topics.front().sources) notice_old_leader();
}

/// As its flag takes it.
template <class T>
std::string format_limit(std::optional<T> limit, T unlimited, const auto& format) {
  if (!limit) return "-";
  return limit == unlimited ? "unlimited" : format(*limit);
}

void print_patterns(Invocation& invocation, const std::vector<PatternRetention>& patterns) {
  const std::vector<TopicStatus> topics = invocation.client().topics();
  Table rows{{"PATTERN", "TOPICS", "KEEP-MESSAGES", "KEEP-BYTES", "KEEP-FOR"}};
  for (const PatternRetention& one : patterns) {
    const Retention& keep = one.retention;
    const auto matching = std::ranges::count_if(
        topics, [&](const TopicStatus& topic) { return matches(one.pattern, topic.topic); });
    if (invocation.flags().json) {
      Json json{{"pattern", one.pattern}, {"topics", matching}};
      json.update(json_of(keep));
      invocation.print(render(json));
    } else {
      rows.push_back({one.pattern, std::to_string(matching),
                      format_limit(keep.messages, Retention::unlimited,
                                   [](std::uint64_t count) { return std::to_string(count); }),
                      format_limit(keep.bytes, Retention::unlimited, format_size),
                      format_limit(keep.age, Retention::forever, format_duration)});
    }
  }
  if (rows.size() > 1) invocation.print(render_table(rows));
}

/// Setting limits ahead of the first message is common, and so is a typing error.
void notice_no_topic(const std::string& name, const Retention& changes) {
  const bool sets_any = (changes.messages && changes.messages != Retention::inherited) ||
                        (changes.bytes && changes.bytes != Retention::inherited) ||
                        (changes.age && changes.age != Retention::inherited_age);
  if (!sets_any) return notice(fmt::format("the topic {} does not exist", quote(name)));
  notice(fmt::format(
      "the topic {0} does not exist, so its limits wait for its first message; if the name is a "
      "mistake, undo this with: tanist topic delete {0}",
      quote(name)));
}

Result<Exit> set_limits(Invocation& invocation, const TopicFlags& flags) {
  Client& client = invocation.client();
  if (has_wildcard(flags.topic)) {
    print_patterns(invocation, {client.set_pattern_retention(flags.topic, flags.retention)});
    return Exit::done;
  }
  const TopicStatus topic = client.set_retention(flags.topic, flags.retention);
  if (!topic.exists) notice_no_topic(flags.topic, flags.retention);
  print_topics(invocation, {topic});
  return Exit::done;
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
  command
      .text("TOPIC", "", "The topic; with + or #, every one that matches, now or later",
            flags->topic)
      .required();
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
  define(command, waits_for_cluster, flags, set_limits);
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
  const auto patterns = std::make_shared<bool>();
  command.toggle("--patterns", "List the patterns that have limits, in place of the topics",
                 *patterns);
  define(command, waits_for_cluster, [patterns](Invocation& invocation) {
    if (*patterns) {
      print_patterns(invocation, invocation.client().pattern_retentions());
    } else {
      print_topics(invocation, invocation.client().topics());
    }
    return Exit::done;
  });
}

}  // namespace tanist::cli
