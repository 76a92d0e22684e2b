#include "coordination/transport/socket.hpp"

#include <atomic>
#include <cstring>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <zmq_addon.hpp>

#include "coordination/base/descriptor.hpp"
#include "coordination/transport/loop_impl.hpp"
#include "coordination/wire/frame.hpp"

namespace tanist::transport {
namespace {

/// Packets read in one go, before other sockets and timers get their turn.
constexpr int packets_per_turn = 128;

/// Likewise for the monitor. It is more, since sockets are accepted until we have read of them.
constexpr int event_parts_per_turn = 4096;

/// Packets that ZeroMQ holds for us on one connection. Beyond this, TCP pushes back.
constexpr int receive_queue_packets = 64;

/// A smaller message lies in a buffer of this size, all of which a reference would keep alive.
constexpr std::size_t zmq_receive_buffer_bytes = 8_KiB;

/// CURVE adds 33 bytes to a message, and they count against its limit.
constexpr std::int64_t max_zmq_message_bytes = wire::max_packet_bytes + 33;

/// TCP tries ever more rarely, so a new connection finds a repaired link sooner than an old one.
constexpr int connect_timeout_ms = 2000;

zmq::const_buffer to_buffer(const KeyBytes& key) { return {key.data(), key.size()}; }

/// Answers a request of ZeroMQ's authentication protocol, ZAP (ZeroMQ RFC 27). The user id that it
/// gives is attached to every message of that connection, and a peer cannot override it.
void answer_zap(zmq::socket_t& socket, const ServerAuth& auth) {
  enum Part { version, request_id, domain, host, routing_id, mechanism, client_key };
  std::vector<zmq::message_t> request;
  if (!zmq::recv_multipart(socket, std::back_inserter(request), zmq::recv_flags::dontwait)) return;
  PublicKey key;
  CHECK(request.size() > client_key && request[client_key].size() == key.bytes.size());
  std::memcpy(key.bytes.data(), request[client_key].data(), key.bytes.size());

  const bool admitted = auth.admits(key, request[host].to_string());
  zmq::multipart_t reply;
  for (const std::string& part : std::initializer_list<std::string>{
           "1.0", request[request_id].to_string(), admitted ? "200" : "400", "", key.text(), ""}) {
    reply.addstr(part);
  }
  reply.send(socket);
}

std::optional<PublicKey> sender_of(const zmq::message_t& message) {
  const char* user = zmq_msg_gets(message.handle(), "User-Id");
  const Result<PublicKey> key = PublicKey::parse(user != nullptr ? user : "");
  return key ? std::optional(*key) : std::nullopt;
}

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
      : socket(loop.impl().zmq.value(), type),
        wake_up(loop.impl().io, socket.get(zmq::sockopt::fd)) {
    socket.set(zmq::sockopt::linger, 0);
  }
  Watched(const Watched&) = delete;
  Watched& operator=(const Watched&) = delete;
  ~Watched() { wake_up.release(); }

  bool is_readable() const { return (socket.get(zmq::sockopt::events) & ZMQ_POLLIN) != 0; }

  /// True as well if a signal interrupts the question.
  bool may_be_readable() {
    int events = 0;
    std::size_t size = sizeof events;
    return zmq_getsockopt(socket.handle(), ZMQ_EVENTS, &events, &size) != 0 ||
           (events & ZMQ_POLLIN) != 0;
  }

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
    data_.socket.set(zmq::sockopt::maxmsgsize, max_zmq_message_bytes);
    data_.socket.set(zmq::sockopt::rcvhwm, receive_queue_packets);
    data_.socket.set(zmq::sockopt::sndhwm, 0);  // It counts messages; `Channel` limits the bytes.

    static std::atomic<std::uint64_t> monitors = 0;
    const std::string address = fmt::format("inproc://monitor-{}", ++monitors);
    const int handshake_failures = ZMQ_EVENT_HANDSHAKE_FAILED_AUTH |
                                   ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |
                                   ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL;
    const int events = ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CLOSED |
                       (routed_ ? ZMQ_EVENT_ACCEPTED : handshake_failures);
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
  const std::optional<PublicKey>& sender() const { return sender_; }
  int source() const { return source_; }
  std::optional<HandshakeFailure> handshake_failure() const { return handshake_failure_; }

  void guard(ServerAuth auth) {
    zap_.emplace(loop_, zmq::socket_type::rep).socket.bind("inproc://zeromq.zap.01");
    socket().set(zmq::sockopt::curve_server, true);
    socket().set(zmq::sockopt::curve_secretkey, to_buffer(auth.key.bytes()));
    auth_ = std::move(auth);
  }

  bool send(const std::string& route, Bytes packet) {
    check_after_sending();
    if (routed_ && !send_part(zmq::message_t(route), zmq::send_flags::sndmore)) return false;
    return send_part(to_message(std::move(packet)), zmq::send_flags::none);
  }

  void poll_soon() {
    if (std::exchange(will_poll_, true)) return;
    loop_.post([weak = weak_from_this()] {
      if (const auto self = weak.lock()) {
        self->will_poll_ = false;
        self->poll();
      }
    });
  }

 private:
  // The descriptor is edge-triggered, and a send can swallow the edge of a packet that came in.
  void check_after_sending() {
    if (will_poll_ || std::exchange(will_check_, true)) return;
    loop_.defer([weak = weak_from_this()] {
      const auto self = weak.lock();
      if (!self) return;
      self->will_check_ = false;
      if (!self->will_poll_ && self->data_.may_be_readable()) self->poll_soon();
    });
  }

  bool send_part(zmq::message_t part, zmq::send_flags flags) {
    for (;;) {
      try {
        return socket().send(part, flags | zmq::send_flags::dontwait).has_value();
      } catch (const zmq::error_t& error) {
        if (error.num() != EINTR) return false;
      }
    }
  }

  void poll() {
    try {
      read();
    } catch (const zmq::error_t& error) {
      if (error.num() != EINTR) throw;
      poll_soon();
    }
  }

  // Each question to a socket costs system calls, so the monitor is asked only when it has stirred.
  void read() {
    if (closed_) return;
    if (!monitor_.waiting) read_monitor();
    if (zap_ && !zap_->waiting) read_zap();
    // A read that finds nothing arms the descriptor, and one that finds a packet is nearly free.
    bool more = true;
    for (int turn = 0; more && turn < packets_per_turn; ++turn) {
      more = read_packet();
      if (closed_) return;
    }
    if ((routed_ || !more) && std::exchange(disconnected_, false)) handlers_.on_disconnect();
    if (more) poll_soon();
    wait(data_);
  }

  void read_monitor() {
    for (int turn = 0; turn < event_parts_per_turn; ++turn) {
      zmq::message_t part;
      if (monitor_.socket.recv(part, zmq::recv_flags::dontwait)) {
        if (part.more()) on_event(part);  // An address follows each event.
      } else if (!monitor_.is_readable()) {
        return wait(monitor_);
      }
    }
    poll_soon();
  }

  void on_event(const zmq::message_t& part) {
    std::uint16_t event = 0;
    std::memcpy(&event, part.data(), sizeof event);
    int descriptor = 0;
    std::memcpy(&descriptor, part.data<char>() + sizeof event, sizeof descriptor);
    if (event == ZMQ_EVENT_ACCEPTED) {
      handlers_.on_socket(descriptor, true);
    } else if (event == ZMQ_EVENT_DISCONNECTED || event == ZMQ_EVENT_CLOSED) {
      disconnected_ = true;
      handlers_.on_socket(descriptor, false);
    } else if (!handshake_failure_) {
      handshake_failure_ = event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH ? HandshakeFailure::unknown_key
                                                                    : HandshakeFailure::handshake;
    }
  }

  void read_zap() {
    for (int turn = 0; turn < packets_per_turn; ++turn) {
      if (!zap_->is_readable()) return wait(*zap_);
      answer_zap(zap_->socket, *auth_);
    }
    poll_soon();
  }

  /// Says whether there was one.
  bool read_packet() {
    zmq::message_t part;
    if (!socket().recv(part, zmq::recv_flags::dontwait)) return false;
    // We send single parts. A stranger's further ones are passed on as packets too.
    if (const bool was_within = std::exchange(within_message_, part.more());
        routed_ && !was_within) {
      route_ = part.to_string();
      return read_packet();
    }
    if (routed_) source_ = zmq_msg_get(part.handle(), ZMQ_SRCFD);
    if (auth_) sender_ = sender_of(part);
    handlers_.on_packet(route_, to_bytes(std::move(part)));
    return true;
  }

  void wait(Watched& watched) {
    if (std::exchange(watched.waiting, true)) return;
    watched.wake_up.async_wait(
        boost::asio::posix::descriptor_base::wait_read,
        [&loop = loop_.impl(), weak = weak_from_this(), &watched](boost::system::error_code) {
          loop.take_turn([&] {
            if (const auto self = weak.lock()) {
              watched.waiting = false;
              self->poll();
            }
          });
        });
  }

  Loop& loop_;
  bool routed_;
  Handlers handlers_;
  Watched monitor_;
  std::optional<ServerAuth> auth_;
  std::optional<Watched> zap_;
  Watched data_;
  std::optional<PublicKey> sender_;
  std::optional<HandshakeFailure> handshake_failure_;
  std::string route_;
  int source_ = -1;
  bool within_message_ = false;
  bool disconnected_ = false;
  bool will_poll_ = false;
  bool will_check_ = false;
  bool closed_ = false;
};

Result<Socket> Socket::listen(Loop& loop, const Address& address, Handlers handlers,
                              std::optional<ServerAuth> auth) {
  try {
    auto impl = std::make_shared<Impl>(loop, zmq::socket_type::router, std::move(handlers));
    if (auth) impl->guard(std::move(*auth));
    impl->socket().set(zmq::sockopt::router_mandatory, true);
    // The only way to be rid of a reader that has stopped, and of what is queued for it.
    impl->socket().set(zmq::sockopt::tcp_maxrt, 60'000);
    impl->socket().set(zmq::sockopt::backlog, 4096);
    impl->socket().set(zmq::sockopt::ipv6, address.is_ipv6());
    TRY(check_free_descriptors(1));  // Without one to list the interfaces, ZeroMQ aborts.
    impl->socket().bind(address.endpoint());
    impl->poll_soon();
    return Socket(std::move(impl));
  } catch (const std::exception& error) {
    return fail(Errc::io, "cannot listen on {}: {}", address.endpoint(), error.what());
  }
}

Result<Socket> Socket::connect(Loop& loop, const Address& address, Handlers handlers,
                               const std::optional<Credentials>& credentials) {
  try {
    auto impl = std::make_shared<Impl>(loop, zmq::socket_type::dealer, std::move(handlers));
    impl->socket().set(zmq::sockopt::ipv6, address.is_ipv6());
    impl->socket().set(zmq::sockopt::reconnect_ivl, -1);
    impl->socket().set(zmq::sockopt::connect_timeout, connect_timeout_ms);
    if (credentials) {
      zmq::socket_t& socket = impl->socket();
      socket.set(zmq::sockopt::curve_serverkey, to_buffer(credentials->cluster.bytes));
      socket.set(zmq::sockopt::curve_publickey, to_buffer(credentials->key.public_key().bytes));
      socket.set(zmq::sockopt::curve_secretkey, to_buffer(credentials->key.bytes()));
      // Whoever came next with the same id would get what is still sent to this connection.
      socket.set(zmq::sockopt::routing_id, unguessable_text());
    }
    // ZeroMQ would say nothing if it had no descriptor for the TCP socket.
    TRY(check_free_descriptors(1));
    impl->socket().connect(address.endpoint());
    impl->poll_soon();
    return Socket(std::move(impl));
  } catch (const zmq::error_t& error) {
    return Error{Errc::io, describe_system_error(error.num())};
  } catch (const boost::system::system_error& error) {
    return Error{Errc::io, describe_system_error(error.code().value())};
  }
}

Socket::~Socket() {
  if (impl_) impl_->close();
}

const std::optional<PublicKey>& Socket::sender() const { return impl_->sender(); }
int Socket::source() const { return impl_->source(); }
std::optional<HandshakeFailure> Socket::handshake_failure() const {
  return impl_->handshake_failure();
}

bool Socket::send(const std::string& route, Bytes packet) {
  return impl_->send(route, std::move(packet));
}

}  // namespace tanist::transport
