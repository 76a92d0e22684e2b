#pragma once

#include "client/mqtt/core/context.hpp"
#include "client/mqtt/core/stream.hpp"

namespace tanist::mqtt {

/// The messages on their way to one client, from a subscription to their acknowledgement. Those of
/// a persistent session go through the table, and the others stay here. It must live until its
/// records have been applied.
class Outbound {
 public:
  /// Begins with what the session had in flight. Borrows `stream`, which is null once it is closed.
  Outbound(Peer& peer, const std::unique_ptr<Stream>& stream);

  /// Whether a subscription may add a message, if it `takes` that one.
  bool has_room() const;
  bool takes(const ApplicationMessage& message) const;
  bool takes_large() const;

  /// `filter`, `cursor` and `moves_overlapping` are for the `Queued` record of a persistent
  /// session.
  void add(Delivery delivery, const std::string& filter, const Cursor& cursor,
           bool moves_overlapping);
  void add_job(Delivery delivery, std::unique_ptr<Cluster::Job> job);

  /// The table has given the session a message of a shared subscription.
  void on_dealt(PacketId id);
  void on(const Acknowledgement& acknowledgement);

  /// Sends what is waiting, as far as the client's limits allow.
  void send();
  void tick();

  /// Hands back the jobs that the client has not acknowledged.
  void close() { sent_.clear(); }

 private:
  /// In a persistent session, so that no message overtakes one that waits for its record.
  struct Waiting {
    std::optional<Delivery> unrecorded{};  // At QoS 0.
    std::optional<PacketId> id{};          // Once the table has it.
    bool is_duplicate = false;
    std::size_t bytes = 0;  // That are not in the table.
  };

  struct Sent {
    PacketType awaited;
    std::size_t bytes = 0;  // That are not in the table.
    std::unique_ptr<Cluster::Job> job{};
  };

  std::size_t window() const;
  bool is_socket_full() const;
  bool is_recorded(const Delivery& delivery) const;
  bool fits_in_record(const Delivery& delivery);
  void add_unrecorded(Delivery delivery, std::unique_ptr<Cluster::Job> job);
  bool write(const Delivery& delivery, PacketId id, bool is_duplicate);
  void send_recorded(const InFlight& message, PacketId id, bool is_duplicate);
  void release(PacketId id);
  void finish(PacketId id);

  Peer& peer_;
  const std::unique_ptr<Stream>& stream_;
  std::list<Waiting> waiting_;
  std::map<PacketId, Sent> sent_;
  std::size_t bytes_ = 0;  // Of both.
  PacketId last_id_{};

  /// The sizes of the jobs whose records have yet to come back. A job that was lost has none.
  std::list<std::pair<Instant, std::size_t>> dealt_;
};

}  // namespace tanist::mqtt
