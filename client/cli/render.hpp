#pragma once

#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "client/cli/invocation.hpp"

// How the library's values look on stdout.
namespace tanist::cli {

using Json = nlohmann::ordered_json;

std::string render(const Json& json);

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// What is shown of a message.
struct Detail {
  std::optional<std::size_t> head{};  // Only so many bytes of the payload.
  bool timestamps = false;
};

std::string render(const Window& window, bool json, const Detail& detail);
std::string render(const ClusterStatus& status, bool json);

void print(Invocation& invocation, const Message& message, const Detail& detail = {});
void print(Invocation& invocation, const Gap& gap);
void print_deletion(Invocation& invocation, const std::string& topic);
void print(Invocation& invocation, const std::vector<TopicStatus>& topics);

/// Aligns the columns. The first row is the heading.
std::string render_table(const std::vector<std::vector<std::string>>& rows);

}  // namespace tanist::cli
