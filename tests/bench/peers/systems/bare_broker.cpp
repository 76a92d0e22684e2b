// A broker of the bare loop. It replicates and syncs, on one thread, and does nothing else: it has
// no checksums, topics, heartbeats or elections, and it stands still while its disk does.
#include <algorithm>
#include <array>
#include <deque>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>

#include "broker/server/posix_disk.hpp"
#include "broker/storage/log.hpp"
#include "tests/bench/peers/systems/bare_loop.hpp"
#include "tests/bench/peers/waiting.hpp"

namespace tanist::bench::bare {
namespace {

namespace fs = std::filesystem;

/// Beyond this a sync begins although more has come, so that the stages of the loop overlap.
constexpr std::size_t group_bytes = 4_MiB;

/// Files as Tanist prepares them: segments, zeros ahead of small writes, and no cache on followers.
class Log {
 public:
  Log(const fs::path& folder, bool leads)
      : disk_(must(server::PosixDisk::open(folder))), leads_(leads) {
    disk_.bypass_cache(!leads);
  }

  bool has_unsynced() const { return !group_.empty(); }
  bool is_group_full() const { return bytes_ >= group_bytes; }
  std::uint64_t synced() const { return synced_; }

  void append(zmq::message_t batch) {
    bytes_ += batch.size();
    group_.push_back(std::move(batch));
  }

  void sync() {
    if (end_ >= config_.budget.segment()) {
      segment_ = fmt::format("{:020}", synced_);
      end_ = padded_ = 0;
    }
    std::vector<std::string_view> parts;
    parts.reserve(group_.size() + 1);
    for (const zmq::message_t& batch : group_) parts.push_back(batch.to_string_view());
    if (bytes_ <= 4_KiB && end_ + bytes_ > padded_) {
      parts.emplace_back(zeros_);
      padded_ = end_ + bytes_ + zeros_.size();
    }
    must(disk_.write(segment_, end_, parts));
    must(disk_.sync(segment_));
    end_ += std::exchange(bytes_, 0);
    synced_ += group_.size();
    group_.clear();
    if (!leads_) disk_.drop_cache();
  }

 private:
  const storage::LogConfig config_{};
  const std::string zeros_ = std::string(config_.padding_bytes, '\0');
  server::PosixDisk disk_;
  bool leads_;
  std::string segment_ = "0";
  std::size_t end_ = 0;
  std::size_t padded_ = 0;
  std::vector<zmq::message_t> group_;
  std::size_t bytes_ = 0;
  std::uint64_t synced_ = 0;
};

/// Waits only while there is nothing to sync. False once it is time to sync.
bool receive(zmq::socket_t& socket, const Log& log, zmq::message_t& message) {
  const auto flags = log.has_unsynced() ? zmq::recv_flags::dontwait : zmq::recv_flags::none;
  return !log.is_group_full() && socket.recv(message, flags);
}

zmq::message_t share(zmq::message_t& message) {
  zmq::message_t same;
  same.copy(message);  // Only the reference.
  return same;
}

class Leader {
 public:
  Leader(zmq::socket_t socket, const fs::path& folder)
      : socket_(std::move(socket)), log_(folder, /*leads=*/true) {}

  [[noreturn]] void run() {
    for (;;) {
      zmq::message_t route;
      if (zmq::message_t message; receive(socket_, log_, route) && socket_.recv(message)) {
        on_message(route.to_string(), std::move(message));
      } else {
        log_.sync();
      }
      commit();
    }
  }

 private:
  void on_message(const std::string& from, zmq::message_t message) {
    if (message.empty()) {
      if (from.front() == follower) followers_[from] = 0;
      if (from.front() == subscriber) subscribers_.push_back(from);
      send(from, {});
    } else if (from.front() == follower) {
      followers_[from] = decode_count(message);
    } else {
      for (const auto& [name, synced] : followers_) send(name, share(message));
      log_.append(share(message));
      uncommitted_.push_back(std::move(message));
    }
  }

  void commit() {
    if (followers_.size() < followers) return;
    std::array synced{log_.synced(), followers_.begin()->second, followers_.rbegin()->second};
    std::ranges::sort(synced);
    const std::uint64_t on_two = synced[1];
    if (on_two == committed_) return;
    for (; committed_ < on_two; ++committed_, uncommitted_.pop_front()) {
      for (const std::string& name : subscribers_) send(name, share(uncommitted_.front()));
    }
    send({publisher}, encode_count(committed_));
  }

  void send(const std::string& to, zmq::message_t message) {
    socket_.send(zmq::buffer(to), zmq::send_flags::sndmore);
    socket_.send(std::move(message), zmq::send_flags::none);
  }

  zmq::socket_t socket_;
  Log log_;
  std::map<std::string, std::uint64_t> followers_;
  std::vector<std::string> subscribers_;
  std::deque<zmq::message_t> uncommitted_;
  std::uint64_t committed_ = 0;
};

[[noreturn]] void follow(zmq::socket_t socket, const fs::path& folder) {
  for (Log log(folder, /*leads=*/false);;) {
    for (zmq::message_t batch; receive(socket, log, batch); batch = {}) log.append(share(batch));
    log.sync();
    socket.send(encode_count(log.synced()), zmq::send_flags::none);
  }
}

/// The file has the broker's name, the leader's endpoint and any keys. The log goes beside it.
[[noreturn]] void run(const fs::path& configuration) {
  std::string name;
  std::string endpoint;
  Keys keys;
  std::ifstream(configuration) >> name >> endpoint >> keys.public_key >> keys.secret_key;

  keep_spare_memory();
  zmq::context_t context;
  if (name.starts_with(follower)) {
    zmq::socket_t socket = join(context, endpoint, name, keys);
    std::cout << "ready" << std::endl;
    follow(std::move(socket), configuration.parent_path());
  }
  zmq::socket_t socket = open_socket(context, zmq::socket_type::router);
  if (!keys.secret_key.empty()) {
    socket.set(zmq::sockopt::curve_server, true);
    socket.set(zmq::sockopt::curve_secretkey, keys.secret_key);
  }
  socket.bind(endpoint);
  std::cout << "ready" << std::endl;
  Leader(std::move(socket), configuration.parent_path()).run();
}

}  // namespace
}  // namespace tanist::bench::bare

int main(int argc, char** argv) {
  try {
    if (argc == 2) tanist::bench::bare::run(argv[1]);
    std::cerr << "bare-broker is started by tanist-measure\n";
  } catch (const std::exception& error) {
    std::cerr << "bare-broker: " << error.what() << '\n';
  }
  return 1;
}
