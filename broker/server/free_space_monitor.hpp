#pragma once

#include <atomic>
#include <thread>

#include "broker/server/posix_disk.hpp"
#include "coordination/transport/loop.hpp"

namespace tanist::server {

/// Recovery may need the room, and comes before any monitor.
void release_reserve(PosixDisk& disk);

/// Watches the free space of the data folder's disk, on a thread of its own. While there is room it
/// keeps a reserve file, which it gives up when there is none: even a rejection is a log entry.
class FreeSpaceMonitor {
 public:
  FreeSpaceMonitor(const PosixDisk& disk, std::size_t min_free_bytes);
  FreeSpaceMonitor(const FreeSpaceMonitor&) = delete;
  FreeSpaceMonitor& operator=(const FreeSpaceMonitor&) = delete;
  ~FreeSpaceMonitor();

  /// Any thread.
  bool has_room() const { return has_room_; }
  std::size_t free_bytes() const { return free_bytes_; }
  std::size_t used_bytes() const { return used_bytes_; }

 private:
  void poll();
  void measure_folder();

  PosixDisk disk_;
  std::size_t min_free_bytes_;
  std::atomic<bool> has_room_ = true;
  std::atomic<std::size_t> free_bytes_;
  std::atomic<std::size_t> used_bytes_ = 0;
  bool has_reserve_ = false;
  transport::Loop loop_{transport::Loop::NoSockets{}};
  transport::Timer timer_{loop_};
  transport::Timer measure_timer_{loop_};
  std::thread thread_;
};

}  // namespace tanist::server
