// Copies the topic "orders" into a file, each message exactly once, however often it is killed.
// A durable subscription delivers at least once; the offset in the output turns that into once.
// Usage: exactly_once ZOOKEEPER FILE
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
  const std::uint64_t first_missing = recover(argv[2]);
  std::FILE* file = std::fopen(argv[2], "a");
  if (file == nullptr) throw std::runtime_error("cannot open the file");

  tanist::Client client{argv[1]};
  auto orders = client.subscribe(
      "orders", {.start = tanist::Oldest{}, .durable = "copier", .manual_ack = true});
  while (const auto order = orders.next(std::chrono::milliseconds::max())) {
    if (order->offset() >= first_missing) append(file, *order);
    order->ack();
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
