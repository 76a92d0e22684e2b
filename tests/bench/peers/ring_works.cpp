#include <sched.h>

#include <atomic>
#include <ctime>
#include <thread>

#include "tests/bench/peers/waiting.hpp"
#include "tests/bench/peers/works.hpp"

namespace tanist::bench {
namespace {

/// Of those that this process may use, one for the writer and the rest for readers.
struct Cores {
  std::size_t of_writer() const { return all.front(); }
  std::size_t of_reader(std::size_t reader) const { return all[1 + reader % (all.size() - 1)]; }

  std::vector<std::size_t> all;
};

Cores choose_cores() {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  Cores cores;
  for (std::size_t core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.all.push_back(core);
  }
  if (cores.all.size() < 2) throw std::runtime_error("polling needs two cores");
  return cores;
}

void pin(std::size_t core) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(core, &only);
  CHECK(::sched_setaffinity(0, sizeof only, &only) == 0);
}

double thread_seconds() {
  timespec used{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return double(used.tv_sec) + double(used.tv_nsec) / 1e9;
}

/// What one reader got. A ring may skip messages, but must never go back.
struct Reading {
  void count(std::uint64_t number) {
    if (number >= end) {
      ++received;
      end = number + 1;
    } else {
      ++(number + 1 == end ? repeated : reordered);
    }
  }

  std::uint64_t end = 0;
  std::uint64_t received = 0;
  std::uint64_t repeated = 0;
  std::uint64_t reordered = 0;
};

Reading read_until_stopped(Ring::Reader& reader, const std::stop_token& stop) {
  Reading reading;
  for (bool is_last_look = false;;) {
    while (const std::optional<std::uint64_t> number = reader.poll()) reading.count(*number);
    if (is_last_look) return reading;
    is_last_look = stop.stop_requested();
  }
}

std::uint64_t spin_for_message(Ring::Reader& reader) {
  constexpr std::uint64_t max_polls = 2'000'000'000;  // Seconds' worth, with no clock to read.
  for (std::uint64_t polls = 0; polls < max_polls; ++polls) {
    if (const std::optional<std::uint64_t> number = reader.poll()) return *number;
    throw_if_interrupted();
  }
  throw std::runtime_error("a message did not come back");
}

}  // namespace

Outcome measure_ring_latency(OpenRing open, Duration sending) {
  const Cores cores = choose_cores();
  const std::unique_ptr<Ring> there = open("there");
  const std::unique_ptr<Ring> back = open("back");
  const std::unique_ptr<Ring::Reader> far = there->attach();
  const std::unique_ptr<Ring::Reader> near = back->attach();
  const std::jthread echo([&](const std::stop_token& stop) {
    pin(cores.of_reader(0));
    while (!stop.stop_requested()) {
      if (const std::optional<std::uint64_t> number = far->poll()) back->write(*number);
    }
  });

  pin(cores.of_writer());
  Reading reading;
  std::vector<Clock::duration> one_way;
  const Clock::time_point end = Clock::now() + sending;
  for (Clock::time_point began = Clock::now(); began < end; began = Clock::now()) {
    there->write(one_way.size());
    reading.count(spin_for_message(*near));
    one_way.push_back((Clock::now() - began) / 2);
  }
  return {there->version(), one_way.size(),    reading.received,
          reading.repeated, reading.reordered, percentiles(one_way)};
}

Outcome measure_ring_flood(OpenRing open, std::size_t readers, Duration sending) {
  const Cores cores = choose_cores();
  const std::unique_ptr<Ring> ring = open("flood");
  std::vector<Reading> readings(readers);
  std::vector<std::jthread> threads;
  threads.reserve(readers);
  std::atomic<std::size_t> pinned = 0;
  for (Reading& reading : readings) {
    threads.emplace_back([&, reader = ring->attach(),
                          core = cores.of_reader(threads.size())](const std::stop_token& stop) {
      pin(core);
      ++pinned;
      reading = read_until_stopped(*reader, stop);
    });
  }
  pin(cores.of_writer());
  await("the readers", [&] { return pinned == readers; });

  std::uint64_t sent = 0;
  const Clock::time_point began = Clock::now();
  const double used_before = thread_seconds();
  while (Clock::now() - began < sending) {
    throw_if_interrupted();
    for (int done = 0; done < 1000; ++done) ring->write(sent++);
  }
  const double writer_ns = (thread_seconds() - used_before) * 1e9 / double(sent);
  for (std::jthread& thread : threads) thread.request_stop();
  threads.clear();
  const double taken = seconds(Clock::now() - began);

  const std::uint64_t received = std::ranges::min(readings, {}, &Reading::received).received;
  return {
      ring->version(),
      sent,
      received,
      std::ranges::max(readings, {}, &Reading::repeated).repeated,
      std::ranges::max(readings, {}, &Reading::reordered).reordered,
      {{"seconds", taken}, {"messages_per_s", double(received) / taken}, {"writer_ns", writer_ns}}};
}

}  // namespace tanist::bench
