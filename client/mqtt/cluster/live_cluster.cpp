#include "client/mqtt/cluster/live_cluster.hpp"

#include "client/mqtt/cluster/journal_topic.hpp"
#include "client/mqtt/cluster/live_claim.hpp"
#include "client/mqtt/cluster/live_feed.hpp"
#include "client/mqtt/cluster/live_worker.hpp"
#include "client/mqtt/state/filters.hpp"
#include "client/src/internals.hpp"
#include "coordination/base/units.hpp"

namespace tanist::mqtt {
namespace {

constexpr std::size_t records_per_turn = 4096;
constexpr Duration longest_close = 1s;

bool has_ended(const std::future<void>& task) {
  return !task.valid() || task.wait_for(0s) == std::future_status::ready;
}

void check_cluster(Client& client) {
  if (client.status().level < raw(Level::two)) {
    throw Exception(Exception::Kind::rejected,
                    "MQTT needs level 2, and the cluster is at level 1; upgrade every broker, and "
                    "then run 'tanist upgrade'");
  }
  if (client::Internals::max_message_bytes(client) < 8_KiB)
    throw Exception(Exception::Kind::rejected, "MQTT needs a --max-message of 8KiB or more");
}

}  // namespace

LiveCluster::LiveCluster(transport::Loop& loop, const std::string& zookeeper, ClientOptions options,
                         Stats& stats, Handlers handlers)
    : mailbox_(std::make_shared<Mailbox>(loop)),
      slot_(*mailbox_, this),
      stats_(stats),
      handlers_(std::move(handlers)),
      control_(zookeeper, with_warnings(options)),
      pool_(zookeeper, with_warnings(std::move(options))),
      commit_(loop, pool_) {
  pool_.with_room();  // So that the first message need not wait for a connection.
  loading_ = std::async(std::launch::async, [this] { load(); });
}

LiveCluster::~LiveCluster() {
  reader_.reset();
  if (writer_) client::Internals::close_async(std::move(*writer_));
  const Instant deadline = steady_now() + longest_close;
  for (ClientPool::Member& member : pool_.members())
    client::Internals::close_by(member.client, deadline);
  client::Internals::close_by(control_, deadline);
}

ClientOptions LiveCluster::with_warnings(ClientOptions options) const {
  options.on_error = [this](const Exception& error) { warn(error.what()); };
  return options;
}

void LiveCluster::warn(std::string line) const {
  slot_.address().post([line = std::move(line)](LiveCluster& self) { self.handlers_.warn(line); });
}

void LiveCluster::lose(const Exception& error) {
  slot_.address().post([error](LiveCluster& self) { self.handlers_.on_lost(error); });
}

void LiveCluster::load() {
  const auto address = slot_.address();
  try {
    check_cluster(control_);
    hold_journal(control_);
    // A record that has timed out is sent again, and the core bounds those that are unanswered.
    auto writer = std::make_shared<Publisher>(control_.publisher(
        mqtt_journal_topic, {.shared = true, .lease = 5s, .max_unanswered_bytes = SIZE_MAX}));
    auto loaded = std::make_shared<std::pair<Checkpoint, Subscription>>(load_journal(
        control_, [address] { address.post([](LiveCluster& self) { self.read_journal(); }); },
        [this] { is_deleted_ = true; }));
    address.post([writer, loaded](LiveCluster& self) {
      self.writer_ = std::move(*writer);
      self.reader_ = std::move(loaded->second);
      self.handlers_.on_loaded(std::move(loaded->first),
                               client::Internals::max_message_bytes(self.control_));
      self.read_journal();
    });
  } catch (const Exception& error) {
    lose(error);
  }
}

void LiveCluster::read_journal() {
  if (!reader_) return;
  try {
    for (std::size_t count = 0; count < records_per_turn; ++count) {
      const std::optional<Message> record = reader_->next(0ms);
      if (is_deleted_) throw Exception(Exception::Kind::lagging, "the journal has been deleted");
      if (!record) return;
      handlers_.on_record(record->payload(), place_of(*record));
    }
    slot_.address().post([](LiveCluster& self) { self.read_journal(); });
  } catch (const Exception& error) {
    reader_.reset();
    lose(error);
  }
}

void LiveCluster::append(std::string_view record) {
  writer_->publish_async(record, [address = slot_.address()](const Receipt& receipt) {
    if (receipt.status == Status::committed) return;
    address.post([receipt](LiveCluster& self) {
      self.handlers_.warn(fmt::format("a record for {} ended as {}: {}", mqtt_journal_topic,
                                      to_string(receipt.status), receipt.cause));
      self.handlers_.on_append_failed();
    });
  });
}

std::unique_ptr<Cluster::Claim> LiveCluster::claim(const ClaimTerms& terms, OnStatus on_status,
                                                   std::function<void(const Outcome&)> on_outcome) {
  return std::make_unique<LiveClaim>(*mailbox_, pool_, commit_, terms, std::move(on_status),
                                     std::move(on_outcome));
}

std::unique_ptr<Cluster::Feed> LiveCluster::subscribe(const std::string& pattern, Index from,
                                                      ReadHandlers handlers) {
  return std::make_unique<LiveFeed>(*mailbox_, pool_, stats_, pattern, from, std::move(handlers));
}

std::unique_ptr<Cluster::Worker> LiveCluster::join(const Share& share, ReadHandlers handlers) {
  auto worker = std::make_unique<LiveWorker>(*mailbox_, std::move(handlers));
  workers_.remove_if(has_ended);
  workers_.push_back(worker->start(control_, share));
  return worker;
}

void LiveCluster::run_in_background(std::future<void>& kind, const char* what,
                                    std::function<void()> task) {
  if (!has_ended(kind)) return;
  kind = std::async(std::launch::async, [this, what, task = std::move(task)]() mutable {
    try {
      std::exchange(task, nullptr)();
    } catch (const Exception& error) {
      warn(fmt::format("cannot {}: {}", what, error.what()));
    }
  });
}

void LiveCluster::keep_only_groups(std::set<Share> shares, Index before) {
  run_in_background(pruning_, "list the groups", [this, shares = std::move(shares), before] {
    for (const GroupStatus& group : control_.groups()) {
      const std::optional<Share> share = Share::of_group(group.name);
      if (!share || share->since >= before || shares.contains(*share) || group.workers > 0)
        continue;
      try {
        control_.delete_group(group.name);
      } catch (const Exception&) {
        // Another gateway was first. If not, it is tried again.
      }
    }
  });
}

void LiveCluster::save_snapshot(GatewayId gateway, Offset taken_at, std::string bytes) {
  run_in_background(saving_, "save a snapshot of the sessions",
                    [this, gateway, taken_at, bytes = std::move(bytes)] {
                      write_snapshot(control_, gateway, taken_at, bytes);
                    });
}

}  // namespace tanist::mqtt
