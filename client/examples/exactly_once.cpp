// Copies the topic "orders" into a file, each message exactly once, however often it is killed.
// A durable subscription delivers at least once; the offset in the output turns that into once.
// Offsets name messages only until their topic is deleted, so a new topic needs a new file.
// Usage: exactly_once ZOOKEEPER FILE
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iostream>

#include <tanist/tanist.hpp>

namespace {

/// Each line is an offset, a space and a payload. Returns the first offset that the file lacks.
std::uint64_t recover(const std::string& file) {
  std::ifstream stored(file);
  std::uint64_t next = 0;
  std::size_t whole_bytes = 0;
  for (std::string line; std::getline(stored, line) && !stored.eof();) {
    next = std::stoull(line) + 1;
    whole_bytes += line.size() + 1;
  }
  if (stored.is_open())
    std::filesystem::resize_file(file, whole_bytes);  // A kill may have cut the last.
  return next;
}

void append(std::FILE* file, const tanist::Message& message) {
  std::string line = std::to_string(message.offset()) + ' ';
  for (const char byte : message.payload()) line += byte == '\n' ? ' ' : byte;
  line += '\n';
  if (std::fwrite(line.data(), line.size(), 1, file) != 1 || std::fflush(file) != 0 ||
      ::fdatasync(::fileno(file)) != 0) {
    throw std::runtime_error("cannot write the file");
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: exactly_once ZOOKEEPER FILE");
  std::FILE* file = std::fopen(argv[2], "a");
  // A second copy waits here, and so learns how far the first one got.
  if (file == nullptr || ::flock(::fileno(file), LOCK_EX) != 0)
    throw std::runtime_error("cannot open the file");
  const std::uint64_t first_missing = recover(argv[2]);

  tanist::Client client{argv[1]};
  bool was_deleted = false;
  auto orders =
      client.subscribe("orders", {.start = tanist::Oldest{},
                                  .durable = "copier",
                                  .manual_ack = true,
                                  .on_deleted = [&](const std::string&) { was_deleted = true; }});
  while (const auto order = orders.next(std::chrono::milliseconds::max())) {
    if (was_deleted)
      throw std::runtime_error("the topic's offsets have begun again; use a new file");
    if (order->offset() >= first_missing) append(file, *order);
    order->ack();
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
