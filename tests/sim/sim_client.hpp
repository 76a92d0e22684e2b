#pragma once

#include <deque>

#include "client/src/core/core.hpp"
#include "tests/sim/world.hpp"

namespace tanist::sim {

/// The real client `Core` in a simulated shell, with an application that tells the checker all.
class SimClient {
 public:
  struct Publisher {
    wire::ClaimTerms terms;
    std::deque<std::string> unsettled{};
    std::map<std::string, client::Fate> fates{};
    std::optional<bool> owns{};
    int role_changes = 0;
    bool ended = false;
  };

  struct Subscription {
    std::string topic;
    std::optional<Offset> next{};
    std::vector<std::string> received{};
    std::vector<std::pair<Offset, Offset>> gaps{};
    int deletions = 0;
  };

  SimClient(World& world, Host host);

  Host host() const { return host_; }
  bool is_running() const { return life_ != nullptr; }
  bool is_awake() const { return life_ && !life_->is_frozen(); }
  const std::map<HandleId, Publisher>& publishers() const { return publishers_; }
  const std::map<HandleId, Subscription>& subscriptions() const { return subscriptions_; }

  HandleId open_publisher(const wire::ClaimTerms& terms, Duration timeout = 30s);
  void publish(HandleId publisher, const std::string& payload);
  void close(HandleId publisher);
  HandleId subscribe(const std::string& topic, wire::Start start, std::size_t buffer_bytes = 1_KiB);

  void ask(const wire::Question& question);
  bool has_questions() const { return !questions_.empty(); }

  void kill();
  void freeze() { life_ ? life_->freeze() : void(); }
  void thaw() { life_ ? life_->thaw() : void(); }

  /// As when a router forgets the connection.
  void lose_connection();

  // From brokers.
  void receive(Connection& connection, const wire::Reply& reply);
  void receive_close(Connection& connection);

 private:
  client::Core& core();
  void tick();
  void flush();
  void hang_up();
  void on(HandleId handle, const client::Event::What& event);
  void consume_later(HandleId handle, std::size_t cost);
  void on(HandleId handle, const client::Delivered& delivered);

  World& world_;
  Host host_;
  std::shared_ptr<Life> life_;
  client::Core core_;
  std::shared_ptr<Connection> connection_;
  Instant heard_at_{};
  std::set<HandleId> questions_;
  std::map<HandleId, Publisher> publishers_;
  std::map<HandleId, Subscription> subscriptions_;
};

}  // namespace tanist::sim
