// The ring between two pinned cores that poll, beside the machine's own core-to-core floor.
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <ctime>
#include <thread>

#include <tanist/ring.hpp>

#include "coordination/base/command_line.hpp"

namespace tanist {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::size_t round_trips = 200'000;
constexpr std::uint64_t flood = 20'000'000;
const std::string payload(100, 'x');

/// A ring that goes with the object.
struct Scratch {
  explicit Scratch(const char* purpose) : name(fmt::format("bench-{}-{}", ::getpid(), purpose)) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { remove_ring(name); }

  std::string name;
  RingWriter writer{name};
};

void pin(std::size_t core) {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);
  if (::sched_setaffinity(0, sizeof cores, &cores) != 0)
    notice("cannot pin a thread, so the figures mean little");
}

/// Half of the median round trip, in nanoseconds.
double one_way_ns(const auto& send_and_wait, const auto& echo_one) {
  const std::jthread echo([&] {
    pin(1);
    for (std::size_t done = 0; done < round_trips; ++done) echo_one(done);
  });
  std::vector<Clock::duration> samples(round_trips);
  for (std::size_t done = 0; done < round_trips; ++done) {
    const auto began = Clock::now();
    send_and_wait(done);
    samples[done] = Clock::now() - began;
  }
  std::ranges::sort(samples);
  return std::chrono::duration<double, std::nano>(samples[round_trips / 2]).count() / 2;
}

double floor_ns() {
  alignas(128) std::atomic<std::size_t> there = 0;
  alignas(128) std::atomic<std::size_t> back = 0;
  const auto await = [](const std::atomic<std::size_t>& word, std::size_t done) {
    while (word.load(std::memory_order_acquire) == done) {
    }
  };
  return one_way_ns(
      [&](std::size_t done) {
        there.store(done + 1, std::memory_order_release);
        await(back, done);
      },
      [&](std::size_t done) {
        await(there, done);
        back.store(done + 1, std::memory_order_release);
      });
}

double ring_ns() {
  Scratch there("there");
  Scratch back("back");
  RingReader far(there.name);
  RingReader near(back.name);
  const auto await = [](RingReader& reader) {
    while (!reader.poll()) {
    }
  };
  return one_way_ns(
      [&](std::size_t) {
        there.writer.write(payload);
        await(near);
      },
      [&](std::size_t) {
        await(far);
        back.writer.write(payload);
      });
}

double thread_seconds() {
  timespec used{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

/// All readers share the second core.
void flood_with(std::size_t count) {
  Scratch ring("flood");
  std::vector<std::uint64_t> received(count);
  std::vector<std::jthread> readers;
  readers.reserve(count);
  for (std::uint64_t& total : received) {
    readers.emplace_back([&total, reader = RingReader(ring.name)]() mutable {
      pin(1);
      std::uint64_t got = 0;
      for (std::uint64_t next = 0; next < flood;) {
        const std::optional<RingMessage> message = reader.poll();
        if (!message) continue;
        next = message->number + 1;
        ++got;
      }
      total = got;
    });
  }
  const auto began = Clock::now();
  const double used_before = thread_seconds();
  for (std::uint64_t sent = 0; sent < flood; ++sent) ring.writer.write(payload);
  const double writer_ns = (thread_seconds() - used_before) * 1e9 / flood;
  readers.clear();
  const double seconds = std::chrono::duration<double>(Clock::now() - began).count();
  const auto fewest = static_cast<double>(std::ranges::min(received));
  fmt::print(
      "{} reader(s): the writer takes {:.1f} ns a message; a reader gets {:.1f} M messages/s, "
      "{:.1f}% of them\n",
      count, writer_ns, fewest / seconds / 1e6, 100 * fewest / flood);
}

}  // namespace
}  // namespace tanist

int main(int argc, char** argv) {
  using namespace tanist;
  Program program("tanist-ring-bench", "Measure the ring with 100-byte messages, on cores 0 and 1.",
                  "tanist-ring-bench");
  program.on_run([] {
    pin(0);
    const double floor = floor_ns();
    const double ring = ring_ns();
    fmt::print(
        "one way, p50: {:.0f} ns, which is {:.1f} times the core-to-core floor of {:.0f} ns\n",
        ring, ring / floor, floor);
    for (const std::size_t readers : {1U, 8U}) flood_with(readers);
    return Exit::done;
  });
  return program.run(argc, argv);
}
