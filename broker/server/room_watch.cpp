#include "broker/server/room_watch.hpp"

#include "coordination/base/units.hpp"

namespace tanist::server {
namespace {

const std::string reserve_file = "reserve";
constexpr std::size_t reserve_bytes = 2_MiB;
constexpr Duration look_interval = 50ms;

}  // namespace

void release_reserve(PosixDisk& disk) { std::ignore = disk.remove(reserve_file); }

RoomWatch::RoomWatch(const PosixDisk& disk, std::size_t min_free_bytes)
    : disk_(disk.for_another_thread()), min_free_bytes_(min_free_bytes), thread_([this] {
        look();
        loop_.run();
      }) {}

RoomWatch::~RoomWatch() {
  loop_.stop();
  thread_.join();
}

void RoomWatch::look() {
  // Room returns only with a margin, or making the reserve would take it away again.
  const std::size_t needed = min_free_bytes_ + (has_reserve_ ? 0 : 2 * reserve_bytes);
  has_room_ = disk_.free_bytes() >= needed;
  if (!has_room_) {
    release_reserve(disk_);
    has_reserve_ = false;
  } else if (!has_reserve_) {
    has_reserve_ = bool(disk_.allocate(reserve_file, reserve_bytes));
  }
  timer_.after(look_interval, [this] { look(); });
}

}  // namespace tanist::server
