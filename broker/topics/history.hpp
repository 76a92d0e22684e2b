#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "coordination/base/ids.hpp"

namespace tanist::topics {

/// The half-open range of offsets that a topic keeps.
struct Span {
  Offset first{};
  Offset end{};
};

/// Where each topic's committed messages are in the log.
class History {
 public:
  void add(const std::string& topic, Span batch, Index entry);

  Span span_of(std::string_view topic) const;

  /// The entry that holds the message, or nothing if it is yet to come.
  std::optional<Index> find(std::string_view topic, Offset offset) const;

 private:
  struct Batch {
    Offset first;
    Index entry;
  };
  struct Batches {
    std::vector<Batch> kept;
    Offset end{};
  };

  std::map<std::string, Batches, std::less<>> topics_;
};

}  // namespace tanist::topics
