#include "client/cli/render.hpp"

#include <array>

#include <boost/beast/core/detail/base64.hpp>
#include <fmt/core.h>

#include "client/cli/input.hpp"
#include "client/cli/times.hpp"
#include "coordination/base/cause_words.hpp"
#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"

namespace tanist::cli {
namespace {

std::string to_base64(std::string_view bytes) {
  namespace base64 = boost::beast::detail::base64;
  std::string text(base64::encoded_size(bytes.size()), '\0');
  base64::encode(text.data(), bytes.data(), bytes.size());
  return text;
}

std::string_view shown(std::string_view payload, const Detail& detail) {
  return payload.substr(0, detail.head.value_or(std::string_view::npos));
}

std::int64_t microseconds_of(std::chrono::system_clock::time_point time) {
  return std::chrono::duration_cast<Duration>(time.time_since_epoch()).count();
}

void add_bytes(Json& json, const std::string& field, std::string_view bytes) {
  if (is_utf8(bytes)) {
    json[field] = bytes;
  } else {
    json[field + "_base64"] = to_base64(bytes);
  }
}

/// An object cannot hold a repeated name, or bytes that are no text. Then a list has them all too.
void add_headers(Json& json, const Headers& headers) {
  Json object = Json::object();
  Json list = Json::array();
  for (const auto& [name, value] : headers) {
    // A job that has died twice has the headers of its latest death first.
    const bool is_outdated = name.starts_with("dead-") && object.contains(name);
    if (is_utf8(name) && is_utf8(value) && !is_outdated) object[name] = value;
    list.push_back(Json::array({to_base64(name), to_base64(value)}));
  }
  if (object.size() < headers.size()) json["headers_base64"] = list;
  if (!object.empty()) json["headers"] = object;
}

Json with_content(Json json, const Message& message, const Detail& detail) {
  add_bytes(json, "payload", shown(message.payload(), detail));
  add_headers(json, message.headers());
  if (message.is_key()) json["key"] = true;
  if (message.mark()) json["mark"] = *message.mark();
  if (detail.head) json["size"] = message.payload().size();
  const std::optional<Time> committed_at = message.committed_at();
  if (committed_at) json["committed_at"] = format_time(*committed_at);
  if (detail.timestamps) {
    if (committed_at) json["committed_us"] = microseconds_of(*committed_at);
    json["sent_us"] = microseconds_of(message.sent_at());
    json["received_us"] = microseconds_of(wall_now());
  }
  return json;
}

Json to_json(const Message& message, const Detail& detail) {
  return with_content({{"event", "message"},
                       {"topic", message.topic()},
                       {"offset", message.offset()},
                       {"publisher", message.publisher()}},
                      message, detail);
}

/// The backslash is escaped too, so that a line can be split and read back exactly.
void append_escaped(std::string& line, std::string_view payload) {
  constexpr std::string_view special = "\t\n\r\\";
  constexpr std::string_view letters = "tnr\\";
  for (const char character : payload) {
    const std::size_t which = special.find(character);
    if (which != std::string_view::npos) line += '\\';
    line += which == std::string_view::npos ? character : letters[which];
  }
}

}  // namespace

void declare_detail(Command& command, Detail& detail, Flag json) {
  command.value("--head", "SIZE", "Print only the beginning of each payload",
                into(detail.head, parse_size));
  command
      .toggle("--timestamps", "Add when each was sent, committed and received", detail.timestamps)
      .needs(json);
  const Flag delimiter =
      command.value("--delimiter", "BYTE", "After each payload, in place of a newline",
                    into(detail.delimiter, parse_delimiter));
  command.toggle("--raw", "Print nothing after a payload", detail.raw).excludes(delimiter);
}

std::string render(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string render_table(const Table& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string table;
  for (const auto& row : rows) {
    if (!table.empty()) table += '\n';
    for (std::size_t column = 0; column + 1 < row.size(); ++column) {
      table += fmt::format("{:{}}  ", printable(row[column]), widths[column]);
    }
    table += printable(row.back());
  }
  return table;
}

void print(Invocation& invocation, const Message& message, const Detail& detail) {
  if (!invocation.flags().json)
    return invocation.output().line(shown(message.payload(), detail), detail.ending());
  invocation.print(render(to_json(message, detail)));
}

void print(Invocation& invocation, const std::string& ring, const RingMessage& message,
           const Detail& detail) {
  const std::string_view payload = shown(message.payload, detail);
  if (!invocation.flags().json) return invocation.output().line(payload, detail.ending());
  Json json{{"event", "message"}, {"topic", ring}, {"offset", message.number}};
  add_bytes(json, "payload", payload);
  if (message.is_key) json["key"] = true;
  if (detail.head) json["size"] = message.payload.size();
  invocation.print(render(json));
}

void print_job(Invocation& invocation, const Job& job, const Detail& detail) {
  const Message& message = job.message();
  if (!invocation.flags().json) return print(invocation, message, detail);
  invocation.print(render(with_content({{"event", "job"},
                                        {"topic", message.topic()},
                                        {"offset", message.offset()},
                                        {"attempt", job.attempt()}},
                                       message, detail)));
}

Json headers_to_json(const Headers& headers) {
  Json json{{"headers", Json::object()}};
  add_headers(json, headers);
  return json;
}

void print_exchange(Invocation& invocation, const char* event, const char* sender,
                    const Message& message, const Detail& detail) {
  if (!invocation.flags().json) return print(invocation, message, detail);
  invocation.print(render(
      with_content({{"event", event}, {"topic", message.topic()}, {sender, message.publisher()}},
                   message, detail)));
}

Json to_json(const OwnerChange& change) {
  const auto name = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"offset", change.offset},
          {"owner", name(change.owner)},
          {"previous", name(change.previous)},
          {"cause", to_string(change.cause)}};
}

std::string describe(const OwnerChange& change) {
  const auto name = [](const std::string& text) { return text.empty() ? "nobody" : quote(text); };
  return fmt::format("from {} to {} at offset {}, because {}", name(change.previous),
                     name(change.owner), change.offset,
                     cause_words.at(static_cast<std::size_t>(change.cause)).phrase);
}

void print(Invocation& invocation, const OwnerChange& change) {
  if (!invocation.flags().json)
    return notice(fmt::format("{} went {}", quote(change.topic), describe(change)));
  Json json{{"event", "owner"}, {"topic", change.topic}};
  json.update(to_json(change));
  invocation.print(render(json));
}

void RolePrinter::on(const RoleChange& change) {
  const std::optional<Role> before = std::exchange(role_, change.role);
  if (before != change.role && invocation_.flags().json) {
    Json json{{"event", "role"}, {"role", to_string(change.role)}};
    if (topic_) json["topic"] = *topic_;
    invocation_.print(render(json));
  }
  if (change.role == Role::standby) {
    notice(fmt::format("standing by: {} owns {}, so {}",
                       change.owner.empty() ? "nobody" : quote(change.owner), subject_,
                       meanwhile_));
  } else if (before == Role::standby) {
    notice("now the owner of " + subject_);
  }
}

std::string describe(const Gap& gap) {
  constexpr std::array reasons{
      "",
      ": the topic no longer keeps them",
      ": the topic was deleted",
      ": every copy is damaged",
      ": this reader was too slow",
      ": the topic is relayed, and this reader was behind or away, or the leader changed"};
  return fmt::format("missed offsets {} to {} of {}{}", gap.from, gap.to - 1, quote(gap.topic),
                     reasons.at(static_cast<std::size_t>(gap.cause)));
}

void print(Invocation& invocation, const Gap& gap) {
  if (!invocation.flags().json) return notice(describe(gap));
  invocation.print(render({{"event", "gap"},
                           {"topic", gap.topic},
                           {"from", gap.from},
                           {"to", gap.to},
                           {"cause", to_string(gap.cause)}}));
}

void print(Invocation& invocation, const Rewind& rewind, bool is_durable) {
  if (!invocation.flags().json) {
    return notice(fmt::format(
        "{}the cluster has gone back in time, so {} goes back from offset {} to {}",
        is_durable ? "there was a seek, or " : "", quote(rewind.topic), rewind.from, rewind.to));
  }
  invocation.print(render(
      {{"event", "rewind"}, {"topic", rewind.topic}, {"from", rewind.from}, {"to", rewind.to}}));
}

void print_deletion(Invocation& invocation, const std::string& topic) {
  if (!invocation.flags().json)
    return notice(quote(topic) + " was deleted; its offsets begin again");
  invocation.print(render({{"event", "deleted"}, {"topic", topic}}));
}

void notice_old_leader() {
  notice(
      "the leader runs Tanist 0.1, which does not report what is shown as '?'; upgrade every "
      "broker");
}

std::string render(const Window& window, bool json, const Detail& detail) {
  if (json) {
    Json messages = Json::array();
    for (const Message& message : window) messages.push_back(to_json(message, detail));
    return render({{"event", "window"}, {"topic", window.back().topic()}, {"messages", messages}});
  }
  std::string line;
  for (const Message& message : window) {
    if (&message != &window.front()) line += '\t';
    append_escaped(line, shown(message.payload(), detail));
  }
  return line;
}

}  // namespace tanist::cli
