#include "client/bridge/socket.hpp"

#include <poll.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "coordination/base/descriptor.hpp"
#include "coordination/base/names.hpp"
#include "coordination/base/units.hpp"

namespace tanist::bridge {
namespace {

/// Once a peer breaks the protocol, ZeroMQ never dials it again, and does not say so. After any
/// other loss it announces a retry at once, so this much silence tells the two apart.
constexpr Duration redial_delay = 1s;

/// An absent peer is dialled again after this long, as ZeroMQ's default has it.
constexpr Duration shortest_retry_delay = 100ms;

/// The delay doubles up to this, so that all of a bridge's endpoints together dial about 250 times
/// a second at most. That is a second with 256 of them, and with 25 or fewer it never grows.
Duration longest_retry_delay(const Settings& settings) {
  return std::max<Duration>(shortest_retry_delay, 4ms * std::ssize(settings.endpoints));
}

/// A REQ sender is dialled by us. ZeroMQ could reach the next sender with a stale socket, whose
/// reopening would then lose that sender's request.
constexpr int never_retry_ms = 1'000'000'000;  // Not -1, which acts as `immediate` does.

/// How long closing waits for the last replies and broadcasts to leave.
constexpr int linger_ms = 200;

/// Ends the wait for a receiver whose host has vanished. It is long, as Linux also counts the time
/// for which a live receiver reads nothing, and a slow one reads 500 messages at once.
constexpr int receiver_timeout_ms = 300'000;

constexpr std::size_t context_descriptors = 5;  // With our epoll.
constexpr std::size_t descriptors_per_socket = 4;

/// Of a name with several addresses, each gets this long to answer.
constexpr Duration address_timeout = 2s;

constexpr int watched_events = ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_CONNECTED | ZMQ_EVENT_DISCONNECTED |
                               ZMQ_EVENT_CONNECT_RETRIED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED;

struct Pairing {
  zmq::socket_type ours;  // The raw kind, which is not held to one message at a time.
  const char* theirs;
};

Pairing pairing_of(SocketKind kind) {
  using enum zmq::socket_type;
  constexpr std::array<Pairing, 4> pairings{
      {{router, "REQ"}, {sub, "PUB"}, {xpub, "SUB"}, {dealer, "REP"}}};
  return pairings.at(static_cast<std::size_t>(kind));
}

/// Finds a host that has lost power within 15 s. ZeroMQ's own heartbeats can abort the process.
void keep_alive(zmq::socket_t& socket) {
  socket.set(zmq::sockopt::tcp_keepalive, 1);
  socket.set(zmq::sockopt::tcp_keepalive_idle, 5);
  socket.set(zmq::sockopt::tcp_keepalive_intvl, 2);
  socket.set(zmq::sockopt::tcp_keepalive_cnt, 5);
}

}  // namespace

Result<> Socket::open() {
  TRY(check_path_is_free(endpoint_));
  const bool binds = endpoint_.side == Side::bind;
  if (const Result<Address> remote = parse_endpoint(address()); remote && !binds) remote_ = *remote;
  try {
    socket_ = zmq::socket_t(context_, pairing_of(settings_.socket).ours);
    configure();
    const std::string events = fmt::format("inproc://{}/{}", address(), disconnects_);
    if (zmq_socket_monitor(socket_.handle(), events.c_str(), watched_events) != 0)
      throw zmq::error_t();
    monitor_ = zmq::socket_t(context_, zmq::socket_type::pair);
    monitor_.set(zmq::sockopt::rcvhwm, 0);  // A full monitor would block ZeroMQ's thread.
    monitor_.connect(events);
    watch(socket_, EPOLL_CTL_ADD);
    watch(monitor_, EPOLL_CTL_ADD);
    read_events();  // A pipe signals only once it has been found empty.
    is_active_ = true;
    socket_.set(zmq::sockopt::ipv6, address().starts_with("tcp://["));
    binds ? socket_.bind(address()) : dial();
    return {};
  } catch (const zmq::error_t& error) {
    return fail(
        Errc::io, "cannot {} {}: {}", binds ? "bind" : "connect to", address(),
        error.num() == ENODEV ? "that is no address or interface of this host" : error.what());
  }
}

void Socket::watch(zmq::socket_t& socket, int operation) {
  epoll_event event{.events = EPOLLIN, .data = {.ptr = this}};
  if (::epoll_ctl(epoll_.get(), operation, socket.get(zmq::sockopt::fd), &event) != 0 &&
      operation == EPOLL_CTL_ADD)
    throw zmq::error_t();
}

bool Socket::has_input() {
  is_active_ = (socket_.get(zmq::sockopt::events) & ZMQ_POLLIN) != 0;
  return is_active_;
}

void Socket::dial() {
  dialed_ = address();
  if (remote_) {
    resolver_.refresh(remote_->host);
    const Resolution found = resolver_.known(remote_->host);
    const std::vector<std::string>& hosts = found.addresses;
    dialed_ =
        hosts.empty() ? "" : Address{hosts[dials_++ % hosts.size()], remote_->port}.endpoint();
    dialed_at_ = steady_now();
  }
  if (dialed_.empty()) return;
  socket_.set(zmq::sockopt::ipv6, dialed_.starts_with("tcp://["));
  is_active_ = true;
  socket_.connect(dialed_);
}

void Socket::re_resolve() {
  if (steady_now() >= resolve_at_) {  // A look-up costs more than a dial.
    resolve_at_ = steady_now() + longest_retry_delay(settings_);
    resolver_.refresh(remote_->host);
  }
  const Resolution found = resolver_.known(remote_->host);
  if (std::exchange(resolve_error_, found.failure) != found.failure && !found.failure.empty())
    warnings_.warn(found.failure);
  if (dialed_.empty()) {
    if (!found.addresses.empty()) dial();
    return;
  }
  const bool has_moved = !found.addresses.empty() &&
                         std::ranges::none_of(found.addresses, [&](const std::string& host) {
                           return Address{host, remote_->port}.endpoint() == dialed_;
                         });
  const bool has_others = found.addresses.size() > 1 && steady_now() - dialed_at_ > address_timeout;
  if ((has_moved || has_others) && !has_input()) reopen();
}

void Socket::configure() {
  socket_.set(zmq::sockopt::maxmsgsize, std::int64_t{payload_ceiling_bytes});
  socket_.set(zmq::sockopt::sndtimeo, 0);
  socket_.set(zmq::sockopt::linger, 0);
  socket_.set(zmq::sockopt::backlog, 1024);
  keep_alive(socket_);
  if (const Duration longest = longest_retry_delay(settings_);
      longest > shortest_retry_delay && settings_.socket != SocketKind::rep)
    socket_.set(zmq::sockopt::reconnect_ivl_max, static_cast<int>(longest / 1ms));
  switch (settings_.socket) {
    case SocketKind::rep:
      // Not `immediate`, with which ZeroMQ aborts if a sender dies while its request is read.
      socket_.set(zmq::sockopt::rcvhwm, settings_.queue_messages);
      socket_.set(zmq::sockopt::router_mandatory, true);
      socket_.set(zmq::sockopt::router_handover, true);
      socket_.set(zmq::sockopt::reconnect_ivl, never_retry_ms);
      socket_.set(zmq::sockopt::linger, linger_ms);
      break;
    case SocketKind::sub:
      socket_.set(zmq::sockopt::rcvhwm, settings_.queue_messages);
      socket_.set(zmq::sockopt::subscribe,
                  settings_.topic_frame ? literal_prefix(settings_.topic) : "");
      break;
    case SocketKind::pub:
      socket_.set(zmq::sockopt::sndhwm, settings_.queue_messages);
      socket_.set(zmq::sockopt::xpub_nodrop, true);
      socket_.set(zmq::sockopt::sndtimeo, 10);
      socket_.set(zmq::sockopt::tcp_maxrt, receiver_timeout_ms);
      socket_.set(zmq::sockopt::immediate, true);  // Or a dead receiver stays subscribed.
      socket_.set(zmq::sockopt::linger, linger_ms);
      break;
    case SocketKind::req:
      // Not `immediate`, which would discard the reply of a hub that answers and exits.
      socket_.set(zmq::sockopt::sndhwm, settings_.queue_messages);
      socket_.set(zmq::sockopt::tcp_maxrt, 15'000);  // Keepalives pause while data is unanswered.
      break;
  }
}

void Socket::close() {
  // A monitor whose reader has gone would block ZeroMQ's thread.
  if (socket_) zmq_socket_monitor(socket_.handle(), nullptr, 0);
  for (zmq::socket_t* socket : {&socket_, &monitor_}) {
    if (*socket) watch(*socket, EPOLL_CTL_DEL);  // ZeroMQ closes the descriptor only later.
    socket->close();
  }
}

std::optional<Incoming> Socket::receive() {
  if (!is_active_) return std::nullopt;
  Incoming incoming;
  std::size_t bytes = 0;
  zmq::message_t frame;
  do {
    if (!socket_.recv(frame, zmq::recv_flags::dontwait)) return std::nullopt;
    if (incoming.exceeded_limit) continue;
    bytes += frame.size();
    if (bytes > payload_ceiling_bytes) {
      incoming.exceeded_limit = "it is larger than " + format_size(payload_ceiling_bytes);
    } else if (incoming.frames.size() == max_envelope_frames + max_frames) {
      incoming.exceeded_limit = too_many_frames();
    } else {
      incoming.frames.push_back(frame.to_string());
    }
  } while (frame.more());
  if (settings_.socket == SocketKind::rep)
    incoming.descriptor = zmq_msg_get(frame.handle(), ZMQ_SRCFD);
  return incoming;
}

bool Socket::send(const Frames& frames) {
  if (dials_a_sender()) read_events();
  is_active_ = true;
  if (is_stale_) return false;
  try {
    bool is_whole = true;
    for (const std::string& frame : frames) {
      const auto flags =
          &frame == &frames.back() ? zmq::send_flags::none : zmq::send_flags::sndmore;
      if (socket_.send(zmq::buffer(frame), flags)) continue;
      if (&frame == &frames.front()) return false;
      // The peer has gone, and ZeroMQ discards up to a last frame: let it be this message's.
      is_whole = false;
    }
    return is_whole;
  } catch (const zmq::error_t& error) {
    if (error.num() != EHOSTUNREACH) throw;
    return false;
  }
}

void Socket::send_lossy(const Frames& frames) {
  socket_.set(zmq::sockopt::xpub_nodrop, false);
  send(frames);
  socket_.set(zmq::sockopt::xpub_nodrop, true);
}

std::uint64_t Socket::connection_at(int descriptor) {
  read_events();  // A connection's event comes before its messages.
  return connection_ids_[descriptor];
}

void Socket::read_events() {
  for (zmq::message_t part; monitor_.recv(part, zmq::recv_flags::dontwait);) {
    if (!part.more()) continue;  // The address, which follows each event.
    std::uint16_t event = 0;
    std::memcpy(&event, part.data(), sizeof event);
    int descriptor = 0;
    std::memcpy(&descriptor, part.data<char>() + sizeof event, sizeof descriptor);
    on_event(event, descriptor);
  }
}

void Socket::maintain() {
  if (ipc_watch_.maintain(socket_, endpoint_, warnings_)) is_active_ = true;
  if (is_active_) read_events();
  maintain_at_ = std::min(steady_now() + idle_timeout, retry_at_.value_or(Instant::max()));
  if (is_stale_ && !redial_at_) return reopen();
  if (remote_ && connections_ == 0) re_resolve();
  if (retry_at_ && steady_now() >= *retry_at_) retry_sender();
  if (!redial_at_ || steady_now() < *redial_at_ || has_input()) return;
  warnings_.warn(fmt::format(
      "the peer at {} is no {} socket, or sent a frame larger than {}; connecting again", address(),
      pairing_of(settings_.socket).theirs, format_size(payload_ceiling_bytes)));
  reopen();
}

void Socket::retry_sender() {
  retry_at_.reset();
  is_active_ = true;
  socket_.disconnect(dialed_);
  socket_.connect(dialed_);
}

void Socket::reopen() {
  redial_at_.reset();
  retry_at_.reset();
  is_stale_ = false;
  connections_ = peers_ = 0;
  ++disconnects_;
  socket_.set(zmq::sockopt::linger, 0);  // What it has queued is not for the next peer.
  close();
  if (const Result<> opened = open(); !opened) throw std::runtime_error(opened.error().message);
}

void Socket::on_event(std::uint16_t event, int descriptor) {
  switch (event) {
    case ZMQ_EVENT_HANDSHAKE_SUCCEEDED:
      on_handshake();
      break;
    case ZMQ_EVENT_DISCONNECTED:
      on_disconnect();
      break;
    case ZMQ_EVENT_CONNECT_RETRIED:
      redial_at_.reset();
      retry_delay_ =
          std::clamp(2 * retry_delay_, shortest_retry_delay, longest_retry_delay(settings_));
      if (dials_a_sender()) retry_at_ = steady_now() + retry_delay_;
      if (!std::exchange(warned_of_no_peer_, true))
        warnings_.warn("waiting for a peer at " + address());
      break;
    default:
      ++connections_;
      connection_ids_[descriptor] = ++last_connection_id_;
  }
}

void Socket::on_handshake() {
  retry_delay_ = {};
  if (peers_ < connections_) {
    ++peers_;
  } else {
    ++disconnects_;  // So it was a peer that left during this handshake.
  }
  if (std::exchange(warned_of_no_peer_, false)) warnings_.warn("connected to " + address());
  if (settings_.socket == SocketKind::req && peers_ > 1) {
    warnings_.warn(fmt::format(
        "a second hub has connected to {}; each message goes to only one of them", address()));
  }
}

// The event does not say who left, so `peers_` errs on the high side while a handshake goes on.
void Socket::on_disconnect() {
  if (endpoint_.side == Side::connect) {
    redial_at_ = steady_now() + redial_delay;
  } else if (!has_peer()) {
    warnings_.warn(fmt::format("something that is no {} socket connected to {}",
                               pairing_of(settings_.socket).theirs, address()));
  }
  if (connections_ > 0) --connections_;
  if (peers_ <= connections_) return;
  peers_ = connections_;
  is_stale_ = dials_a_sender();
  ++disconnects_;
}

Result<> SocketSet::open() {
  raise_descriptor_limit();
  // ZeroMQ aborts if it has none to start its threads with, or to list the interfaces.
  TRY(check_free_descriptors(context_descriptors +
                             descriptors_per_socket * settings_.endpoints.size()));
  epoll_ = Descriptor(::epoll_create1(EPOLL_CLOEXEC));
  if (!epoll_) return fail(Errc::io, "cannot watch the sockets: {}", describe_system_error(errno));
  for (const Endpoint& endpoint : settings_.endpoints)
    TRY(sockets_.emplace_back(context_, epoll_, resolver_, settings_, endpoint, warnings_).open());
  return {};
}

void SocketSet::wait(std::chrono::milliseconds timeout, std::initializer_list<int> descriptors,
                     bool for_messages) {
  // Not `zmq::poll`, which makes system calls for every socket whenever one of them has news.
  for (Socket& socket : sockets_) {
    if (socket.is_active_ && socket.has_input() && for_messages) timeout = 0ms;
  }
  if (timeout > 0ms) {
    std::vector<pollfd> items{{epoll_.get(), POLLIN, 0}};
    for (const int descriptor : descriptors) items.push_back({descriptor, POLLIN, 0});
    ::poll(items.data(), items.size(), static_cast<int>(timeout.count()));
  }
  signalled_.resize(2 * sockets_.size());
  const int count =
      ::epoll_wait(epoll_.get(), signalled_.data(), static_cast<int>(signalled_.size()), 0);
  for (const epoll_event& event :
       std::span(signalled_.begin(), signalled_.begin() + std::max(count, 0)))
    static_cast<Socket*>(event.data.ptr)->is_active_ = true;
  const Instant now = steady_now();
  for (Socket& socket : sockets_) {
    if (socket.is_active_ || now >= socket.maintain_at_) socket.maintain();
  }
  warnings_.tick();
}

}  // namespace tanist::bridge
