#pragma once

#include "broker/storage/format.hpp"
#include "broker/topics/history.hpp"
#include "broker/topics/ledger.hpp"

namespace tanist::topics {

/// What applying one entry did, for those who serve clients.
struct Change {
  enum class Kind { none, messages, claims } kind = Kind::none;
  std::string topic;
};

/// Everything that the committed log says, up to `applied()`.
class State {
 public:
  /// `entry` is the one after `applied()`.
  Result<Change> apply(const storage::Entry& entry);

  Index applied() const { return applied_; }
  const Ledger& ledger() const { return ledger_; }
  const History& history() const { return history_; }

  wire::OwnersReport report_owners(std::string_view topic) const;
  wire::TopicsReport report_topics(std::string_view after) const;

 private:
  Index applied_{};
  Ledger ledger_;
  History history_;
};

}  // namespace tanist::topics
