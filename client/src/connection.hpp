#pragma once

#include "client/src/core/core.hpp"
#include "client/src/handle.hpp"
#include "client/src/warm_connections.hpp"

namespace tanist::client {

class Runtime;

/// One connection to a broker, and the handles that use it: the shell around one `Core`.
/// Application threads call the core under the runtime's mutex; the loop thread feeds it events
/// and carries out its effects. Borrows `runtime`.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  /// `read_from` is as for `Core`.
  explicit Connection(Runtime& runtime, std::optional<BrokerId> read_from = {});

  // With the lock held.
  Core& core() { return core_; }
  const std::map<HandleId, std::shared_ptr<Handle>>& handles() const { return handles_; }
  void attach(HandleId id, std::shared_ptr<Handle> handle);
  void flush_soon();

  /// Like `flush_soon`, but after a pause the caller's own thread sends, which saves waking the
  /// loop thread. It lets go of `lock` meanwhile.
  void flush_now(Lock& lock);

  /// Where the leader is, and why the last attempt to reach it failed, if that is known to be for
  /// another cause than its absence. Otherwise empty.
  const std::string& dial_error() const { return dial_error_; }

  // Loop thread, without the lock.
  void start();
  void keep_warm(WarmConnections::OnElected on_elected);
  void on_leader(const Result<LeaderHint>& leader);
  void on_elected(Epoch epoch, const std::string& endpoint);
  void stop();

 private:
  template <class Action>
  void drive(Action action);
  void tick();
  void receive(std::span<const wire::Frame> frames);
  void on_handshake_failed(transport::HandshakeFailure handshake_failure);
  void note_dial_error(bool was_dialing_leader, const Effects& effects);
  void route(Effects& effects);
  void dial(const std::string& endpoint, bool is_leader);
  void transmit(const Effects& effects, Level level);

  Runtime& runtime_;
  Core core_;
  std::map<HandleId, std::shared_ptr<Handle>> handles_;  // Until each has ended.
  bool will_flush_ = false;
  Instant last_flush_now_{};
  bool was_connected_ = false;  // Since the leader last refused its key.
  std::string dial_error_;

  std::optional<transport::Timer> ticker_;  // From `start` until `stop`.
  Duration tick_interval_{};
  std::optional<WarmConnections> warm_;
  bool needs_znode_ = false;  // Some broker could be elected without telling `warm_`.
  std::unique_ptr<transport::Dialer> dialer_;
  std::string dialed_;
};

}  // namespace tanist::client
