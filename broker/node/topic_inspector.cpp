#include "broker/node/topic_inspector.hpp"

#include "broker/history/backlog.hpp"
#include "broker/topics/reports.hpp"

namespace tanist::node {
namespace {

constexpr std::size_t rows_per_slice = 256;
constexpr Duration shortest_rest = 1s;
constexpr int rest_per_work = 3;

std::string_view keep_text(std::string_view text, std::pmr::memory_resource& memory) {
  if (text.empty()) return {};
  char* const copy = static_cast<char*>(memory.allocate(text.size(), 1));
  return {copy, text.copy(copy, text.size())};
}

const topics::Claim* next_in_line(const topics::Metadata& metadata, const topics::Topic& topic,
                                  const topics::Claim* owner) {
  if (topic.live_claims < 2 || topic.is_shared()) return nullptr;
  for (const topics::ClaimKey key : topic.ranking) {
    if (const topics::Claim* claim = metadata.find(key); claim->live && claim != owner)
      return claim;
  }
  return nullptr;
}

}  // namespace

TopicView TopicInspector::view_of(const std::string& name, WallTime now) const {
  const topics::Metadata& metadata = state_.metadata();
  const topics::Topic& topic = metadata.topic_named(name);
  TopicView view{.report = topics::report_topic(state_, name, limits_.retention),
                 .exists = metadata.topics().contains(name),
                 .claims = topics::report_claims(metadata, topic, TopicView::max_listed),
                 .claim_count = topic.ranking.size(),
                 .handovers = topic.handovers,
                 .durables = durables_on(name, now)};
  if (topic.is_relayed()) view.report.first = view.report.end = relays_.end_of(name);
  for (const topics::Group* group : metadata.groups_on(name)) view.groups.push_back(group->id());
  return view;
}

std::vector<wire::DurableReport> TopicInspector::durables_on(const std::string& name,
                                                             WallTime now) const {
  const topics::Metadata& metadata = state_.metadata();
  const Offset end = state_.history_of(name).span().end;
  std::vector<wire::DurableReport> reports;
  for (const auto& [id, durable] : metadata.durables()) {
    if (reports.size() == TopicView::max_listed) break;
    if (!matches(id.pattern, name)) continue;
    const Offset next = std::min(end, metadata.acknowledged(id, name));
    const wire::DurableDetails details = history::backlog_in(
        store_, name, next, limits_.retention, wire::timestamp_of(now), durable.holds);
    const std::uint64_t lag = metadata.topic_named(name).is_relayed() ? 0 : end - next;
    reports.push_back({id, metadata.owner_name(durable), durable.live_claims, lag, details});
  }
  return reports;
}

void TopicInspector::set_table_wanted(bool is_wanted) {
  is_wanted_ = is_wanted;
  if (is_wanted) return;
  table_.reset();
  next_.reset();
  rests_until_ = {};
}

void TopicInspector::take_slice(Instant now, WallTime wall_time) {
  if (!is_wanted_ || now < rests_until_) return;
  const topics::Metadata::Topics& topics = state_.metadata().topics();
  if (!next_) {
    next_ = std::make_shared<TopicTable>();
    next_->rows.reserve(topics.size() + topics.size() / 8);  // Growing would copy them all at once.
    compared_ = 0;
    began_at_ = now;
  }
  std::vector<TopicRow>& rows = next_->rows;
  auto topic = rows.empty() ? topics.begin() : topics.upper_bound(rows.back().name);
  for (std::size_t left = rows_per_slice; left > 0 && topic != topics.end(); --left, ++topic)
    rows.push_back(row_of(topic->first, topic->second, now));
  if (topic != topics.end()) return;
  next_->made_at = wall_time;
  table_ = std::exchange(next_, nullptr);
  rests_until_ = now + std::max(shortest_rest, rest_per_work * (now - began_at_));
}

TopicRow TopicInspector::row_of(const std::string& name, const topics::Topic& topic, Instant now) {
  const topics::Claim* owner = state_.metadata().owner_of(topic);
  const auto name_of = [this](const topics::Claim* claim) {
    return claim != nullptr ? keep_text(claim->terms.publisher, next_->text) : std::string_view();
  };
  TopicRow row{.name = keep_text(name, next_->text),
               .owner = name_of(owner),
               .standby = name_of(next_in_line(state_.metadata(), topic, owner)),
               .generation = topic.generation,
               .end = topic.is_relayed() ? relays_.end_of(name) : topic.end,
               .messages = state_.readable_span(name, limits_.retention).size(),
               .bytes = state_.history_of(name).bytes(),
               .live_claims = topic.live_claims,
               .shared = topic.is_shared(),
               .relayed = topic.is_relayed(),
               .read_at = now};
  row.rate = rate_of(row);
  return row;
}

std::optional<float> TopicInspector::rate_of(const TopicRow& row) {
  if (!table_) return std::nullopt;
  const std::vector<TopicRow>& earlier = table_->rows;
  while (compared_ < earlier.size() && earlier[compared_].name < row.name) ++compared_;
  if (compared_ == earlier.size()) return std::nullopt;
  const TopicRow& before = earlier[compared_];
  if (before.name != row.name || before.generation != row.generation || before.end > row.end)
    return std::nullopt;
  return static_cast<float>(row.end - before.end) /
         std::chrono::duration<float>(row.read_at - before.read_at).count();
}

}  // namespace tanist::node
