#include "client/mqtt/core/gateway.hpp"

#include "coordination/base/names.hpp"

namespace tanist::mqtt {
namespace {

constexpr Duration heartbeat_interval = 500ms;

/// Beyond this without its heartbeat, the others may have taken it for dead.
constexpr Duration doubt_after = heartbeat_interval * SessionTable::fatal_heartbeats;

/// Its clients are then better off elsewhere, where their wills may have been sent already.
constexpr Duration give_up_after = 30s;

/// Connections beyond the limit, which are kept only to be told so.
constexpr std::size_t spare_connections = 64;

constexpr Duration prune_interval = 10s;

/// A group can be deleted only once its workers have left, on every gateway.
constexpr Duration eager_pruning = 1s;

/// Whose session a record concerns, if a connection here may have to act on it.
std::optional<std::string> client_concerned(const Change& change) {
  if (const auto* connected = std::get_if<Connected>(&change)) return connected->client_id;
  if (const auto* gone = std::get_if<Disconnected>(&change)) return gone->connection.client_id;
  if (const auto* will = std::get_if<WillSettled>(&change)) return will->connection.client_id;
  return std::nullopt;
}

}  // namespace

Gateway::Gateway(Settings settings, Cluster& cluster, Authenticator& users, Stats& stats,
                 Checkpoint checkpoint, Instant now)
    : settings_(std::move(settings)),
      users_(users),
      state_(std::move(checkpoint)),
      context_{settings_.limits,
               cluster,
               stats,
               settings_.warn,
               Random(settings_.seed),
               state_.table,
               {cluster, GatewayId{settings_.seed}},
               {cluster, settings_.relayed},
               {cluster, [this] { request_run(); }},
               now},
      wills_(context_, [this] { request_run(); }),
      hooks_{[this](Connection& connection) {
               awake_.push_back(&connection);
               request_run();
             },
             [this](Connection& connection) {
               Connection* earlier =
                   std::exchange(sessions_[connection.key().client_id], &connection);
               if (earlier != nullptr) connection.follow(*earlier);
             }} {
  send_heartbeat();
}

void Gateway::request_run() {
  if (!std::exchange(is_run_requested_, true)) settings_.request_run();
}

bool Gateway::is_serving() const {
  return has_joined_ && context_.now - heartbeat_at_ < doubt_after;
}

Connection* Gateway::find(const std::string& client_id) const {
  const auto found = sessions_.find(client_id);
  return found == sessions_.end() ? nullptr : found->second;
}

void Gateway::accept(std::unique_ptr<Stream> stream) {
  const std::size_t most = context_.limits.max_connections;
  if (connections_.size() >= most + spare_connections) {
    ++context_.stats.closes[raw(Reason::server_busy)];
    return;
  }
  Answer refusal;
  if (!is_serving()) refusal = {Reason::server_unavailable, "the gateway cannot reach the cluster"};
  if (connections_.size() >= most) {
    refusal = {
        Reason::server_busy,
        fmt::format("the gateway has its limit of {} connections (--max-connections)", most)};
  }
  auto connection =
      std::make_shared<Connection>(context_, users_, hooks_, std::move(stream), refusal);
  places_.emplace(connection.get(), connections_.insert(connections_.end(), connection));
}

void Gateway::on_record(std::string_view bytes, const Place& place) {
  if (loss_) return;
  Result<Record> record = state_.take(bytes, place);
  if (!record) {
    return context_.warn(fmt::format("passing over offset {} of {}, which is {}", place.offset,
                                     mqtt_journal_topic, record.error().message));
  }
  std::visit([&](auto& each) { on(each, place); }, *record);
  request_run();
}

void Gateway::on(Numbered& record, const Place& place) {
  SessionTable& table = state_.table;
  const GatewayId id = context_.journal.id();
  const bool is_own = record.gateway == id;
  const std::optional<std::string> client_id = client_concerned(record.change);
  const std::optional<Applied> applied = table.apply(std::move(record), place);
  if (!applied) return;
  if (has_joined_ && !table.gateways().contains(id)) {
    loss_ = "the other gateways have taken this one for dead";
    return;
  }
  if (Connection* connection = client_id ? find(*client_id) : nullptr) {
    if (table.find(connection->key()) == nullptr)
      connection->fail({Reason::session_taken_over, "its client id has connected again"});
    connection->wake();
  }
  if (is_own) context_.journal.on_applied(*applied);
}

void Gateway::on(Dealt& record, const Place& place) {
  Connection* connection = find(record.client_id);
  const Applied applied = state_.table.apply(std::move(record), place);
  if (connection != nullptr && applied.is_accepted) connection->on_dealt(applied.id);
}

void Gateway::run() {
  is_run_requested_ = false;
  if (loss_) return;
  for (Connection* connection : std::exchange(awake_, {})) {
    connection->run();
    if (!connection->is_finished()) continue;
    std::erase(awake_, connection);
    Connection* latest = find(connection->key().client_id);
    if (latest == connection) sessions_.erase(connection->key().client_id);
    if (latest != connection && latest != nullptr) latest->wake();
    connections_.erase(places_.extract(connection).mapped());
  }
  context_.groups.deal();
  wills_.advance();
}

void Gateway::tick() {
  if (loss_) return;
  if (context_.now - heartbeat_at_ > give_up_after) {
    loss_ = fmt::format("the cluster has not answered for {}", format_duration(give_up_after));
    return;
  }
  if (std::exchange(must_send_again_, false)) context_.journal.send_again();
  if (!is_heartbeat_out_ && context_.now - heartbeat_at_ >= heartbeat_interval) send_heartbeat();
  for (const auto& connection : connections_) connection->tick();
  if (!is_serving()) return;
  take_snapshot();
  prune_groups();
  request_run();
}

/// One at a time, or those that have queued up in a failover would make the others seem dead.
void Gateway::send_heartbeat() {
  is_heartbeat_out_ = true;
  heartbeat_at_ = context_.now;
  context_.journal.append(Heartbeat{}, [this](const Applied&) {
    has_joined_ = true;
    is_heartbeat_out_ = false;
    heartbeat_at_ = context_.now;
  });
}

void Gateway::take_snapshot() {
  const SessionTable& table = context_.table;
  const GatewayId id = context_.journal.id();
  if (table.gateways().begin()->first != id ||
      state_.bytes_since_snapshot <
          std::max(settings_.least_snapshot_interval_bytes, 2 * table.bytes()))
    return;
  state_.bytes_since_snapshot = 0;
  context_.cluster.save_snapshot(id, state_.next, table.snapshot());
}

void Gateway::prune_groups() {
  const auto& shares = context_.table.shares();
  if (std::exchange(known_shares_, shares.size()) > shares.size())
    prune_until_ = context_.now + eager_pruning;
  if (context_.now >= prune_until_ && context_.now < next_prune_) return;
  next_prune_ = context_.now + prune_interval;
  std::set<Share> kept;
  for (const auto& [share, sessions] : shares) kept.insert(share);
  context_.cluster.keep_only_groups(std::move(kept), context_.table.last_place().entry);
}

void Gateway::on_users_changed() {
  for (const auto& connection : connections_) {
    if (connection->user() && !users_.is_current(connection->user())) connection->revoke();
  }
}

void Gateway::shut_down(const Answer& answer) {
  for (const auto& connection : connections_) connection->abandon(answer);
}

void Gateway::update_stats() {
  Stats& stats = context_.stats;
  const SessionTable& table = context_.table;
  stats.is_serving = is_serving();
  stats.connections = connections_.size();
  stats.claims = context_.claims.count();
  stats.waiting_bytes = context_.waiting_bytes;
  stats.gateways = table.gateways().size();
  stats.sessions = table.sessions().size();
  stats.retained_messages = table.retained().all().size();
  stats.retained_bytes = table.retained().bytes();
  stats.in_flight_bytes = table.in_flight_bytes();
}

}  // namespace tanist::mqtt
