#include "client/mqtt/net/tcp.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "coordination/base/units.hpp"

namespace tanist::mqtt::net {
namespace {

/// A connection has one read in each turn.
constexpr std::size_t max_read_bytes = 64_KiB;

constexpr std::uint32_t readable = EPOLLIN;
constexpr std::uint32_t writable = EPOLLOUT;
constexpr std::uint32_t broken = EPOLLERR | EPOLLHUP;

bool would_block() { return errno == EAGAIN || errno == EINTR; }

/// A socket, and what it has yet to send. After a failure to send it discards what is written, and
/// can still be read: the peer may have closed right after its last packets.
class Socket {
 public:
  explicit Socket(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}

  int fd() const { return descriptor_.get(); }
  std::size_t unsent_bytes() const { return unsent_.size() - sent_; }

  void write(std::string_view bytes) {
    if (unsent_bytes() == 0) bytes.remove_prefix(send(bytes));
    unsent_.append(bytes);
  }

  void flush() {
    sent_ += send(std::string_view(unsent_).substr(sent_));
    if (sent_ < unsent_bytes()) return;
    unsent_.erase(0, std::exchange(sent_, 0));
    unsent_.shrink_to_fit();
  }

  /// Nothing at the end of the stream, and no bytes if there are none yet.
  std::optional<std::string_view> read(std::vector<char>& buffer) const {
    const ssize_t size = ::recv(fd(), buffer.data(), buffer.size(), 0);
    if (size > 0) return std::string_view(buffer.data(), static_cast<std::size_t>(size));
    if (size < 0 && would_block()) return std::string_view();
    return std::nullopt;
  }

 private:
  /// Returns how many bytes are done with.
  std::size_t send(std::string_view bytes) {
    if (has_failed_ || bytes.empty()) return bytes.size();
    const ssize_t size = ::send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (size >= 0) return static_cast<std::size_t>(size);
    has_failed_ = !would_block();
    return has_failed_ ? bytes.size() : 0;
  }

  Descriptor descriptor_;
  std::string unsent_;
  std::size_t sent_ = 0;  // Of `unsent_`.
  bool has_failed_ = false;
};

}  // namespace

class Sockets::Lingering final : Poller::Watcher {
 public:
  static void begin(Sockets& sockets, Socket socket) {
    if (sockets.lingering_.empty())
      sockets.timer_.after(longest_linger, [&sockets] { sockets.expire(); });
    Lingering& lingering = sockets.lingering_.emplace_back(sockets, std::move(socket));
    lingering.place_ = std::prev(sockets.lingering_.end());
    lingering.on_ready(0);
  }

  Lingering(Sockets& sockets, Socket socket) : sockets_(sockets), socket_(std::move(socket)) {}
  ~Lingering() override { sockets_.poller_.watch(socket_.fd(), *this, 0); }

  Instant deadline() const { return deadline_; }

 private:
  void on_ready(std::uint32_t /*events*/) override {
    socket_.flush();
    const bool is_sending = socket_.unsent_bytes() > 0;
    if (!is_sending && !std::exchange(is_shut_down_, true)) ::shutdown(socket_.fd(), SHUT_WR);
    is_reading_ = is_reading_ && socket_.read(sockets_.buffer_).has_value();
    const std::uint32_t events = (is_reading_ ? readable : 0) | (is_sending ? writable : 0);
    if (events == 0 || !sockets_.poller_.watch(socket_.fd(), *this, events))
      sockets_.lingering_.erase(place_);
  }

  Sockets& sockets_;
  Socket socket_;
  std::list<Lingering>::iterator place_;
  Instant deadline_ = steady_now() + longest_linger;
  bool is_reading_ = true;
  bool is_shut_down_ = false;
};

class Sockets::TcpStream final : public Stream, Poller::Watcher {
 public:
  TcpStream(Sockets& sockets, Descriptor socket, std::string peer)
      : sockets_(sockets), socket_(std::move(socket)), peer_(std::move(peer)) {
    ++sockets_.streams_;
  }

  ~TcpStream() override {
    --sockets_.streams_;
    Lingering::begin(sockets_, std::move(socket_));  // It takes the watch over.
  }

  void start(Handler& handler) override {
    handler_ = &handler;
    watch();
  }

  void write(std::string_view bytes) override {
    socket_.write(bytes);
    if (unsent_bytes() > 0) watch();
  }

  void set_paused(bool is_paused) override {
    is_paused_ = is_paused;
    watch();
  }

  std::size_t unsent_bytes() const override { return socket_.unsent_bytes(); }
  std::string peer() const override { return peer_; }
  std::optional<std::string> certified_name() const override { return std::nullopt; }

 private:
  bool is_reading() const { return handler_ != nullptr && !is_paused_; }

  void watch() {
    const std::uint32_t events =
        (is_reading() ? readable : 0) | (unsent_bytes() > 0 ? writable : 0);
    if (sockets_.poller_.watch(socket_.fd(), *this, events)) return;
    sockets_.loop_.post([this, alive = std::weak_ptr(alive_)] {
      if (!alive.expired()) end();
    });
  }

  void on_ready(std::uint32_t events) override {
    if ((events & (writable | broken)) != 0 && unsent_bytes() > 0) {
      const std::weak_ptr alive = alive_;
      flush();
      if (alive.expired()) return;
    }
    if ((events & (readable | broken)) == 0 || !is_reading()) return;
    const std::optional<std::string_view> bytes = socket_.read(sockets_.buffer_);
    if (!bytes) return end();
    if (!bytes->empty()) handler_->on_bytes(*bytes);
  }

  void flush() {
    socket_.flush();
    if (unsent_bytes() > 0) return;
    watch();
    if (handler_ != nullptr) handler_->on_drained();
  }

  void end() {
    Handler* const handler = std::exchange(handler_, nullptr);
    if (handler == nullptr) return;
    watch();
    handler->on_closed();
  }

  Sockets& sockets_;
  Socket socket_;
  std::string peer_;
  Handler* handler_ = nullptr;  // From `start` until the end of the stream.
  bool is_paused_ = false;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();  // The handler may drop the stream.
};

Sockets::Sockets(transport::Loop& loop, Poller& poller)
    : loop_(loop), poller_(poller), buffer_(max_read_bytes), timer_(loop) {}

Sockets::~Sockets() { CHECK(streams_ == 0); }

std::unique_ptr<Stream> Sockets::adopt(Descriptor socket, std::string peer) {
  return std::make_unique<TcpStream>(*this, std::move(socket), std::move(peer));
}

bool Sockets::close_lingering() {
  if (lingering_.empty()) return false;
  lingering_.pop_front();
  return true;
}

void Sockets::expire() {
  const Instant now = steady_now();
  while (!lingering_.empty() && lingering_.front().deadline() <= now) lingering_.pop_front();
  if (!lingering_.empty()) timer_.after(lingering_.front().deadline() - now, [this] { expire(); });
}

}  // namespace tanist::mqtt::net
