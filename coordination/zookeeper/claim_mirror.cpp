#include "coordination/zookeeper/claim_mirror.hpp"

namespace tanist::zk {
namespace {

/// A write is under 2 KiB, and ZooKeeper drops the connection at a request of 1 MiB.
constexpr std::size_t writes_per_batch = 256;

}  // namespace

void ClaimMirror::update(const ClaimsByTopic& topics, bool complete) {
  if (complete) {
    wanted_.emplace();
    distrust();
  }
  if (!wanted_) return;
  for (const auto& [name, claims] : topics) {
    const std::string topic = escape(name);
    wanted_->erase(topic);
    for (const auto& claim : claims) (*wanted_)[topic][claim_name(claim)] = encode(claim);
    // Without a listing everything is compared anyway, and nothing may pile up meanwhile.
    if (listed_) dirty_.insert(topic);
  }
}

Result<bool> ClaimMirror::advance(Session& session, std::int32_t fence) {
  if (!wanted_) return false;
  const Result<> outcome = listed_ ? write_batch(session, fence) : list_topics(session);
  if (outcome) return !dirty_.empty();
  distrust();
  return outcome.error();
}

Result<> ClaimMirror::list_topics(Session& session) {
  TRY(session.ensure(topics_path));
  const auto topics = session.children(topics_path);
  TRY(topics);
  held_.clear();
  unread_ = {topics->begin(), topics->end()};
  dirty_ = unread_;
  for (const auto& [topic, claims] : *wanted_) dirty_.insert(topic);
  listed_ = true;
  return {};
}

Result<> ClaimMirror::read_topic(Session& session, const std::string& topic) {
  const std::string path = fmt::format("{}/{}", topics_path, topic);
  const auto names = session.children(path);
  TRY(names);
  Children& held = held_[topic];
  for (const std::string& name : *names) held[name] = "";  // Rewriting is cheaper than reading.
  return {};
}

Result<> ClaimMirror::write_batch(Session& session, std::int32_t fence) {
  std::vector<Write> writes{{Write::Kind::check, leader_path, "", fence}};
  while (!dirty_.empty() && writes.size() < writes_per_batch) {
    const std::string topic = *dirty_.begin();
    if (unread_.erase(topic) > 0) TRY(read_topic(session, topic));
    if (plan(topic, writes)) dirty_.erase(topic);
  }
  return writes.size() > 1 ? session.write(writes) : Result<>();
}

bool ClaimMirror::plan(const std::string& topic, std::vector<Write>& writes) {
  const std::string path = fmt::format("{}/{}", topics_path, topic);
  const auto found = wanted_->find(topic);
  const Children none;
  const Children& wanted = found == wanted_->end() ? none : found->second;
  if (!held_.contains(topic)) {
    if (wanted.empty()) return true;
    writes.push_back({Write::Kind::create, path});
  }

  Children& held = held_[topic];
  for (auto child = held.begin(); child != held.end();) {
    if (wanted.contains(child->first)) {
      ++child;
      continue;
    }
    if (writes.size() >= writes_per_batch) return false;
    writes.push_back({Write::Kind::remove, fmt::format("{}/{}", path, child->first)});
    child = held.erase(child);
  }
  for (const auto& [name, data] : wanted) {
    if (writes.size() >= writes_per_batch) return false;
    const auto [child, is_new] = held.try_emplace(name);
    if (std::exchange(child->second, data) == data) continue;
    writes.push_back(
        {is_new ? Write::Kind::create : Write::Kind::set, fmt::format("{}/{}", path, name), data});
  }
  if (wanted.empty()) {
    writes.push_back({Write::Kind::remove, path});
    held_.erase(topic);
  }
  return true;
}

}  // namespace tanist::zk
