#include "broker/server/monitoring/exporter.hpp"

#include <systemd/sd-daemon.h>

#include "broker/server/monitoring/labels.hpp"
#include "broker/server/monitoring/routes.hpp"
#include "coordination/base/text.hpp"

namespace tanist::monitoring {
namespace {

constexpr Duration fresh_for = 10ms;
constexpr Duration idle_interval = 1s;

/// Then the last snapshot has to do.
constexpr Duration longest_wait = 100ms;

}  // namespace

Exporter::Exporter()
    : http_([this](const Request& request) { return answer(request, *fresh_snapshot()); }) {}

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

void Exporter::announce_start() { ::sd_notify(0, "READY=1"); }
void Exporter::announce_stop() { ::sd_notify(0, "STOPPING=1"); }

}  // namespace tanist::monitoring
