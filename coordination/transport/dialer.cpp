#include "coordination/transport/dialer.hpp"

#include <algorithm>

namespace tanist::transport {
namespace {

/// Of frames that are kept for another handshake. With more, a wrong key ends the connection, and
/// the next one begins with the other key.
constexpr std::size_t max_replay_bytes = 1_MiB;

}  // namespace

class Dialer::Impl : public std::enable_shared_from_this<Impl> {
 public:
  Impl(Loop& loop, Handlers handlers, const std::optional<Credentials>& credentials,
       Duration timeout)
      : loop_(loop),
        handlers_(std::move(handlers)),
        credentials_(credentials),
        timer_(loop),
        time_left_(timeout) {
    if (credentials_) replay_.emplace();
  }

  // It dials the address that the name had last, so that no failover waits for the name service.
  void dial(const std::string& endpoint) {
    const auto address = parse_endpoint(endpoint);
    if (!address) return close_soon(address.error().message);
    address_ = *address;
    if (credentials_) choose_cluster_key();
    watch_silence();
    host_.emplace(loop_, address_.host, [this] { on_resolution(); });
    on_resolution();
  }

  const std::optional<Error>& obstacle() const { return obstacle_; }
  void set_handlers(Handlers handlers) { handlers_ = std::move(handlers); }
  bool is_heard() const { return heard_; }

  void set_quiet(bool is_quiet) {
    slowness_ = is_quiet ? quiet_factor : 1;
    if (!socket_ && !host_) return;  // Its timer is about to report the end.
    if (heard_) time_left_ = longest_silence;
    watch_silence();
  }

  void send(const wire::Frame& frame) {
    if (!socket_ && !host_) return;
    channel_.queue(frame);
    if (!replay_) return;
    replay_->push_back(frame);
    replay_bytes_ += sizeof frame + frame.head.size() + frame.body.size();
    if (replay_bytes_ > max_replay_bytes) replay_.reset();
  }

  void flush() {
    if (!socket_) return;
    // A connection that is gone is reported by the socket, after its last packet.
    const Result<> flushed = channel_.flush(*socket_);
    if (!flushed && flushed.error().code != Errc::unreachable) close_soon(flushed.error().message);
  }

  void abandon() {
    socket_.reset();
    host_.reset();
  }

 private:
  void on_resolution() {
    const Resolution found = host_->known();
    const std::string trouble = found.trouble(address_.host);
    obstacle_ = trouble.empty() ? std::nullopt : std::optional(Error{Errc::io, trouble});
    if (found.is_pending()) return;
    if (found.addresses.empty()) return close_soon(trouble);
    if (!socket_) return connect(found.addresses.front());
    if (std::ranges::count(found.addresses, dialed_host_) == 0)
      close_soon("its address has changed");
  }

  void connect(const std::string& numeric_host) {
    dialed_host_ = numeric_host;
    auto socket = Socket::connect(
        loop_, {numeric_host, address_.port},
        {.on_packet = [this](const std::string&, Bytes packet) { on_packet(std::move(packet)); },
         .on_disconnect = [this] { on_disconnect(); }},
        credentials_);
    if (!socket) {
      obstacle_ = Error{Errc::io, socket.error().message};
      return close_soon(obstacle_->message);
    }
    socket_.emplace(std::move(*socket));
    std::ignore = channel_.send_packet(*socket_, wire::encode_offer(wire::own_offer()));
    std::ignore = channel_.send_packet(*socket_, wire::preamble());
    flush();
  }

  void on_packet(Bytes packet) {
    const auto self = shared_from_this();
    heard_ = true;
    replay_.reset();
    host_.reset();
    obstacle_.reset();
    time_left_ = longest_silence;
    channel_.receive(std::move(packet));
    std::vector<wire::Frame> frames;
    auto next = channel_.next_frame();
    for (; next && *next; next = channel_.next_frame()) frames.push_back(std::move(**next));
    if (!frames.empty()) handlers_.on_frames(frames);
    if (next || !socket_) return;
    if (next.error().code == Errc::refused && next.error().message != Channel::no_reason)
      obstacle_ = next.error();
    close(next.error().message);
  }

  bool choose_cluster_key() {
    const auto key = credentials_->trusted->next(address_.endpoint(), failed_keys_);
    if (key) credentials_->cluster = *key;
    return key.has_value();
  }

  // No frame leaves before the handshake is done, so none can arrive twice.
  bool retry_with_another_key() {
    if (!credentials_ || heard_) return false;
    failed_keys_.push_back(credentials_->cluster);
    if (!choose_cluster_key() || !replay_) return false;
    socket_.reset();
    channel_ = Channel();
    for (const wire::Frame& frame : *replay_) channel_.queue(frame);
    connect(dialed_host_);
    return true;
  }

  void on_disconnect() {
    const std::optional<HandshakeFailure> handshake_failure = socket_->handshake_failure();
    if (handshake_failure == HandshakeFailure::handshake && retry_with_another_key()) return;
    if (!handshake_failure || !handlers_.on_handshake_failed)
      return close(heard_ ? "the connection closed" : "nothing answers");
    const auto self = shared_from_this();
    abandon();
    obstacle_.reset();
    if (!std::exchange(closed_, true)) handlers_.on_handshake_failed(*handshake_failure);
  }

  // Counts intervals rather than time, so a stall of our own counts as one.
  void watch_silence() {
    if (time_left_ <= Duration::zero())
      return close(obstacle_ ? obstacle_->message : "it has gone silent");
    time_left_ -= keep_alive_interval;
    timer_.after(slowness_ * keep_alive_interval, [this] { watch_silence(); });
  }

  void close_soon(const std::string& reason) {
    abandon();
    timer_.after(Duration::zero(), [this, reason] { close(reason); });
  }

  void close(const std::string& reason) {
    const auto self = shared_from_this();
    abandon();
    if (!std::exchange(closed_, true)) handlers_.on_closed(reason);
  }

  Loop& loop_;
  Handlers handlers_;
  std::optional<Credentials> credentials_;
  Timer timer_;
  Duration time_left_;  // Until it counts as silent.
  int slowness_ = 1;
  Address address_;
  std::optional<HostWatch> host_;  // Until the other side is heard.
  std::string dialed_host_;
  std::optional<Error> obstacle_;
  Channel channel_;
  std::optional<Socket> socket_;
  std::vector<PublicKey> failed_keys_;
  std::optional<std::vector<wire::Frame>> replay_;  // All that was sent, until it is heard.
  std::size_t replay_bytes_ = 0;
  bool heard_ = false;
  bool closed_ = false;
};

Dialer::Dialer(Loop& loop, const std::string& endpoint, Handlers handlers,
               const std::optional<Credentials>& credentials, Duration timeout)
    : impl_(std::make_shared<Impl>(loop, std::move(handlers), credentials, timeout)) {
  impl_->dial(endpoint);
}

Dialer::~Dialer() { impl_->abandon(); }
void Dialer::set_handlers(Handlers handlers) { impl_->set_handlers(std::move(handlers)); }
void Dialer::set_quiet(bool is_quiet) { impl_->set_quiet(is_quiet); }
bool Dialer::is_heard() const { return impl_->is_heard(); }
void Dialer::send(const wire::Frame& frame) { impl_->send(frame); }
void Dialer::flush() { impl_->flush(); }
const std::optional<Error>& Dialer::obstacle() const { return impl_->obstacle(); }

}  // namespace tanist::transport
