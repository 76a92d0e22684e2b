#pragma once

#include <future>
#include <list>

#include "client/mqtt/cluster/group_commit.hpp"
#include "client/mqtt/cluster/mailbox.hpp"
#include "client/mqtt/core/cluster.hpp"
#include "client/mqtt/core/stats.hpp"
#include "client/mqtt/state/checkpoint.hpp"

namespace tanist::mqtt {

/// The real cluster, for one run of a gateway. Loop thread only, and so are its handlers. What has
/// to wait runs on threads of its own.
class LiveCluster final : public Cluster {
 public:
  struct Handlers {
    std::function<void(Checkpoint, std::size_t max_message_bytes)> on_loaded;
    std::function<void(std::string_view, const Place&)> on_record;  // Those that follow.
    std::function<void()> on_append_failed;
    std::function<void(const Exception&)> on_lost;  // It cannot load the journal, or follow it.
    std::function<void(const std::string&)> warn;
  };

  /// Begins to load the journal. Borrows `loop` and `stats`. Throws `Exception` for bad options.
  LiveCluster(transport::Loop& loop, const std::string& zookeeper, ClientOptions options,
              Stats& stats, Handlers handlers);

  /// Waits for a second at most. All that it has opened must have gone.
  ~LiveCluster() override;

  std::unique_ptr<Claim> claim(const ClaimTerms& terms, OnStatus on_status,
                               std::function<void(const Outcome&)> on_outcome) override;
  std::unique_ptr<Feed> subscribe(const std::string& pattern, Index from,
                                  ReadHandlers handlers) override;
  std::unique_ptr<Worker> join(const Share& share, ReadHandlers handlers) override;
  void keep_only_groups(std::set<Share> shares, Index before) override;
  void append(std::string_view record) override;
  void save_snapshot(GatewayId gateway, Offset taken_at, std::string bytes) override;

 private:
  ClientOptions with_warnings(ClientOptions options) const;
  void load();
  void read_journal();
  void lose(const Exception& error);
  void warn(std::string line) const;

  /// Unless the last task of that kind is still running.
  void run_in_background(std::future<void>& kind, const char* what, std::function<void()> task);

  std::shared_ptr<Mailbox> mailbox_;
  Mailbox::Slot<LiveCluster> slot_;
  Stats& stats_;
  Handlers handlers_;

  /// For the journal and the groups, so that a heartbeat never queues behind the clients' messages.
  Client control_;
  ClientPool pool_;
  GroupCommit commit_;
  std::optional<Subscription> reader_;
  std::optional<Publisher> writer_;
  bool is_deleted_ = false;

  std::future<void> loading_;
  std::future<void> saving_;
  std::future<void> pruning_;
  std::list<std::future<void>> workers_;
};

}  // namespace tanist::mqtt
