#pragma once

#include <deque>

#include "client/src/core/core.hpp"
#include "tests/sim/sim_worker.hpp"

namespace tanist::sim {

/// The real client `Core` in a simulated shell, with an application that tells the checker all.
class SimClient final : public ClientEnd {
 public:
  struct Publisher {
    wire::ClaimTerms terms;
    std::deque<std::string> unsettled{};
    std::map<std::string, client::PublishOutcome> outcomes{};
    std::optional<bool> owns{};
    int role_changes = 0;
    bool ended = false;
    std::optional<Error> error{};
    std::vector<client::ReplayShortfall> shortfalls{};
    std::set<std::string> requests{};    // That it has handled, if it is a replier.
    std::set<std::string> duplicates{};  // Its topic had passed them when they were published.
    std::string last_cause{};
  };

  struct Subscription {
    client::Inbox::Options options;
    wire::TopicPosition committed{};            // The end of its topic, when it was asked for.
    std::optional<Offset> next{};               // In the topic that it has last heard of,
    std::map<std::string, Offset> positions{};  // and in each.
    std::map<std::string, Generation> generations{};
    Index last_entry{};  // That holds a message which it has got.
    std::vector<std::string> received{};
    std::vector<std::pair<Offset, Offset>> gaps{};
    std::vector<wire::Handover> handovers{};
    int deletions = 0;
    Duration pace{};  // How long it takes over a batch, at most. By default it takes no time.
    bool acknowledges = true;
    bool is_reading = false;
    bool has_failed = false;
    std::optional<Error> error{};

    std::optional<Index> start_entry() const {
      const wire::Start& start = options.interest.start;
      return start.kind == wire::StartKind::entry ? std::optional(Index{start.value})
                                                  : std::nullopt;
    }
  };

  struct Call {
    std::string payload;
    std::optional<wire::Returned> returned{};
    bool ended = false;
  };

  SimClient(World& world, Host host, std::optional<BrokerId> read_from = {});

  Host host() const override { return host_; }
  bool is_running() const { return life_ != nullptr; }
  bool is_awake() const { return life_ && !life_->is_frozen(); }
  const std::map<HandleId, Publisher>& publishers() const { return publishers_; }
  std::map<HandleId, Subscription>& subscriptions() { return subscriptions_; }
  const std::map<HandleId, Call>& calls() const { return calls_; }
  const std::vector<wire::Report>& reports() const { return reports_; }

  HandleId open_publisher(const wire::ClaimTerms& terms, Duration timeout = 30s) {
    return claim({terms, timeout, {}, 1_MiB});
  }
  HandleId claim(const client::Outbox::Options& options);
  void publish(HandleId publisher, const std::string& payload, std::optional<wire::Mark> mark = {},
               bool is_key = false, std::string_view headers = "");

  /// Returns the payload. One publisher takes each message only once.
  std::string publish_once(HandleId publisher, wire::ProducerSequence once);
  void close(HandleId handle);
  HandleId subscribe(const client::Inbox::Options& options);
  HandleId subscribe(const std::string& topic, wire::Start start,
                     std::size_t buffer_bytes = 1_KiB) {
    return subscribe({{topic, start}, buffer_bytes});
  }

  /// Repliers answer with the payload and "!", after `reply_time` at most.
  const Call& call(const std::string& topic, const std::string& payload);
  Duration reply_time = 5ms;
  Level release = highest_level;  // What it offers on its next connection.

  SimWorker& work(const client::GroupMember::Options& options, const SimWorker::Handler& handler);

  /// For its workers. What `action` does to the core is then carried out.
  void after(Duration delay, const std::function<void()>& action);
  client::Core& core();

  void ask(const wire::Question& question);
  const std::vector<Error>& refusals() const { return refusals_; }  // Of its questions.
  bool has_questions() const { return !questions_.empty(); }

  void kill();
  void freeze() { life_ ? life_->freeze() : void(); }
  void thaw() { life_ ? life_->thaw() : void(); }

  /// As when a router forgets the connection.
  void lose_connection();

  // From brokers.
  void receive(Connection& connection, const wire::Reply& reply) override;
  void receive_close(Connection& connection) override;

 private:
  void tick();
  void flush();
  void hang_up();
  void on(HandleId handle, const client::Event::What& event);
  void on(HandleId handle, const client::Started& started);
  void on(HandleId handle, const client::Settled& settled);
  void on(HandleId handle, const wire::Called& called);
  void on_ended(HandleId handle, const client::Ended& ended);
  void read_later(HandleId handle);
  void read(HandleId handle, const client::Item& item);
  void move_on(HandleId handle, const client::Item& item, Offset from, Offset to);

  World& world_;
  Host host_;
  std::shared_ptr<Life> life_;
  client::Core core_;
  std::shared_ptr<Connection> connection_;
  Instant gives_up_at_{};
  std::set<HandleId> questions_;
  std::map<HandleId, Publisher> publishers_;
  std::map<HandleId, Subscription> subscriptions_;
  std::map<HandleId, Call> calls_;
  std::map<HandleId, SimWorker> workers_;
  std::vector<wire::Report> reports_;
  std::vector<Error> refusals_;
};

}  // namespace tanist::sim
