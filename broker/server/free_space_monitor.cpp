#include "broker/server/free_space_monitor.hpp"

#include "coordination/base/units.hpp"

namespace tanist::server {
namespace {

const std::string reserve_file = "reserve";
constexpr std::size_t reserve_bytes = 2_MiB;
constexpr Duration poll_interval = 50ms;
constexpr Duration measure_interval = 1s;

}  // namespace

void release_reserve(PosixDisk& disk) { std::ignore = disk.remove(reserve_file); }

FreeSpaceMonitor::FreeSpaceMonitor(const PosixDisk& disk, std::size_t min_free_bytes)
    : disk_(disk.for_another_thread()),
      min_free_bytes_(min_free_bytes),
      free_bytes_(disk.free_bytes()),
      thread_([this] {
        poll();
        measure_folder();
        loop_.run();
      }) {}

FreeSpaceMonitor::~FreeSpaceMonitor() {
  loop_.stop();
  thread_.join();
}

void FreeSpaceMonitor::poll() {
  // Room returns only with a margin, or making the reserve would take it away again.
  const std::size_t needed = min_free_bytes_ + (has_reserve_ ? 0 : 2 * reserve_bytes);
  free_bytes_ = disk_.free_bytes();
  has_room_ = free_bytes_ >= needed;
  if (!has_room_) {
    release_reserve(disk_);
    has_reserve_ = false;
  } else if (!has_reserve_) {
    has_reserve_ = bool(disk_.allocate(reserve_file, reserve_bytes));
  }
  timer_.after(poll_interval, [this] { poll(); });
}

void FreeSpaceMonitor::measure_folder() {
  if (const auto files = disk_.list()) {
    std::size_t bytes = 0;
    for (const std::string& file : *files) {
      if (const auto size = disk_.size(file)) bytes += *size;  // It may just have been removed.
    }
    used_bytes_ = bytes;
  }
  measure_timer_.after(measure_interval, [this] { measure_folder(); });
}

}  // namespace tanist::server
