#include "coordination/transport/socket.hpp"

#include <atomic>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>

#include "coordination/transport/loop_impl.hpp"
#include "coordination/wire/frame.hpp"

namespace tanist::transport {
namespace {

/// Packets read in one go, before other sockets and timers get their turn.
constexpr int packets_per_turn = 128;

/// Packets that ZeroMQ holds for us on one connection. Beyond this, TCP pushes back.
constexpr int receive_queue_packets = 64;

/// A smaller message lies in a buffer of this size, all of which a reference would keep alive.
constexpr std::size_t zmq_receive_buffer_bytes = 8_KiB;

Bytes to_bytes(zmq::message_t message) {
  if (message.size() < zmq_receive_buffer_bytes) return Bytes(message.to_string());
  const auto owner = std::make_shared<zmq::message_t>(std::move(message));
  return {owner, owner->to_string_view()};
}

zmq::message_t to_message(Bytes bytes) {
  auto held = std::make_unique<Bytes>(std::move(bytes));
  zmq::message_t message(
      const_cast<char*>(held->view().data()), held->size(),
      [](void*, void* hint) { delete static_cast<Bytes*>(hint); }, held.get());
  std::ignore = held.release();
  return message;
}

/// A ZeroMQ socket and Asio's view of its wake-up descriptor, which ZeroMQ owns.
struct Watched {
  Watched(Loop& loop, zmq::socket_type type)
      : socket(loop.impl().zmq, type), wake_up(loop.impl().io, socket.get(zmq::sockopt::fd)) {
    socket.set(zmq::sockopt::linger, 0);
  }
  Watched(const Watched&) = delete;
  Watched& operator=(const Watched&) = delete;
  ~Watched() { wake_up.release(); }

  bool is_readable() const { return (socket.get(zmq::sockopt::events) & ZMQ_POLLIN) != 0; }

  zmq::socket_t socket;
  boost::asio::posix::stream_descriptor wake_up;
  bool waiting = false;
};

}  // namespace

class Socket::Impl : public std::enable_shared_from_this<Impl> {
 public:
  Impl(Loop& loop, zmq::socket_type type, Handlers handlers)
      : loop_(loop),
        routed_(type == zmq::socket_type::router),
        handlers_(std::move(handlers)),
        monitor_(loop, zmq::socket_type::pair),
        data_(loop, type) {
    data_.socket.set(zmq::sockopt::maxmsgsize, std::int64_t{wire::max_packet_bytes});
    data_.socket.set(zmq::sockopt::rcvhwm, receive_queue_packets);
    data_.socket.set(zmq::sockopt::sndhwm, 0);  // It counts messages; `Channel` limits the bytes.

    static std::atomic<std::uint64_t> monitors = 0;
    const std::string address = fmt::format("inproc://monitor-{}", ++monitors);
    const int events = ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CLOSED;
    if (zmq_socket_monitor(data_.socket.handle(), address.c_str(), events) != 0)
      throw zmq::error_t();
    monitor_.socket.set(zmq::sockopt::rcvhwm, 0);  // A full monitor would block ZeroMQ's thread.
    monitor_.socket.connect(address);
  }

  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  // So would one that is still attached when its reader has gone.
  ~Impl() { zmq_socket_monitor(data_.socket.handle(), nullptr, 0); }

  zmq::socket_t& socket() { return data_.socket; }
  void close() { closed_ = true; }

  bool send(const std::string& route, Bytes packet) {
    // The descriptor is edge-triggered, and a send can swallow the edge of a packet that came in.
    look_soon();
    if (routed_ && !send_part(zmq::message_t(route), zmq::send_flags::sndmore)) return false;
    return send_part(to_message(std::move(packet)), zmq::send_flags::none);
  }

  void look_soon() {
    if (std::exchange(will_look_, true)) return;
    boost::asio::post(loop_.impl().io, [weak = weak_from_this()] {
      if (const auto self = weak.lock()) {
        self->will_look_ = false;
        self->look();
      }
    });
  }

 private:
  bool send_part(zmq::message_t part, zmq::send_flags flags) {
    for (;;) {
      try {
        return socket().send(part, flags | zmq::send_flags::dontwait).has_value();
      } catch (const zmq::error_t& error) {
        if (error.num() != EINTR) return false;
      }
    }
  }

  void look() {
    try {
      read();
    } catch (const zmq::error_t& error) {
      if (error.num() != EINTR) throw;
      look_soon();
    }
  }

  // Each question to a socket costs system calls, so the monitor is asked only when it has stirred.
  void read() {
    if (closed_) return;
    if (!monitor_.waiting) read_monitor();
    bool more = data_.is_readable();
    for (int turn = 0; more && turn < packets_per_turn; ++turn) {
      if (read_part()) read_part();
      if (closed_) return;
      more = data_.is_readable();
    }
    if ((routed_ || !more) && std::exchange(disconnected_, false)) handlers_.on_disconnect();
    if (more) look_soon();
    wait(data_);
  }

  void read_monitor() {
    for (zmq::message_t event; monitor_.is_readable(); disconnected_ = true)
      std::ignore = monitor_.socket.recv(event, zmq::recv_flags::dontwait);
    wait(monitor_);
  }

  /// Says whether that was a route, which its packet follows at once.
  bool read_part() {
    zmq::message_t part;
    if (!socket().recv(part, zmq::recv_flags::dontwait)) return false;
    // We send single parts. A stranger's further ones are passed on as packets too.
    const bool is_route = routed_ && !within_message_;
    within_message_ = part.more();
    if (is_route) {
      route_ = part.to_string();
    } else {
      handlers_.on_packet(route_, to_bytes(std::move(part)));
    }
    return is_route;
  }

  void wait(Watched& watched) {
    if (std::exchange(watched.waiting, true)) return;
    watched.wake_up.async_wait(boost::asio::posix::descriptor_base::wait_read,
                               [weak = weak_from_this(), &watched](boost::system::error_code) {
                                 if (const auto self = weak.lock()) {
                                   watched.waiting = false;
                                   self->look();
                                 }
                               });
  }

  Loop& loop_;
  bool routed_;
  Handlers handlers_;
  Watched monitor_;
  Watched data_;
  std::string route_;
  bool within_message_ = false;
  bool disconnected_ = false;
  bool will_look_ = false;
  bool closed_ = false;
};

Result<Socket> Socket::listen(Loop& loop, const Address& address, Handlers handlers) {
  using boost::asio::ip::tcp;
  try {
    // ZeroMQ binds to addresses and interfaces, but not to host names.
    const auto resolved = tcp::resolver(loop.impl().io).resolve(tcp::v4(), address.host, "");
    const Address numeric{resolved.begin()->endpoint().address().to_string(), address.port};

    auto impl = std::make_shared<Impl>(loop, zmq::socket_type::router, std::move(handlers));
    impl->socket().set(zmq::sockopt::router_mandatory, true);
    // The only way to be rid of a reader that has stopped, and of what is queued for it.
    impl->socket().set(zmq::sockopt::tcp_maxrt, 60'000);
    impl->socket().set(zmq::sockopt::backlog, 4096);
    impl->socket().bind(numeric.endpoint());
    impl->look_soon();
    return Socket(std::move(impl));
  } catch (const std::exception& error) {
    return fail(Errc::io, "cannot listen on {}: {}", address.endpoint(), error.what());
  }
}

Result<Socket> Socket::connect(Loop& loop, const Address& address, Handlers handlers) {
  try {
    auto impl = std::make_shared<Impl>(loop, zmq::socket_type::dealer, std::move(handlers));
    impl->socket().set(zmq::sockopt::reconnect_ivl, -1);
    impl->socket().connect(address.endpoint());
    impl->look_soon();
    return Socket(std::move(impl));
  } catch (const zmq::error_t& error) {
    return fail(Errc::io, "cannot connect: {}", error.what());
  }
}

Socket::~Socket() {
  if (impl_) impl_->close();
}

bool Socket::send(const std::string& route, Bytes packet) {
  return impl_->send(route, std::move(packet));
}

}  // namespace tanist::transport
