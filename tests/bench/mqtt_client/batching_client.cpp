#include "tests/bench/mqtt_client/batching_client.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>

#include "coordination/base/units.hpp"

namespace tanist::mqtt_client {
namespace {

constexpr PacketId subscribe_id = UINT16_MAX;
constexpr std::uint8_t first_failure = 0x80;
constexpr std::uint8_t id_not_found = 0x92;

/// Malformed packet, protocol error and receive maximum exceeded, of which this client is innocent.
constexpr std::array<std::uint8_t, 3> accusations{0x81, 0x82, 0x93};

}  // namespace

BatchingClient::BatchingClient(Poller& poller, Settings settings)
    : poller_(poller), settings_(std::move(settings)), is_subscribed_(settings_.filter.empty()) {}

void BatchingClient::connect(int port) {
  drop();
  last_heard_ = steady_now();
  socket_ = Descriptor(::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket_) throw std::runtime_error("cannot open a socket: " + describe_system_error(errno));
  const int on = 1;
  ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(static_cast<std::uint16_t>(port)),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
      errno != EINPROGRESS)
    return drop();
  poller_.add(socket_.get(), *this);
  put_connect(output_, settings_.connect);
}

void BatchingClient::drop() {
  // A child that is being launched may have a copy of the socket, and so keep it in the poller.
  // That is harmless, since `read` copes with having nothing to read.
  socket_ = Descriptor();
  input_.clear();
  output_.clear();
  has_connack_ = false;
}

void BatchingClient::publish(const Publish& message) {
  const std::size_t begin = output_.size();
  const PacketId id = message.qos == 0 ? 0 : take_id();
  put_publish(output_, settings_.connect.version, id, message);
  if (message.qos == 0) return;
  outgoing_.push_back({id, message.qos == 1 ? PacketType::puback : PacketType::pubrec,
                       settings_.connect.persistent ? output_.substr(begin) : ""});
}

// An id is used again as soon as it is free, which shows up a server that remembers it too long.
PacketId BatchingClient::take_id() {
  if (free_ids_.empty()) return static_cast<PacketId>(outgoing_.size() + 1);
  const PacketId id = free_ids_.back();
  free_ids_.pop_back();
  return id;
}

void BatchingClient::read() {
  if (!socket_) return;
  static thread_local std::array<char, 256_KiB> buffer;
  const ssize_t count = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
  if (count < 0 && errno == EAGAIN) return;
  if (count <= 0) return drop();
  last_heard_ = steady_now();

  input_.append(buffer.data(), static_cast<std::size_t>(count));
  std::string_view rest = input_;
  while (const std::optional<Packet> packet = take_packet(rest, settings_.connect.version)) {
    handle(*packet);
    if (!socket_) return;
  }
  input_.erase(0, input_.size() - rest.size());
}

bool BatchingClient::flush() {
  if (output_.empty()) return true;
  const ssize_t count = ::send(socket_.get(), output_.data(), output_.size(), MSG_NOSIGNAL);
  if (count < 0 && errno != EAGAIN) drop();
  if (count > 0) output_.erase(0, static_cast<std::size_t>(count));
  return output_.empty();
}

void BatchingClient::handle(const Packet& packet) {
  if (has_connack_ == (packet.type == PacketType::connack))
    complain("did not begin with one CONNACK", packet);
  switch (packet.type) {
    case PacketType::connack:
      return on_connack(packet);
    case PacketType::publish:
      return on_publish(packet);
    case PacketType::pubrel:
      unreleased_.erase(packet.id);
      return put_ack(output_, PacketType::pubcomp, packet.id);
    case PacketType::suback:
      if (packet.reason != settings_.qos) complain("did not grant the subscription", packet);
      is_subscribed_ = true;
      return;
    case PacketType::disconnect:
      return on_disconnect(packet);
    default:
      return on_ack(packet);
  }
}

void BatchingClient::on_connack(const Packet& connack) {
  if (connack.reason != 0) return on_disconnect(connack);
  if (has_session_ && !connack.session_present) complain("has lost the session", connack);
  has_connack_ = true;
  ++connections_;
  has_session_ = settings_.connect.persistent;
  if (!connack.session_present) {
    is_subscribed_ = settings_.filter.empty();
    outgoing_.clear();
    free_ids_.clear();
    unreleased_.clear();
  }
  if (!is_subscribed_) {
    put_subscribe(output_, settings_.connect.version, subscribe_id, settings_.filter,
                  settings_.qos);
  }
  for (Exchange& exchange : outgoing_) {
    if (exchange.awaited == PacketType::pubcomp) {
      put_ack(output_, PacketType::pubrel, exchange.id);
    } else {
      mark_duplicate(exchange.publish);
      output_ += exchange.publish;
    }
  }
  resent_ += outgoing_.size();
}

// At QoS 2 the packet id alone tells a repeat, so a server that sends a message again under another
// id, or after its PUBREL, is seen to deliver it twice.
void BatchingClient::on_publish(const Packet& publish) {
  const int qos = publish.message.qos;
  if (qos > settings_.qos) complain("has sent a message above the subscription's QoS", publish);
  if (qos < 2 || unreleased_.insert(publish.id).second) settings_.on_message(publish.message);
  if (qos > 0) put_ack(output_, qos == 1 ? PacketType::puback : PacketType::pubrec, publish.id);
}

void BatchingClient::on_ack(const Packet& ack) {
  const auto exchange = std::ranges::find(outgoing_, ack.id, &Exchange::id);
  if (exchange == outgoing_.end() || exchange->awaited != ack.type)
    complain("has sent an acknowledgement that was not due", ack);
  // A PUBREL that is sent again may find its exchange finished.
  const bool was_finished = ack.type == PacketType::pubcomp && ack.reason == id_not_found;
  if (ack.reason >= first_failure && !was_finished) complain("has refused a message", ack);
  if (ack.type == PacketType::pubrec) {
    exchange->awaited = PacketType::pubcomp;
    return put_ack(output_, PacketType::pubrel, ack.id);
  }
  free_ids_.push_back(ack.id);
  outgoing_.erase(exchange);
}

void BatchingClient::on_disconnect(const Packet& disconnect) {
  if (std::ranges::count(accusations, disconnect.reason) > 0)
    complain("says that the client has broken the protocol", disconnect);
  drop();
}

void BatchingClient::complain(std::string_view trouble, const Packet& packet) const {
  throw std::runtime_error(fmt::format("the server of {} {}: packet type {}, id {}, reason {:#04x}",
                                       settings_.connect.client_id, trouble,
                                       static_cast<int>(packet.type), packet.id, packet.reason));
}

}  // namespace tanist::mqtt_client
