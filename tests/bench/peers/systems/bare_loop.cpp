// The floor for Tanist's stored path: three brokers that only replicate over libzmq, and that
// deliver and confirm once two have synced. The clients use their sockets on the caller's thread.
#include "tests/bench/peers/systems/bare_loop.hpp"

#include <deque>
#include <thread>

#include "coordination/base/units.hpp"
#include "tests/bench/peers/servers.hpp"
#include "tests/bench/peers/systems/packing.hpp"

namespace tanist::bench {
namespace {

constexpr std::size_t flood_batch_bytes = 248_KiB;  // As Tanist's.
constexpr std::size_t window_bytes = 16_MiB;
constexpr std::size_t max_batches = 500;  // So that ZeroMQ has room for all their answers.

bare::Keys make_keys() {
  std::array<char, 41> public_key{};
  std::array<char, 41> secret_key{};
  if (zmq_curve_keypair(public_key.data(), secret_key.data()) != 0) throw zmq::error_t();
  return {public_key.data(), secret_key.data()};
}

/// With a context of its own, as a process has.
class Subscriber {
 public:
  Subscriber(const std::string& endpoint, const std::string& name, const bare::Keys& keys,
             Handler handler)
      : socket_(bare::join(context_, endpoint, name, keys)),
        thread_([this, handler = std::move(handler)] {
          for (zmq::message_t batch;;) {
            if (zmq_msg_recv(batch.handle(), socket_.handle(), 0) >= 0) {
              unpack(batch.to_string_view(), handler);
            } else if (zmq_errno() != EINTR) {
              return;
            }
          }
        }) {}

  ~Subscriber() { context_.shutdown(); }

 private:
  zmq::context_t context_;
  zmq::socket_t socket_;
  std::jthread thread_;
};

class BareLoop : public Broker {
 public:
  BareLoop(const Load& load, bare::Keys keys)
      : keys_(std::move(keys)), gathers_(load.aim == Aim::throughput) {
    bare::keep_spare_memory();
    start_broker("leader");
    for (std::size_t index = 0; index < bare::followers; ++index)
      start_broker(fmt::format("{}{}", bare::follower, index));
    socket_ = bare::join(context_, endpoint(), {bare::publisher}, keys_);
    socket_.set(zmq::sockopt::rcvtimeo, int(patience.count()));
  }

  std::string version() override {
    const auto [major, minor, patch] = zmq::version();
    return fmt::format("libzmq {}.{}.{}", major, minor, patch);
  }

  void subscribe(Handler handler) override {
    subscribers_.emplace_back(endpoint(),
                              fmt::format("{}{}", bare::subscriber, subscribers_.size()), keys_,
                              std::move(handler));
  }

  void publish(std::size_t /*topic*/, std::string_view payload) override {
    const std::size_t bytes = sizeof(Length) + payload.size();
    if (batch_.empty()) batch_.reserve(std::max(bytes, gathers_ ? flood_batch_bytes : 0));
    add_to_pack(batch_, payload);
    if (!gathers_ || batch_.size() + bytes > flood_batch_bytes) send_batch();
  }

  void flush() override {
    if (!batch_.empty()) send_batch();
    while (!unconfirmed_.empty()) take_answer();
  }

 private:
  std::string endpoint() const { return fmt::format("tcp://127.0.0.1:{}", servers_.port(0)); }

  void start_broker(const std::string& name) {
    servers_.start(deploy::sibling_program("bare-broker"), {},
                   fmt::format("{} {} {} {}", name, endpoint(), keys_.public_key, keys_.secret_key),
                   "ready");
  }

  void send_batch() {
    auto batch = std::make_unique<std::string>(std::exchange(batch_, {}));
    unconfirmed_.push_back(batch->size());
    unconfirmed_bytes_ += batch->size();
    zmq::message_t message(
        batch->data(), batch->size(),
        [](void*, void* owner) { delete static_cast<std::string*>(owner); }, batch.get());
    std::ignore = batch.release();
    socket_.send(std::move(message), zmq::send_flags::none);
    // Answers wait in ZeroMQ until they are needed, so that no thread has to wake for one.
    while (unconfirmed_bytes_ >= window_bytes || unconfirmed_.size() > max_batches) take_answer();
  }

  void take_answer() {
    zmq::message_t answer;
    if (!socket_.recv(answer)) throw std::runtime_error("the bare loop does not confirm");
    for (; confirmed_ < bare::decode_count(answer); ++confirmed_, unconfirmed_.pop_front())
      unconfirmed_bytes_ -= unconfirmed_.front();
  }

  bare::Keys keys_;
  bool gathers_;
  Servers servers_;
  zmq::context_t context_;
  zmq::socket_t socket_;
  std::deque<Subscriber> subscribers_;
  std::string batch_;
  std::deque<std::size_t> unconfirmed_;  // The size of each batch.
  std::size_t unconfirmed_bytes_ = 0;
  std::uint64_t confirmed_ = 0;
};

}  // namespace

std::unique_ptr<Broker> start_bare_loop(const Load& load) {
  return std::make_unique<BareLoop>(load, bare::Keys{});
}

std::unique_ptr<Broker> start_bare_loop_with_curve(const Load& load) {
  return std::make_unique<BareLoop>(load, make_keys());
}

}  // namespace tanist::bench
