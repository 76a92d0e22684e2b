#pragma once

#include <memory_resource>

#include "broker/node/stats.hpp"

// What a node tells an operator of its topics, when it is asked.
namespace tanist::node {

struct TopicRow {
  std::string_view name;
  std::string_view owner;    // Empty if nobody is, or it is shared.
  std::string_view standby;  // The next in line, if any.
  Generation generation;
  Offset end;
  std::uint64_t messages;  // That it keeps.
  std::uint64_t bytes;
  std::size_t live_claims;
  bool shared;
  bool relayed;
  Instant read_at;
  std::optional<float> rate{};  // Messages a second, since the table before.
};

/// Every topic, by name. It never changes once it is made, so another thread can search it.
struct TopicTable {
  WallTime made_at;
  std::vector<TopicRow> rows;
  std::pmr::monotonic_buffer_resource text;  // Of the rows, and so freed in a few steps.
};

/// One topic, with the first of each of its lists.
struct TopicView {
  static constexpr std::size_t max_listed = 100;

  wire::TopicReport report;
  bool exists;
  std::vector<wire::ClaimReport> claims{};
  std::size_t claim_count = 0;
  std::vector<wire::Handover> handovers{};
  std::vector<wire::DurableReport> durables{};  // With their lags in this topic alone.
  std::vector<wire::GroupId> groups{};
  std::vector<delivery::SubscriberReport> subscribers{};  // That this broker serves.
};

}  // namespace tanist::node
