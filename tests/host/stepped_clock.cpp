// Preloaded into a program, it steps that program's wall clock. The file $TANIST_CLOCK_STEP holds
// the step as an i64 of seconds, and a change counts at once. No other clock is touched.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <ctime>

namespace {

const std::atomic<std::int64_t>* step_seconds = nullptr;

[[gnu::constructor]] void map_step() {
  const char* path = ::secure_getenv("TANIST_CLOCK_STEP");
  if (path == nullptr) std::abort();
  const int file = ::open(path, O_RDONLY);
  void* memory = ::mmap(nullptr, sizeof *step_seconds, PROT_READ, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) std::abort();
  ::close(file);
  step_seconds = static_cast<const std::atomic<std::int64_t>*>(memory);
}

int read_clock(clockid_t clock, timespec* now) {
  const auto result = static_cast<int>(::syscall(SYS_clock_gettime, clock, now));
  const bool is_wall = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE;
  if (result == 0 && is_wall && step_seconds != nullptr) now->tv_sec += *step_seconds;
  return result;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" {

int clock_gettime(clockid_t clock, timespec* now) { return read_clock(clock, now); }

int gettimeofday(timeval* now, void* /*zone*/) {
  timespec exact{};
  read_clock(CLOCK_REALTIME, &exact);
  *now = {exact.tv_sec, exact.tv_nsec / 1000};
  return 0;
}

time_t time(time_t* now) {
  timespec exact{};
  read_clock(CLOCK_REALTIME, &exact);
  if (now != nullptr) *now = exact.tv_sec;
  return exact.tv_sec;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
