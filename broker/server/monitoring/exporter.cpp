#include "broker/server/monitoring/exporter.hpp"

#include <systemd/sd-daemon.h>

#include "broker/server/monitoring/labels.hpp"
#include "coordination/base/text.hpp"

namespace tanist::monitoring {
namespace {

constexpr Duration fresh_for = 10ms;
constexpr Duration idle_interval = 1s;

/// Then the last snapshot has to do.
constexpr Duration longest_wait = 100ms;

constexpr Duration table_kept_for = 10s;

}  // namespace

Exporter::Exporter(std::optional<Token> token)
    : http_([this, token = std::move(token)](const Request& request) {
        const TopicSources topics{std::bind_front(&Exporter::topic_table, this),
                                  std::bind_front(&Exporter::view_topic, this)};
        return answer(request, *fresh_snapshot(), topics, token);
      }) {}

std::shared_ptr<const Snapshot> Exporter::fresh_snapshot() {
  std::unique_lock lock(mutex_);
  // A loop that has yet to answer the last wish is starting or stuck, so nobody waits for it again.
  if (steady_now() - latest_->taken_at >= fresh_for && !is_asked_.exchange(true))
    shown_.wait_for(lock, longest_wait, [this] { return !is_asked_; });
  return latest_;
}

bool Exporter::wants_snapshot() const { return is_asked_ || steady_now() >= due_at_; }

void Exporter::show(Snapshot snapshot) {
  snapshot.taken_at = steady_now();
  snapshot.wall_time = wall_now();
  due_at_ = snapshot.taken_at + idle_interval;
  const std::string status = describe(snapshot);
  auto shown = std::make_shared<const Snapshot>(std::move(snapshot));
  {
    const std::scoped_lock lock(mutex_);
    latest_.swap(shown);
    is_asked_ = false;
  }
  shown_.notify_one();
  if (std::exchange(announced_, status) != status)
    ::sd_notify(0, ("STATUS=" + printable(status)).c_str());
}

std::shared_ptr<const node::TopicTable> Exporter::topic_table() {
  const bool is_first = table_wanted_until_.exchange(steady_now() + table_kept_for) < steady_now();
  std::unique_lock lock(mutex_);
  if (is_first) shown_.wait_for(lock, longest_wait, [this] { return table_ != nullptr; });
  return table_;
}

void Exporter::show(const std::shared_ptr<const node::TopicTable>& table) {
  if (table == table_) return;
  std::shared_ptr<const node::TopicTable> swapped = table;  // The old one is freed after the lock.
  {
    const std::scoped_lock lock(mutex_);
    table_.swap(swapped);
  }
  shown_.notify_one();
}

std::optional<node::TopicView> Exporter::view_topic(const std::string& name) {
  std::unique_lock lock(mutex_);
  if (is_topic_asked_) return std::nullopt;  // As for a snapshot, nobody waits for it again.
  wanted_topic_ = name;
  view_.reset();
  is_topic_asked_ = true;
  shown_.wait_for(lock, longest_wait, [this] { return !is_topic_asked_; });
  return std::exchange(view_, std::nullopt);
}

std::optional<std::string> Exporter::wanted_topic() {
  if (!is_topic_asked_ || steady_now() < next_view_at_) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  return wanted_topic_;
}

void Exporter::show(node::TopicView view) {
  next_view_at_ = steady_now() + fresh_for;
  {
    const std::scoped_lock lock(mutex_);
    view_ = std::move(view);
    is_topic_asked_ = false;
  }
  shown_.notify_one();
}

void Exporter::announce_start() { ::sd_notify(0, "READY=1"); }
void Exporter::announce_stop() { ::sd_notify(0, "STOPPING=1"); }

}  // namespace tanist::monitoring
