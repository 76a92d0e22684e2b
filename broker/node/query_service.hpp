#pragma once

#include "broker/history/backlog.hpp"
#include "broker/node/backup_service.hpp"
#include "broker/node/config.hpp"
#include "broker/node/surveys.hpp"
#include "broker/replication/leader.hpp"
#include "broker/topics/reports.hpp"

namespace tanist::node {

/// The status is made from more than a leader's services know.
using StatusSource = std::function<wire::StatusReport(const Rights&)>;

/// Answers the questions that change nothing in the log. Borrows all that it is given.
struct QueryService {
  const Config& config;
  const topics::State& state;
  replication::Leader& leader;
  const delivery::RelayBuffer& relays;
  Surveys& surveys;
  BackupService& backups;
  delivery::Replies& out;
  std::function<history::BacklogCount::Sources()> backlog_sources;
  StatusSource status;

  /// False if it needs another turn: a listing has got only part of the way, or a backup waits for
  /// the disk.
  bool answer(Session& session, wire::Query& query, Instant now);

  wire::TopicsReport with_relays(wire::TopicsReport page) const;
  std::optional<wire::TopicsReport> list_topics(Session& session, HandleId query,
                                                std::string& after,
                                                topics::ListingFilter filter) const;
  std::optional<wire::DurablesReport> durables(std::string& after,
                                               const topics::ListingFilter& filter) const;
  std::optional<wire::GroupsReport> groups(std::string& after,
                                           const topics::ListingFilter& filter) const;
  wire::PatternLimitsReport pattern_limits(const Rights& rights) const;
};

}  // namespace tanist::node
