#include "broker/server/peers.hpp"

#include "broker/server/watch/log.hpp"

namespace tanist::server {
namespace {

constexpr Duration redial_interval = 100ms;

/// In a row. One may only mean that the peer has died just then.
constexpr int first_warned_rebuff = 3;
constexpr int rebuffs_per_warning = 600;

}  // namespace

void Peers::set_endpoint(BrokerId peer, const std::string& endpoint) {
  for (const wire::Lane lane : {wire::Lane::control, wire::Lane::bulk}) {
    Line& line = lines_.try_emplace({peer, lane}, loop_).first->second;
    if (std::exchange(line.endpoint, endpoint) != endpoint) line.dialer.reset();
    dial({peer, lane});
  }
}

void Peers::redial(BrokerId peer, wire::Lane lane) {
  const auto line = lines_.find({peer, lane});
  if (line == lines_.end()) return;
  line->second.dialer.reset();
  dial(line->first);
}

void Peers::dial(Key key) {
  Line& line = lines_.at(key);
  if (line.dialer) return;
  const auto retry = [this, key, &line] {
    line.dialer.reset();
    line.redial.after(redial_interval, [this, key] { dial(key); });
  };
  const auto on_rebuffed = [retry, key, &line](transport::Rebuff) {
    if (++line.rebuffs % rebuffs_per_warning == first_warned_rebuff &&
        key.second == wire::Lane::control) {
      watch::log(watch::Subject::peer, spdlog::level::warn,
                 fmt::format("broker {} breaks off the handshake; all brokers need the same "
                             "--key-file, or none, and room for connections",
                             key.first),
                 {{"peer", raw(key.first)}});
    }
    retry();
  };
  const auto on_closed = [this, retry, key, &line](const std::string&) {
    if (key.second == wire::Lane::control) log_obstacle(key.first);
    line.rebuffs = 0;
    retry();
  };
  line.dialer.emplace(loop_, line.endpoint,
                      transport::Dialer::Handlers{[](auto) {}, on_closed, on_rebuffed},
                      credentials_);

  wire::PeerHello hello = hello_;
  std::tie(hello.to, hello.lane) = key;
  line.dialer->send(wire::encode(wire::Request(hello)));
  line.dialer->flush();
}

void Peers::log_obstacle(BrokerId peer) {
  Line& line = lines_.at({peer, wire::Lane::control});
  const std::optional<Error>& obstacle = line.dialer->obstacle();
  // A peer that refuses us logs its reason itself.
  const std::string cause = obstacle && obstacle->code == Errc::io ? obstacle->message : "";
  if (std::exchange(line.obstacle, cause) == cause || cause.empty()) return;
  watch::log(watch::Subject::peer, spdlog::level::warn,
             fmt::format("cannot dial broker {}: {}", peer, cause), {{"peer", raw(peer)}});
}

void Peers::send(BrokerId peer, const wire::PeerMessage& message) {
  const auto line = lines_.find({peer, wire::lane_of(message)});
  if (line != lines_.end() && line->second.dialer) line->second.dialer->send(wire::encode(message));
}

void Peers::flush() {
  for (auto& [key, line] : lines_) {
    if (line.dialer) line.dialer->flush();
  }
}

}  // namespace tanist::server
