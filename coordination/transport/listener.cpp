#include "coordination/transport/listener.hpp"

#include <algorithm>

#include "coordination/wire/level_one.hpp"

namespace tanist::transport {
namespace {

// ZeroMQ reports that a descriptor was closed a little before a send would show it, and the number
// may be in use again by then. So each connection that has had it is probed for a while.
constexpr Duration probe_interval = 1ms;
constexpr int probes_per_suspect = 20;

}  // namespace

Listener::Listener(Loop& loop, Limits limits, Handlers handlers)
    : loop_(loop),
      limits_(std::move(limits)),
      handlers_(std::move(handlers)),
      keep_alive_timer_(loop),
      probe_timer_(loop) {}

Result<> Listener::listen(const Address& address, std::optional<ServerAuth> auth) {
  TRY(accepted_.open(address.port));
  auto socket = Socket::listen(
      loop_, address,
      {.on_packet = [this](const std::string& route,
                           Bytes packet) { on_packet(route, std::move(packet)); },
       .on_disconnect = [] {},
       .on_socket = [this](int descriptor, bool is_open) { on_socket(descriptor, is_open); }},
      std::move(auth));
  TRY(socket);
  socket_.emplace(std::move(*socket));
  keep_alive();
  return {};
}

void Listener::on_socket(int descriptor, bool is_open) {
  if (!is_open) {
    for (auto next = by_descriptor_.lower_bound({descriptor, {}});
         next != by_descriptor_.end() && next->first == descriptor; ++next)
      suspect(next->second);
    return accepted_.on_disconnected(descriptor);
  }
  accepted_.on_accepted(descriptor, awake_);
  closed_idle_.evicted += accepted_.shut_down_beyond(limits_.sockets);
}

Result<> Listener::admit_client(ConnectionId connection, bool is_quiet) {
  if (clients_.size() >= limits_.clients && !clients_.contains(connection)) {
    // One that only stands ready makes room for one that has work.
    const auto quiet = std::ranges::find_if(
        clients_, [this](ConnectionId one) { return sources_.at(one).is_quiet; });
    if (is_quiet || quiet == clients_.end()) return too_many_clients();
    const ConnectionId evicted = *quiet;
    hang_up(evicted, "");
    loop_.post(
        [this, evicted] { handlers_.on_closed(evicted, fail(Errc::unreachable, "it made room")); });
  }
  clients_.insert(connection);
  sources_.at(connection).is_quiet = is_quiet;
  // Its dialer should not have to wait for a probe to know that it is in.
  if (is_quiet) std::ignore = channels_.at(connection).send_packet(*socket_, {});
  hold(connection);
  return {};
}

void Listener::admit_peer(ConnectionId connection) {
  clients_.erase(connection);
  hold(connection);
}

void Listener::hold(ConnectionId connection) {
  Source& source = sources_.at(connection);
  if (!std::exchange(source.is_held, true)) accepted_.hold(source.descriptor);
}

Error Listener::too_many_clients() const {
  return fail(Errc::refused, "this broker has its limit of {} connections from clients ({})",
              limits_.clients, limits_.set_by);
}

void Listener::set_limits(Limits limits) {
  limits_ = std::move(limits);
  while (clients_.size() > limits_.clients) {
    const ConnectionId newest = *clients_.rbegin();
    hang_up(newest, too_many_clients().message);
    loop_.post([this, newest] { handlers_.on_closed(newest, too_many_clients()); });
  }
}

std::vector<ConnectionId> Listener::connections() const {
  std::vector<ConnectionId> open;
  open.reserve(channels_.size());
  for (const auto& [connection, channel] : channels_) open.push_back(connection);
  return open;
}

void Listener::on_packet(const std::string& route, Bytes packet) {
  const auto known = by_route_.find(route);
  if (known == by_route_.end()) return on_first_packet(route, packet);

  const ConnectionId connection = known->second;
  if (key_of(connection) != socket_->sender())
    return close(connection, fail(Errc::refused, "another key has taken its routing id"));
  if (!sources_.at(connection).has_preamble) return on_preamble(connection, packet);
  channels_.at(connection).receive(std::move(packet));
  handlers_.on_heard(connection);
  read_frames(connection);
  account(connection);
  while (partial_bytes_ > partial_pool_bytes) {
    const auto quietest = std::ranges::min_element(
        partials_, {}, [](const auto& partial) { return partial.second.heard; });
    close(quietest->first, fail(Errc::refused, "too many large messages are arriving at once"));
  }
}

void Listener::account(ConnectionId connection) {
  if (const auto before = partials_.extract(connection)) partial_bytes_ -= before.mapped().bytes;
  const auto channel = channels_.find(connection);
  if (channel == channels_.end() || channel->second.unread_bytes() == 0) return;
  partials_[connection] = {channel->second.unread_bytes(), ++packets_};
  partial_bytes_ += channel->second.unread_bytes();
}

void Listener::read_frames(ConnectionId connection) {
  while (channels_.contains(connection)) {
    const auto frame = channels_.at(connection).next_frame();
    if (!frame) return close(connection, frame.error());
    if (!*frame) return;
    handlers_.on_frame(connection, **frame);
  }
}

void Listener::on_first_packet(const std::string& route, const Bytes& packet) {
  const std::optional<wire::Offer> offer = wire::decode_offer(packet);
  if (!offer && !wire::preamble_version(packet.view())) return;

  const ConnectionId connection{++connections_};
  channels_.try_emplace(connection, route, socket_->sender());
  by_route_.emplace(route, connection);
  sources_.emplace(connection,
                   Source{socket_->source(), offer.value_or(wire::level_one::implied_offer())});
  by_descriptor_.emplace(socket_->source(), connection);
  // It may have ended already, with its last packets still to be read.
  if (!accepted_.is_open(socket_->source())) suspect(connection);
  if (!offer) on_preamble(connection, packet);
}

void Listener::on_preamble(ConnectionId connection, const Bytes& packet) {
  const std::uint16_t version = wire::preamble_version(packet.view()).value_or(0);
  sources_.at(connection).has_preamble = true;
  if (version == wire::wire_version) return;
  close(connection, fail(Errc::refused, "this broker speaks wire format {}, not {}",
                         wire::wire_version, version));
}

Level Listener::level_of(ConnectionId connection) const {
  const auto source = sources_.find(connection);
  return source == sources_.end() ? highest_level
                                  : std::min(source->second.offer.level, highest_level);
}

void Listener::send(ConnectionId connection, const wire::Frame& frame) {
  const auto channel = channels_.find(connection);
  if (channel == channels_.end()) return;
  channel->second.queue(frame);
  unflushed_.insert(connection);
}

void Listener::flush() {
  for (const ConnectionId connection : std::exchange(unflushed_, {})) {
    if (const Result<> flushed = channels_.at(connection).flush(*socket_); !flushed) {
      close_soon(connection, flushed.error());
    }
  }
}

void Listener::hang_up(ConnectionId connection, const std::string& reason) {
  const auto channel = channels_.find(connection);
  if (channel == channels_.end()) return;
  channel->second.queue_farewell(reason);
  std::ignore = channel->second.flush(*socket_);
  forget(connection);
}

void Listener::forget(ConnectionId connection) {
  by_route_.erase(channels_.at(connection).route());
  channels_.erase(connection);
  unflushed_.erase(connection);
  clients_.erase(connection);
  suspects_.erase(connection);
  const Source source = sources_.extract(connection).mapped();
  if (source.is_held) accepted_.release(source.descriptor, awake_);
  by_descriptor_.erase({source.descriptor, connection});
  account(connection);
}

void Listener::close(ConnectionId connection, const Error& why) {
  hang_up(connection, why.message);
  handlers_.on_closed(connection, why);
}

void Listener::close_soon(ConnectionId connection, const Error& why) {
  forget(connection);
  loop_.post([this, connection, why] { handlers_.on_closed(connection, why); });
}

void Listener::probe(ConnectionId connection) {
  if (const Result<> sent = channels_.at(connection).send_packet(*socket_, {}); !sent)
    close_soon(connection, sent.error());
}

void Listener::suspect(ConnectionId connection) {
  if (suspects_.empty()) probe_timer_.after(probe_interval, [this] { probe_suspects(); });
  suspects_[connection] = probes_per_suspect;
}

void Listener::probe_suspects() {
  for (const auto& [connection, probes] : std::exchange(suspects_, {})) {
    if (probes > 1) suspects_.emplace(connection, probes - 1);
    probe(connection);
  }
  if (!suspects_.empty()) probe_timer_.after(probe_interval, [this] { probe_suspects(); });
}

void Listener::keep_alive() {
  closed_idle_.timed_out += accepted_.shut_down_idle_since(awake_ - limits_.idle_time);
  closed_idle_.evicted += accepted_.shut_down_beyond(limits_.sockets);
  awake_ += keep_alive_interval;
  const auto round = static_cast<std::uint64_t>(awake_.time_since_epoch() / keep_alive_interval);
  for (const ConnectionId connection : connections()) {
    if (!sources_.at(connection).is_quiet || (round + raw(connection)) % quiet_factor == 0)
      probe(connection);
  }
  keep_alive_timer_.after(keep_alive_interval, [this] { keep_alive(); });
}

}  // namespace tanist::transport
