#include "broker/server/server.hpp"

#include <malloc.h>

#include <spdlog/spdlog.h>

#include "broker/server/accept_filter.hpp"

namespace tanist::server {
namespace {

using monitoring::Subject;

constexpr Duration full_disk_retry = 100ms;
constexpr Duration longest_handover = 1s;
constexpr Duration idle_report_interval = 1s;

node::Config config_of(const Settings& settings, const Identity& identity) {
  node::Config config = settings.node;
  config.cluster = identity.cluster;
  config.replication.initial = {identity.level, identity.voters};
  config.replication.seed = fresh_random();
  return config;
}

/// Small entries leave holes all over the heap, which the allocator does not give back by itself.
bool retires_many_entries(const node::Task& task) {
  const storage::Retirement* retirement = node::retirement_of(task);
  return retirement != nullptr &&
         std::ranges::any_of(retirement->segments,
                             [](const auto& segment) { return segment.slots.size() > 10'000; });
}

}  // namespace

Server::Server(const Dependencies& dependencies, storage::Recovered recovered, topics::State state,
               std::function<void(Result<>)> on_stopped)
    : deps_(dependencies),
      on_stopped_(std::move(on_stopped)),
      node_(config_of(deps_.settings, deps_.identity), std::move(recovered), std::move(state)),
      peers_(deps_.loop,
             {.cluster = deps_.identity.cluster,
              .from = deps_.settings.id(),
              .endpoint = deps_.settings.advertise.endpoint(),
              .http = deps_.monitor.address()},
             deps_.settings.credentials,
             [this] { on_stopped_(zk::removed_error(deps_.settings.id())); }),
      ticker_(deps_.loop),
      slice_timer_(deps_.loop),
      write_retry_(deps_.loop),
      free_space_(deps_.disk, deps_.settings.min_free_bytes),
      task_disk_(deps_.disk.for_another_thread()),
      writer_(deps_.loop),
      tasks_(deps_.loop) {
  deps_.disk.wait_for_descriptors(true);
  node_.on_endpoint(deps_.settings.id(), deps_.settings.advertise.endpoint());
  tick();
}

node::Node& Server::node() {
  if (!std::exchange(will_flush_, true)) {
    node_.set_time(steady_now(), wall_now());
    deps_.loop.defer([this] { flush(); });
  }
  return node_;
}

void Server::tick() {
  if (const bool has_room = free_space_.has_room();
      std::exchange(had_room_, has_room) != has_room) {
    node().set_room(has_room);
    spdlog::warn(has_room ? "the disk has room again" : "the disk is nearly full (--min-free)");
  }
  node().set_zookeeper(deps_.coordinator.is_connected());
  node().set_max_connections(deps_.listener.limits().clients);
  node().set_topic_table_wanted(deps_.monitor.exporter().wants_topic_table());
  node().tick();
  count_idle_connections();
  monitoring::log_omissions();
  ticker_.after(node::Node::tick_interval, [this] { tick(); });
}

void Server::count_idle_connections() {
  if (steady_now() < count_idle_at_) return;
  count_idle_at_ = steady_now() + idle_report_interval;
  auto [timed_out, evicted] = deps_.listener.closed_idle();
  evicted += refused_connections();
  const transport::Listener::Limits& limits = deps_.listener.limits();
  if (const auto more = timed_out - std::exchange(counts_.timed_out_connections, timed_out)) {
    monitoring::log(
        Subject::client, spdlog::level::warn,
        fmt::format(
            "closed {} connection(s) that said no hello, or stayed after a farewell, for {}", more,
            format_duration(limits.idle_time)));
  }
  if (const auto more = evicted - std::exchange(counts_.evicted_connections, evicted)) {
    monitoring::log(
        Subject::client, spdlog::level::warn,
        fmt::format(
            "closed {} idle connection(s) early, since there is room for only {} in all ({})", more,
            limits.sockets, limits.set_by));
  }
}

void Server::on_heard(ConnectionId connection) {
  const auto peer = peer_connections_.find(connection);
  if (peer == peer_connections_.end()) return node().on_heard(connection);
  if (deps_.listener.is_within_large_frame(connection)) node().on_bulk_heard(peer->second.from);
}

void Server::on_frame(ConnectionId connection, const wire::Frame& frame) {
  if (const Result<> received = receive(connection, frame); !received) {
    deps_.listener.hang_up(connection, received.error().message);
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
  if (std::holds_alternative<wire::Hello>(*request) ||
      std::holds_alternative<wire::ReaderHello>(*request) ||
      std::holds_alternative<wire::WarmHello>(*request) ||
      std::holds_alternative<wire::StatusHello>(*request))
    return admit_client(connection, *request);
  // A turn of the loop may be long, and no message may be stamped earlier than it was sent.
  if (std::holds_alternative<wire::Publish>(*request)) node().set_time(steady_now(), wall_now());
  node().on_request(connection, *request);
  return {};
}

void Server::on_closed(ConnectionId connection, const Error& why) {
  if (why.code != Errc::unreachable) log_dropped_connection(why.message);
  if (const auto peer = peer_connections_.extract(connection)) {
    if (peer.mapped().lane != wire::Lane::control) return;
    const BrokerId lost = peer.mapped().from;
    monitoring::log(Subject::peer, spdlog::level::warn,
                    fmt::format("lost the connection from broker {}", lost), {{"peer", raw(lost)}});
    node().on_peer_lost(lost);
    if (!node_.members().is_member(lost)) peers_.forget(lost);  // It dials us if it returns.
  } else {
    node().on_closed(connection);
  }
}

void Server::log_dropped_connection(const std::string& reason) {
  ++counts_.dropped_connections;
  monitoring::log(Subject::client, spdlog::level::warn, "dropped a connection: " + reason);
}

void Server::on_endpoint(BrokerId broker, const std::string& endpoint) {
  if (broker == deps_.settings.id() || is_removed(broker)) return;
  node().on_endpoint(broker, endpoint);
  peers_.set_endpoint(broker, endpoint);
  deps_.monitor.on_endpoint(broker, endpoint);
}

void Server::shut_down() {
  if (stop_by_) return;
  stop_by_ = steady_now() + (node().transfer_leadership() ? longest_handover : Duration::zero());
}

void Server::flush() {
  will_flush_ = false;
  node::Effects effects = node_.flush();
  if (effects.fatal) return on_stopped_(*effects.fatal);
  send(effects);  // First: the way through a follower is longer than that to our own disk.
  use_disk(effects);
  follow_configuration();
  use_zookeeper(effects);
  log(effects);
  show();
  if (effects.has_work && !std::exchange(awaits_slice_, true)) {
    slice_timer_.after(node::slice_interval, [this] {
      awaits_slice_ = false;
      node();
    });
  }
  // Until the transferee is heard as leader, it may still need our vote.
  const bool settled = node_.follows_leader() || node_.can_serve();
  if (stop_by_ && (settled || steady_now() >= *stop_by_)) on_stopped_({});
}

void Server::follow_configuration() {
  // One that is not yet in force is old news, which a broker goes through after its start.
  const std::optional<wire::Configuration>& applied = node_.state().configuration();
  if (applied == configuration_ || applied != node_.members()) return;
  if (!configuration_ || configuration_->changed_at != applied->changed_at) {
    monitoring::log(Subject::replication, spdlog::level::info,
                    fmt::format("the cluster is at level {}, with the voters {}{}{}",
                                applied->level, wire::format_ids(applied->voters),
                                applied->learners.empty() ? "" : " and the learners ",
                                wire::format_ids(applied->learners)),
                    {{"epoch", raw(node_.state().last().epoch)}});
  }
  configuration_ = applied;
  deps_.coordinator.set_configuration(node_.state().last().epoch, *applied);

  for (const auto& [connection, hello] : std::map(peer_connections_)) {
    if (is_removed(hello.from)) dismiss_peer(connection);
  }
  for (const BrokerId removed : applied->removed) peers_.forget(removed);

  Identity next = deps_.identity;
  next.level = applied->level;
  next.voters = applied->voters;
  if (next != deps_.identity) save_identity(std::move(next));
}

void Server::save_identity(Identity next) {
  deps_.identity = next;
  // If that fails, the ballot and the log still say all that safety needs.
  tasks_.run([this, next = std::move(next)] { return save(task_disk_, next); },
             [](const Result<>& saved) {
               if (!saved) spdlog::warn("{}", saved.error().message);
             });
}

void Server::log(const node::Effects& effects) {
  for (const std::string& notice : effects.replication.notices) {
    monitoring::log(Subject::replication, spdlog::level::info, notice,
                    {{"epoch", raw(node_.log().ballot().epoch)}});
  }
  for (const std::string& warning : effects.warnings) spdlog::warn("{}", warning);
  for (const node::HandedOver& handover : effects.handovers) monitoring::log(handover);
  for (const auto& [to, reply] : effects.replies) {
    const auto* refusal = std::get_if<wire::Refusal>(&reply);
    if (refusal == nullptr) continue;
    ++counts_.refusals.at(raw(refusal->code));
    monitoring::log(Subject::client, spdlog::level::info, "refused a request: " + refusal->reason);
  }
}

void Server::show() {
  monitoring::Exporter& exporter = deps_.monitor.exporter();
  exporter.show(node_.topic_table());
  if (const std::optional<std::string> name = exporter.wanted_topic())
    exporter.show(node_.view_topic(*name));
  const std::pair status{node_.readiness(), stop_by_.has_value()};
  if (std::exchange(shown_, status) == status && !exporter.wants_snapshot()) return;
  monitoring::Snapshot snapshot{.cluster = deps_.identity.cluster,
                                .unready_reason = stop_by_ ? "it is stopping" : "",
                                .stats = node_.stats(),
                                .counts = counts_,
                                .disk = {free_space_.used_bytes(), free_space_.free_bytes(),
                                         deps_.settings.node.log.budget.bytes},
                                .connections = deps_.listener.count_connections(),
                                .max_client_connections = deps_.listener.limits().clients,
                                .permissions = deps_.keyring.state()};
  snapshot.stats.pools.push_back(
      {"partial_frames", deps_.listener.partial_bytes(), transport::Listener::partial_pool_bytes});
  deps_.monitor.show(std::move(snapshot));
}

void Server::send(const node::Effects& effects) {
  for (const auto& [peer, lane] : effects.replication.redial) peers_.redial(peer, lane);
  for (const auto& [to, message] : effects.replication.send)
    peers_.send(to, message, node_.members().level);
  peers_.flush();
  for (const auto& [to, reply] : effects.replies)
    deps_.listener.send(to, wire::encode(reply, deps_.listener.level_of(to)));
  for (const auto& [connection, reason] : effects.hang_ups) {
    if (!reason.empty()) log_dropped_connection(reason);
    deps_.listener.hang_up(connection, reason);
    node().on_closed(connection);
  }
  deps_.listener.flush();
}

void Server::write(const std::shared_ptr<const storage::WriteJob>& job) {
  writer_.run_urgent(
      [this, job, is_read = node_.can_serve() || node_.has_readers()] {
        const Instant began = steady_now();
        deps_.disk.bypass_cache(!is_read);
        Result<> written = perform(*job, deps_.disk);
        const Duration took = steady_now() - began;
        if (!is_read) deps_.disk.drop_cache();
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
  if (!effects.task) return;
  tasks_.run(
      [this, identity = deps_.identity,
       task = std::make_shared<node::Task>(std::move(*effects.task))] {
        if (std::holds_alternative<storage::InspectJob>(*task))
          std::ignore = restore_if_missing(task_disk_, identity);  // Or else next time.
        const bool frees_much = retires_many_entries(*task);
        if (frees_much) ::malloc_trim(0);
        Result<node::TaskResult> done = node::perform_task(std::move(*task), task_disk_);
        if (frees_much) ::malloc_trim(0);
        return done;
      },
      [this](Result<node::TaskResult> done) { node().on_task_done(std::move(done)); });
}

void Server::use_zookeeper(node::Effects& effects) {
  if (const auto& request = effects.replication.epoch_request) {
    std::optional<zk::IssuedEpoch> next;
    if (request->take) next = {*request->take, request->version};
    deps_.coordinator.request_epoch(next, [this, &loop = deps_.loop, ticket = request->ticket](
                                              const Result<zk::IssuedEpoch>& issued) {
      replication::EpochReply reply{ticket};
      if (issued) reply = {ticket, true, issued->epoch, issued->version};
      loop.post([this, reply] { node().on_epoch(reply); });
    });
  }
  if (const auto epoch = node_.led_epoch(); std::exchange(announced_epoch_, epoch) != epoch) {
    std::optional<zk::LeaderRecord> record;
    if (const Settings& settings = deps_.settings; epoch) {
      record = {deps_.identity.cluster,
                *epoch,
                settings.id(),
                settings.advertise.endpoint(),
                settings.credentials ? settings.credentials->cluster.text() : "",
                node_.members().origin};
    }
    deps_.coordinator.set_leadership(record);
  }
  if (auto& claims = effects.claims) {
    deps_.coordinator.mirror_claims({claims->begins, std::move(claims->changed),
                                     std::move(claims->found), claims->is_complete});
  }
}

}  // namespace tanist::server
