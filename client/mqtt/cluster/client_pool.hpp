#pragma once

#include <deque>

#include <tanist/client.hpp>

namespace tanist::mqtt {

/// A gateway has more claims and subscriptions than the brokers allow one client, so it spreads
/// them over several. They are opened as they are needed, and stay. Loop thread only.
class ClientPool {
 public:
  struct Member {
    Client client;
    std::size_t handles = 0;
    bool is_full = false;  // Its subscriptions match too many topics, until one of them ends.
  };

  /// One handle's place in a client.
  class Seat {
   public:
    explicit Seat(Member& member) : member_(member) { ++member_.handles; }
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;
    ~Seat() {
      --member_.handles;
      member_.is_full = is_refused_;
    }

    Client& client() const { return member_.client; }

    /// Says whether another client might do better.
    bool refuse() { return member_.is_full = is_refused_ = member_.handles > 1; }

   private:
    Member& member_;
    bool is_refused_ = false;
  };

  ClientPool(std::string zookeeper, ClientOptions options)
      : zookeeper_(std::move(zookeeper)), options_(std::move(options)) {}

  /// Throws `Exception` if there is none with room, and no other can be opened.
  Member& with_room() {
    for (Member& member : members_) {
      if (member.handles < handles_per_client && !member.is_full) return member;
    }
    if (members_.size() == max_clients)
      throw Exception(Exception::Kind::busy, "the gateway has its limit of clients of the cluster");
    return members_.emplace_back(Member{Client(zookeeper_, options_)});
  }

  std::deque<Member>& members() { return members_; }

 private:
  /// Half of the brokers' default limits, since a claim that is closing still counts there.
  static constexpr std::size_t handles_per_client = 5000;
  static constexpr std::size_t max_clients = 64;

  std::string zookeeper_;
  ClientOptions options_;
  std::deque<Member> members_;
};

}  // namespace tanist::mqtt
