#include "client/mqtt/net/listener.hpp"

#include <netinet/tcp.h>
#include <sys/epoll.h>

#include <boost/asio/ip/tcp.hpp>
#include <climits>

#include "client/mqtt/net/websocket.hpp"
#include "coordination/base/units.hpp"

namespace tanist::mqtt::net {
namespace {

constexpr int max_accepts_per_turn = 64;
constexpr Duration accept_retry = 50ms;

/// Each may hold some 100 KiB. Beyond it the oldest gives way, but only after its grace: otherwise
/// a crowd that comes at once would push each other out, and nobody would get in.
constexpr std::size_t max_handshakes = 1024;
constexpr Duration handshake_grace = 2s;

bool turn_on(const Descriptor& socket, int level, int option) {
  const int on = 1;
  return ::setsockopt(socket.get(), level, option, &on, sizeof on) == 0;
}

using Endpoint = boost::asio::ip::tcp::endpoint;

/// A socket on `::` sees IPv4 clients at mapped addresses, which parsing turns back.
std::string text_of(const Endpoint& endpoint) {
  const std::string text = Address{endpoint.address().to_string(), endpoint.port()}.text();
  const Result<Address> parsed = parse_address(text);
  return parsed ? parsed->text() : text;
}

}  // namespace

Listener::Listener(transport::Loop& loop, Poller& poller, Sockets& sockets, Settings settings,
                   Handlers handlers)
    : loop_(loop),
      poller_(poller),
      sockets_(sockets),
      settings_(std::move(settings)),
      handlers_(std::move(handlers)),
      retry_timer_(loop),
      expiry_timer_(loop) {}

Result<> Listener::bind(const Address& address) {
  const Endpoint local(boost::asio::ip::make_address(address.host), address.port);
  socket_ = Descriptor(
      ::socket(local.protocol().family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  // Accepted sockets inherit the options, and the kernel lowers the backlog to its own limit.
  if (socket_ && turn_on(socket_, SOL_SOCKET, SO_REUSEADDR) &&
      turn_on(socket_, SOL_SOCKET, SO_KEEPALIVE) && turn_on(socket_, IPPROTO_TCP, TCP_NODELAY) &&
      ::bind(socket_.get(), local.data(), static_cast<socklen_t>(local.size())) == 0 &&
      ::listen(socket_.get(), INT_MAX) == 0) {
    return {};
  }
  const std::string cause = describe_system_error(errno);
  return fail(Errc::io, "cannot listen on {}: {}", address.text(), cause);
}

void Listener::start() {
  if (socket_ && !poller_.watch(socket_.get(), *this, EPOLLIN))
    back_off(describe_system_error(errno));
}

void Listener::close() {
  if (socket_) poller_.watch(socket_.get(), *this, 0);
  socket_ = Descriptor();
  handshakes_.clear();
}

void Listener::on_ready(std::uint32_t /*events*/) {
  for (int count = 0; count < max_accepts_per_turn; ++count) {
    if (!make_room()) return back_off("too many are open or in their handshake");
    if (!accept_one()) return;
  }
}

bool Listener::make_room() {
  const auto is_full = [this] { return sockets_.size() >= settings_.max_sockets; };
  if (is_full()) sockets_.close_lingering();
  if (!is_full() && handshakes_.size() < max_handshakes) return true;
  const auto oldest = handshakes_.begin();
  if (oldest == handshakes_.end() || steady_now() - oldest->second.began_at < handshake_grace)
    return false;
  abandon(oldest, {Errc::busy, "it was the slowest, and others were waiting"});
  if (is_full()) sockets_.close_lingering();
  return !is_full();
}

bool Listener::accept_one() {
  Endpoint peer;
  auto size = static_cast<socklen_t>(peer.capacity());
  Descriptor socket(::accept4(socket_.get(), peer.data(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket) {
    if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
      back_off(describe_system_error(errno));
    return false;
  }
  std::unique_ptr<Stream> stream = sockets_.adopt(std::move(socket), text_of(peer));
  if (!settings_.tls && !settings_.websocket) {
    handlers_.on_stream(std::move(stream));
    return true;
  }
  if (handshakes_.empty()) expiry_timer_.after(settings_.handshake_timeout, [this] { expire(); });
  advance(handshakes_.emplace(++accepted_, Handshake{steady_now(), Stage::tcp, std::move(stream)})
              .first);
  return true;
}

void Listener::back_off(const std::string& reason) {
  handlers_.warn("new connections have to wait: " + reason);
  poller_.watch(socket_.get(), *this, 0);
  retry_timer_.after(accept_retry, [this] { start(); });
}

void Listener::advance(Handshakes::iterator handshake) {
  auto& [began_at, stage, stream] = handshake->second;
  std::unique_ptr<Codec> codec;
  if (stage < Stage::tls && settings_.tls) {
    stage = Stage::tls;
    codec = settings_.tls->make_codec();
  } else if (stage < Stage::websocket && settings_.websocket) {
    stage = Stage::websocket;
    codec = make_websocket_codec(loop_, *settings_.websocket);
  } else {
    return handlers_.on_stream(std::move(handshakes_.extract(handshake).mapped().stream));
  }
  stream = std::make_unique<CodecStream>(
      loop_, std::move(stream), std::move(codec), [this, handshake](const Result<>& outcome) {
        outcome ? advance(handshake) : abandon(handshake, outcome.error());
      });
}

void Listener::abandon(Handshakes::iterator handshake, const Error& error) {
  // One that has said nothing was a load balancer's probe.
  if (error.code != Errc::closed) {
    const bool is_tls = handshake->second.stage == Stage::tls;
    ++(is_tls ? failed_tls_ : failed_websocket_);
    handlers_.warn(fmt::format("the {} handshake of {} failed: {}", is_tls ? "TLS" : "WebSocket",
                               handshake->second.stream->peer(), error.message));
  }
  handshakes_.erase(handshake);
}

void Listener::expire() {
  const Duration timeout = settings_.handshake_timeout;
  while (!handshakes_.empty()) {
    const Duration left = handshakes_.begin()->second.began_at + timeout - steady_now();
    if (left > Duration::zero()) return expiry_timer_.after(left, [this] { expire(); });
    abandon(handshakes_.begin(), fail(Errc::unreachable, "it took over {} (--connect-timeout)",
                                      format_duration(timeout)));
  }
}

}  // namespace tanist::mqtt::net
