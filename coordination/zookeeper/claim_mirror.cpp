#include "coordination/zookeeper/claim_mirror.hpp"

namespace tanist::zk {
namespace {

/// ZooKeeper drops the connection at a request of 1 MiB, and keeps its last 500 in memory.
constexpr std::size_t bytes_per_batch = 32_KiB;

/// About what a write has besides its path and its data: a header, the chroot and the ACL.
constexpr std::size_t bytes_per_write = 80;

/// What ZooKeeper holds for a znode besides its path, its name and its data.
constexpr std::size_t heap_bytes_per_znode = 400;

std::size_t heap_bytes_of_topic(const std::string& topic) {
  return heap_bytes_per_znode + 2 * topic.size();
}

std::size_t heap_bytes_of_claim(const std::string& topic, const std::string& data) {
  return heap_bytes_per_znode + topic.size() + data.size();
}

}  // namespace

/// The writes of one request.
struct ClaimMirror::Batch {
  void add(Write write) {
    bytes += bytes_per_write + write.path.size() + write.data.size();
    writes.push_back(std::move(write));
  }
  bool is_full() const { return bytes >= bytes_per_batch; }

  std::vector<Write> writes;
  std::size_t bytes = 0;
};

void ClaimsUpdate::merge(ClaimsUpdate later) {
  if (later.begins) *this = {.begins = true};
  for (auto& topic : later.found)
    (changed.contains(topic.first) ? changed : found)[topic.first] = std::move(topic.second);
  for (auto& topic : later.changed) changed[topic.first] = std::move(topic.second);
  is_complete = is_complete || later.is_complete;
}

Result<> ClaimMirror::update(const ClaimsUpdate& update) {
  if (update.begins) {
    wanted_.emplace();
    urgent_.clear();
    heap_bytes_ = 0;
    is_complete_ = false;
    invalidate();
  }
  if (!wanted_) return {};
  bool all_fit = true;
  for (const auto& [name, claims] : update.found) all_fit &= want(escape(name), claims, dirty_);
  for (const auto& [name, claims] : update.changed) all_fit &= want(escape(name), claims, urgent_);
  if (update.is_complete && !std::exchange(is_complete_, true))
    dirty_.insert(unread_.begin(), unread_.end());
  if (all_fit || std::exchange(has_left_out_, true)) return {};
  return fail(Errc::refused,
              "there are more claims than ZooKeeper should hold, so some have no znode under {}; "
              "they work all the same",
              topics_path);
}

bool ClaimMirror::want(const std::string& topic, const std::vector<wire::ClaimReport>& claims,
                       std::set<std::string>& queue) {
  const auto before = wanted_->extract(topic);
  if (before) {
    heap_bytes_ -= heap_bytes_of_topic(topic);
    for (const auto& [name, data] : before.mapped())
      heap_bytes_ -= heap_bytes_of_claim(topic, data);
  }
  std::size_t fitted = 0;
  for (; fitted < std::min(claims.size(), max_claims_per_topic); ++fitted) {
    std::string data = encode(claims[fitted]);
    const std::size_t bytes =
        heap_bytes_of_claim(topic, data) + (fitted == 0 ? heap_bytes_of_topic(topic) : 0);
    if (heap_bytes_ + bytes > max_heap_bytes) break;
    heap_bytes_ += bytes;
    (*wanted_)[topic][claim_name(claims[fitted])] = std::move(data);
  }
  // Without a listing everything is compared anyway, and topics that have gone must not pile up.
  if (fitted > 0 || (listed_ && (before || unread_.contains(topic)))) {
    queue.insert(topic);
  } else if (!listed_) {
    urgent_.erase(topic);
    dirty_.erase(topic);
  }
  return fitted == claims.size();
}

Result<bool> ClaimMirror::advance(Session& session, std::int32_t fence) {
  if (!wanted_) return false;
  const Result<> outcome = listed_ ? write_batch(session, fence) : list_topics(session);
  if (outcome) return !urgent_.empty() || !dirty_.empty();
  invalidate();
  return outcome.error();
}

Result<> ClaimMirror::list_topics(Session& session) {
  TRY(session.ensure(topics_path));
  const auto topics = session.children(topics_path);
  TRY(topics);
  held_.clear();
  unread_ = {topics->begin(), topics->end()};
  dirty_ = is_complete_ ? unread_ : std::set<std::string>();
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
  Batch batch;
  batch.add({Write::Kind::check, leader_path, "", fence});
  std::set<std::string>& queue = urgent_.empty() ? dirty_ : urgent_;
  while (!queue.empty() && !batch.is_full()) {
    const std::string topic = *queue.begin();
    if (unread_.erase(topic) > 0) TRY(read_topic(session, topic));
    if (plan(topic, batch)) queue.erase(topic);
  }
  return batch.writes.size() > 1 ? session.write(batch.writes) : Result<>();
}

bool ClaimMirror::plan(const std::string& topic, Batch& batch) {
  const std::string path = fmt::format("{}/{}", topics_path, topic);
  const auto found = wanted_->find(topic);
  const Children none;
  const Children& wanted = found == wanted_->end() ? none : found->second;
  if (!held_.contains(topic)) {
    if (wanted.empty()) return true;
    batch.add({Write::Kind::create, path});
  }

  Children& held = held_[topic];
  for (auto child = held.begin(); child != held.end();) {
    if (wanted.contains(child->first)) {
      ++child;
      continue;
    }
    if (batch.is_full()) return false;
    batch.add({Write::Kind::remove, fmt::format("{}/{}", path, child->first)});
    child = held.erase(child);
  }
  for (const auto& [name, data] : wanted) {
    if (batch.is_full()) return false;
    const auto [child, is_new] = held.try_emplace(name);
    if (std::exchange(child->second, data) == data) continue;
    batch.add(
        {is_new ? Write::Kind::create : Write::Kind::set, fmt::format("{}/{}", path, name), data});
  }
  if (wanted.empty()) {
    batch.add({Write::Kind::remove, path});
    held_.erase(topic);
  }
  return true;
}

}  // namespace tanist::zk
