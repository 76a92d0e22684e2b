#include "broker/server/peers.hpp"

#include "broker/server/monitoring/log.hpp"

namespace tanist::server {
namespace {

constexpr Duration redial_interval = 100ms;

/// In a row. One may only mean that the peer has died just then.
constexpr int first_warned_failure = 3;
constexpr int failures_per_warning = 600;

}  // namespace

void Peers::set_endpoint(BrokerId peer, const std::string& endpoint) {
  for (const wire::Lane lane : {wire::Lane::control, wire::Lane::bulk}) {
    Link& link = links_.try_emplace({peer, lane}, loop_).first->second;
    if (std::exchange(link.endpoint, endpoint) != endpoint) link.dialer.reset();
    dial({peer, lane});
  }
}

void Peers::forget(BrokerId peer) {
  std::erase_if(links_, [peer](const auto& link) { return link.first.first == peer; });
}

void Peers::redial(BrokerId peer, wire::Lane lane) {
  const auto link = links_.find({peer, lane});
  if (link == links_.end()) return;
  link->second.dialer.reset();
  dial(link->first);
}

void Peers::dial(Key key) {
  Link& link = links_.at(key);
  if (link.dialer) return;
  const auto retry = [this, key, &link] {
    link.dialer.reset();
    link.redial.after(redial_interval, [this, key] { dial(key); });
  };
  const auto on_handshake_failed = [retry, key, &link](transport::HandshakeFailure) {
    if (++link.handshake_failures % failures_per_warning == first_warned_failure &&
        key.second == wire::Lane::control) {
      monitoring::log(monitoring::Subject::peer, spdlog::level::warn,
                      fmt::format("broker {} breaks off the handshake; all brokers need the same "
                                  "--key-file, or none, and room for connections",
                                  key.first),
                      {{"peer", raw(key.first)}});
    }
    retry();
  };
  const auto on_closed = [this, retry, key, &link](const std::string&) {
    if (key.second == wire::Lane::control) log_obstacle(key.first);
    link.handshake_failures = 0;
    retry();
  };
  const auto on_frames = [this](std::span<const wire::Frame> frames) {
    const Result<wire::Reply> reply = wire::decode_reply(frames.front());
    if (reply && std::holds_alternative<wire::Removed>(*reply)) on_removed_();
  };
  link.dialer.emplace(loop_, link.endpoint,
                      transport::Dialer::Handlers{on_frames, on_closed, on_handshake_failed},
                      credentials_);

  wire::PeerHello hello = hello_;
  std::tie(hello.to, hello.lane) = key;
  link.dialer->send(wire::encode(wire::Request(hello), Level::one));
  link.dialer->flush();
}

void Peers::log_obstacle(BrokerId peer) {
  Link& link = links_.at({peer, wire::Lane::control});
  const std::optional<Error>& obstacle = link.dialer->obstacle();
  // A peer that refuses us logs its reason itself.
  const std::string cause = obstacle && obstacle->code == Errc::io ? obstacle->message : "";
  if (std::exchange(link.obstacle, cause) == cause || cause.empty()) return;
  monitoring::log(monitoring::Subject::peer, spdlog::level::warn,
                  fmt::format("cannot dial broker {}: {}", peer, cause), {{"peer", raw(peer)}});
}

void Peers::send(BrokerId peer, const wire::PeerMessage& message, Level level) {
  const auto link = links_.find({peer, wire::lane_of(message)});
  if (link != links_.end() && link->second.dialer)
    link->second.dialer->send(wire::encode(message, level));
}

void Peers::flush() {
  for (auto& [key, link] : links_) {
    if (link.dialer) link.dialer->flush();
  }
}

}  // namespace tanist::server
