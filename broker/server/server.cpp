#include "broker/server/server.hpp"

#include <spdlog/spdlog.h>

#include "broker/server/accept_filter.hpp"

namespace tanist::server {
namespace {

using watch::Subject;

constexpr Duration full_disk_retry = 100ms;
constexpr Duration longest_handover = 1s;
constexpr Duration idle_report_interval = 1s;

node::Config config_of(const Settings& settings, ClusterId cluster) {
  node::Config config = settings.node;
  config.cluster = cluster;
  config.replication.seed = fresh_random();
  return config;
}

}  // namespace

Server::Server(const Parts& parts, ClusterId cluster, storage::Recovered recovered,
               topics::State state, std::function<void(Result<>)> on_stopped)
    : parts_(parts),
      cluster_(cluster),
      on_stopped_(std::move(on_stopped)),
      node_(config_of(parts.settings, cluster), std::move(recovered), std::move(state)),
      peers_(parts.loop,
             {.cluster = cluster,
              .from = parts.settings.id(),
              .endpoint = parts.settings.advertise.endpoint(),
              .http = parts.lookout.address()},
             parts.settings.credentials),
      ticker_(parts.loop),
      write_retry_(parts.loop),
      room_(parts.disk, parts.settings.min_free_bytes),
      chore_disk_(parts.disk.for_another_thread()),
      writer_(parts.loop),
      chores_(parts.loop) {
  parts.disk.wait_for_descriptors(true);
  node_.on_endpoint(parts.settings.id(), parts.settings.advertise.endpoint());
  tick();
}

node::Node& Server::node() {
  if (!std::exchange(will_flush_, true)) {
    node_.set_time(steady_now(), wall_now());
    parts_.loop.post([this] { flush(); });
  }
  return node_;
}

void Server::tick() {
  if (const bool has_room = room_.has_room(); std::exchange(had_room_, has_room) != has_room) {
    node().set_room(has_room);
    spdlog::warn(has_room ? "the disk has room again" : "the disk is nearly full (--min-free)");
  }
  node().set_zookeeper(parts_.coordinator.is_connected());
  node().tick();
  count_idle_connections();
  watch::log_omissions();
  ticker_.after(node::Node::tick_interval, [this] { tick(); });
}

void Server::count_idle_connections() {
  if (steady_now() < count_idle_at_) return;
  count_idle_at_ = steady_now() + idle_report_interval;
  auto [timed_out, evicted] = parts_.listener.closed_idle();
  evicted += refused_connections();
  const transport::Listener::Limits& limits = parts_.listener.limits();
  if (const auto more = timed_out - std::exchange(counts_.timed_out_connections, timed_out)) {
    watch::log(Subject::client, spdlog::level::warn,
               fmt::format(
                   "closed {} connection(s) that said no hello, or stayed after a farewell, for {}",
                   more, format_duration(limits.idle_time)));
  }
  if (const auto more = evicted - std::exchange(counts_.evicted_connections, evicted)) {
    watch::log(
        Subject::client, spdlog::level::warn,
        fmt::format(
            "closed {} idle connection(s) early, since there is room for only {} in all ({})", more,
            limits.sockets, limits.set_by));
  }
}

void Server::on_heard(ConnectionId connection) {
  const auto peer = peer_connections_.find(connection);
  if (peer == peer_connections_.end()) return node().on_heard(connection);
  if (parts_.listener.is_within_large_frame(connection)) node().on_bulk_heard(peer->second.from);
}

void Server::on_frame(ConnectionId connection, const wire::Frame& frame) {
  if (const Result<> received = receive(connection, frame); !received) {
    parts_.listener.hang_up(connection, received.error().message);
    on_closed(connection, received.error());
  }
}

Result<> Server::receive(ConnectionId connection, const wire::Frame& frame) {
  if (const auto peer = peer_connections_.find(connection); peer != peer_connections_.end()) {
    const auto message = wire::decode_peer_message(frame);
    TRY(message);
    node().on_peer(peer->second.from, *message);
    return {};
  }
  const auto request = wire::decode_request(frame);
  TRY(request);
  if (const auto* hello = std::get_if<wire::PeerHello>(&*request)) {
    return admit_peer(connection, *hello);
  }
  if (const auto* hello = std::get_if<wire::Hello>(&*request))
    return admit_client(connection, *hello);
  node().on_request(connection, *request);
  return {};
}

Result<> Server::admit_client(ConnectionId connection, wire::Hello hello) {
  const std::optional<PublicKey>& key = parts_.listener.key_of(connection);
  const node::SharedRights rights = parts_.keyring.rights_of(key);
  if (!rights) return fail(Errc::refused, "its key is not in the permissions");
  TRY(parts_.listener.admit_client(connection));
  hello.session = parts_.keyring.session_of(key, hello.session);
  node().on_request(connection, hello, rights);
  return {};
}

void Server::on_permissions() {
  for (const ConnectionId connection : parts_.listener.connections())
    node().on_rights(connection, parts_.keyring.rights_of(parts_.listener.key_of(connection)));
}

Result<> Server::admit_peer(ConnectionId connection, const wire::PeerHello& hello) {
  if (!parts_.keyring.is_broker(parts_.listener.key_of(connection)))
    return fail(Errc::refused, "a client's key cannot act as a broker");
  const Settings& settings = parts_.settings;
  if (hello.cluster != cluster_ || hello.to != settings.id() || hello.from == settings.id() ||
      std::ranges::count(settings.voters(), hello.from) == 0) {
    return fail(Errc::refused, "a broker that is not one of this cluster's other voters");
  }
  TRY(parse_endpoint(hello.endpoint));
  if (!hello.http.empty()) TRY(parse_address(hello.http));
  // An earlier connection on the lane is dead, even if TCP has yet to notice.
  std::erase_if(peer_connections_, [&](const auto& earlier) {
    const bool replaced = earlier.second.from == hello.from && earlier.second.lane == hello.lane;
    if (replaced) parts_.listener.hang_up(earlier.first, "");
    return replaced;
  });
  node().on_closed(connection);  // In case it had begun as a client's.
  parts_.listener.admit_peer(connection);
  peer_connections_.emplace(connection, hello);
  parts_.lookout.on_http(hello.from, hello.http);
  if (hello.lane == wire::Lane::control) {
    watch::log(Subject::peer, spdlog::level::info,
               fmt::format("broker {} has connected, from {}", hello.from, hello.endpoint),
               {{"peer", raw(hello.from)}});
  }
  on_endpoint(hello.from, hello.endpoint);
  return {};
}

void Server::on_closed(ConnectionId connection, const Error& why) {
  if (why.code != Errc::unreachable) complain(why.message);
  if (const auto peer = peer_connections_.extract(connection)) {
    if (peer.mapped().lane != wire::Lane::control) return;
    const BrokerId lost = peer.mapped().from;
    watch::log(Subject::peer, spdlog::level::warn,
               fmt::format("lost the connection from broker {}", lost), {{"peer", raw(lost)}});
    node().on_peer_lost(lost);
  } else {
    node().on_closed(connection);
  }
}

void Server::complain(const std::string& reason) {
  ++counts_.dropped_connections;
  watch::log(Subject::client, spdlog::level::warn, "dropped a connection: " + reason);
}

void Server::on_endpoint(BrokerId broker, const std::string& endpoint) {
  if (broker == parts_.settings.id()) return;
  node().on_endpoint(broker, endpoint);
  peers_.set_endpoint(broker, endpoint);
  parts_.lookout.on_endpoint(broker, endpoint);
}

void Server::shut_down() {
  if (stop_by_) return;
  stop_by_ = steady_now() + (node().hand_over() ? longest_handover : Duration::zero());
}

void Server::flush() {
  will_flush_ = false;
  node::Effects effects = node_.flush();
  if (effects.fatal) return on_stopped_(*effects.fatal);
  send(effects);  // First: the way through a follower is longer than that to our own disk.
  use_disk(effects);
  use_zookeeper(effects);
  log(effects);
  show();
  // Until the heir is heard as leader, it may still need our vote.
  const bool settled = node_.follows_leader() || node_.can_serve();
  if (stop_by_ && (settled || steady_now() >= *stop_by_)) on_stopped_({});
}

void Server::log(const node::Effects& effects) {
  for (const std::string& notice : effects.replication.notices) {
    watch::log(Subject::replication, spdlog::level::info, notice,
               {{"epoch", raw(node_.log().ballot().epoch)}});
  }
  for (const std::string& warning : effects.warnings) spdlog::warn("{}", warning);
  for (const node::HandedOver& handover : effects.handovers) watch::log(handover);
  for (const auto& [to, reply] : effects.replies) {
    const auto* refusal = std::get_if<wire::Refusal>(&reply);
    if (refusal == nullptr) continue;
    ++counts_.refusals.at(raw(refusal->ground));
    watch::log(Subject::client, spdlog::level::info, "refused a request: " + refusal->reason);
  }
}

void Server::show() {
  const std::pair standing{node_.readiness(), stop_by_.has_value()};
  if (std::exchange(shown_, standing) == standing && !parts_.lookout.wants_snapshot()) return;
  watch::Snapshot snapshot{
      .cluster = cluster_,
      .hindrance = stop_by_ ? "it is stopping" : "",
      .vitals = node_.vitals(),
      .counts = counts_,
      .disk = {room_.used_bytes(), room_.free_bytes(), parts_.settings.node.log.budget.bytes},
      .connections = parts_.listener.count_connections(),
      .max_client_connections = parts_.listener.limits().clients,
      .permissions = parts_.keyring.state()};
  snapshot.vitals.pools.push_back(
      {"partial_frames", parts_.listener.partial_bytes(), transport::Listener::partial_pool_bytes});
  parts_.lookout.show(std::move(snapshot));
}

void Server::send(const node::Effects& effects) {
  for (const auto& [peer, lane] : effects.replication.redial) peers_.redial(peer, lane);
  for (const auto& [to, message] : effects.replication.send) peers_.send(to, message);
  peers_.flush();
  for (const auto& [to, reply] : effects.replies) parts_.listener.send(to, wire::encode(reply));
  for (const auto& [connection, reason] : effects.hang_ups) {
    if (!reason.empty()) complain(reason);
    parts_.listener.hang_up(connection, reason);
    node().on_closed(connection);
  }
  parts_.listener.flush();
}

void Server::write(const std::shared_ptr<const storage::WriteJob>& job) {
  writer_.run(
      [this, job, leads = node_.can_serve()] {
        const Instant began = steady_now();
        Result<> written = perform(*job, parts_.disk);
        const Duration took = steady_now() - began;
        if (!leads) parts_.disk.drop_cache();  // Nobody reads a follower's log.
        return std::pair(std::move(written), took);
      },
      [this, job](const std::pair<Result<>, Duration>& outcome) {
        const auto& [written, took] = outcome;
        if (written) {
          counts_.syncs.add(took);
          return node().on_written();
        }
        if (written.error().code != Errc::full) return on_stopped_(written);
        write_retry_.after(full_disk_retry, [this, job] { write(job); });
      });
}

void Server::use_disk(node::Effects& effects) {
  if (effects.write) write(std::make_shared<storage::WriteJob>(std::move(*effects.write)));
  if (!effects.chore) return;
  chores_.run(
      [this, chore = std::make_shared<storage::Chore>(std::move(*effects.chore))] {
        if (std::holds_alternative<storage::InspectJob>(*chore))
          std::ignore = restore_if_missing(chore_disk_, parts_.identity);  // Or else next time.
        return perform(std::move(*chore), chore_disk_);
      },
      [this](Result<storage::ChoreDone> done) { node().on_chore_done(std::move(done)); });
}

void Server::use_zookeeper(node::Effects& effects) {
  if (const auto& request = effects.replication.epoch_request) {
    std::optional<zk::IssuedEpoch> next;
    if (request->take) next = {*request->take, request->version};
    parts_.coordinator.request_epoch(next, [this, &loop = parts_.loop, ticket = request->ticket](
                                               const Result<zk::IssuedEpoch>& issued) {
      replication::EpochReply reply{ticket};
      if (issued) reply = {ticket, true, issued->epoch, issued->version};
      loop.post([this, reply] { node().on_epoch(reply); });
    });
  }
  if (const auto epoch = node_.led_epoch(); std::exchange(announced_epoch_, epoch) != epoch) {
    std::optional<zk::LeaderRecord> record;
    if (const Settings& settings = parts_.settings; epoch) {
      record = {cluster_, *epoch, settings.id(), settings.advertise.endpoint(),
                settings.credentials ? settings.credentials->cluster.text() : ""};
    }
    parts_.coordinator.set_leadership(record);
  }
  if (effects.claims) {
    parts_.coordinator.mirror_claims(std::move(effects.claims->topics), effects.claims->complete);
  }
}

}  // namespace tanist::server
