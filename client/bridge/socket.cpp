#include "client/bridge/socket.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "coordination/base/descriptor.hpp"
#include "coordination/base/names.hpp"
#include "coordination/base/units.hpp"

namespace tanist::bridge {
namespace {

/// Once a peer breaks the protocol, ZeroMQ never dials it again, and does not say so. After any
/// other loss it announces a retry at once, so this much silence tells the two apart.
constexpr Duration redial_delay = 1s;

/// A sender is dialled by us, as often as ZeroMQ would. ZeroMQ could reach the next sender with a
/// stale socket, whose reopening would then lose that sender's request.
constexpr Duration sender_retry_delay = 100ms;
constexpr int never_retry_ms = 1'000'000'000;  // Not -1, which acts as `immediate` does.

/// How long closing waits for the last replies and broadcasts to leave.
constexpr int linger_ms = 200;

/// Ends the wait for a receiver whose host has vanished. It is long, as Linux also counts the time
/// for which a live receiver reads nothing, and a slow one reads 500 messages at once.
constexpr int receiver_timeout_ms = 300'000;

constexpr std::size_t context_descriptors = 4;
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
    binds ? socket_.bind(address()) : dial();
    return {};
  } catch (const zmq::error_t& error) {
    return fail(
        Errc::io, "cannot {} {}: {}", binds ? "bind" : "connect to", address(),
        error.num() == ENODEV ? "that is no address or interface of this host" : error.what());
  }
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
  if (!dialed_.empty()) socket_.connect(dialed_);
}

void Socket::re_resolve() {
  resolver_.refresh(remote_->host);
  const Resolution found = resolver_.known(remote_->host);
  if (std::exchange(resolve_error_, found.failure) != found.failure && !found.failure.empty())
    warnings_.warn(found.failure);
  if (dialed_.empty()) return dial();
  const bool has_moved = !found.addresses.empty() &&
                         std::ranges::none_of(found.addresses, [&](const std::string& host) {
                           return Address{host, remote_->port}.endpoint() == dialed_;
                         });
  const bool has_others = found.addresses.size() > 1 && steady_now() - dialed_at_ > address_timeout;
  if ((has_moved || has_others) && (socket_.get(zmq::sockopt::events) & ZMQ_POLLIN) == 0) reopen();
}

void Socket::configure() {
  socket_.set(zmq::sockopt::maxmsgsize, std::int64_t{payload_ceiling_bytes});
  socket_.set(zmq::sockopt::sndtimeo, 0);
  socket_.set(zmq::sockopt::linger, 0);
  socket_.set(zmq::sockopt::backlog, 1024);
  keep_alive(socket_);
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
  socket_.close();
  monitor_.close();
}

std::optional<Incoming> Socket::receive() {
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
  ipc_watch_.maintain(socket_, endpoint_, warnings_);
  read_events();
  if (is_stale_ && !redial_at_) return reopen();
  if (remote_ && connections_ == 0) re_resolve();
  if (retry_at_ && steady_now() >= *retry_at_) {
    retry_at_.reset();
    socket_.disconnect(dialed_);
    socket_.connect(dialed_);
  }
  if (!redial_at_ || steady_now() < *redial_at_) return;
  if ((socket_.get(zmq::sockopt::events) & ZMQ_POLLIN) != 0) return;
  warnings_.warn(fmt::format(
      "the peer at {} is no {} socket, or sent a frame larger than {}; connecting again", address(),
      pairing_of(settings_.socket).theirs, format_size(payload_ceiling_bytes)));
  reopen();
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
      if (dials_a_sender()) retry_at_ = steady_now() + sender_retry_delay;
      if (!std::exchange(warned_of_no_peer_, true))
        warnings_.warn("waiting for a peer at " + address());
      break;
    default:
      ++connections_;
      connection_ids_[descriptor] = ++last_connection_id_;
  }
}

void Socket::on_handshake() {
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
  for (const Endpoint& endpoint : settings_.endpoints)
    TRY(sockets_.emplace_back(context_, resolver_, settings_, endpoint, warnings_).open());
  return {};
}

void SocketSet::wait(std::chrono::milliseconds timeout, std::initializer_list<int> descriptors,
                     bool for_messages) {
  std::vector<zmq::pollitem_t> items;
  for (const int descriptor : descriptors) items.push_back({nullptr, descriptor, ZMQ_POLLIN, 0});
  for (Socket& socket : sockets_) {
    items.push_back({socket.monitor_.handle(), 0, ZMQ_POLLIN, 0});
    if (for_messages) items.push_back({socket.socket_.handle(), 0, ZMQ_POLLIN, 0});
  }
  zmq::poll(items, timeout);
  for (Socket& socket : sockets_) socket.maintain();
  warnings_.tick();
}

}  // namespace tanist::bridge
