#pragma once

#include <functional>
#include <memory>
#include <set>

#include "client/mqtt/core/user.hpp"
#include "client/mqtt/protocol/packets.hpp"
#include "client/mqtt/state/records.hpp"
#include "client/mqtt/state/share.hpp"

namespace tanist::mqtt {

struct ClaimTerms {
  std::string topic;
  bool is_relayed = false;
  std::optional<Rank> rank{};  // Without one, the claim is shared.
  std::string client_id{};     // For one that has a rank.
};

/// What goes to the cluster with a message.
struct PublishTerms {
  /// With these, it is stored only if the sequence is above the producer's last in the topic.
  std::optional<std::pair<ProducerId, Offset>> once{};
  std::optional<Offset> retained_at{};  // The record that has retained it.
};

/// What has become of a published message.
struct Outcome {
  enum class Kind { stored, standby, refused, unknown };
  Kind kind = Kind::stored;
  Answer refusal{};
};

/// A message of a subscription.
struct Arrival {
  ApplicationMessage message;
  Index entry{};
  Offset offset{};
  std::optional<Offset> retained_at{};
  bool has_expired = false;

  bool is_relayed() const { return entry == Index{0}; }
  std::pair<Index, Offset> position() const { return {entry, offset}; }
};

/// All that a gateway needs of the cluster. No call waits, or calls a handler. Dropping a claim, a
/// feed or a worker closes it, and its handlers are then never called again.
class Cluster {
 public:
  /// It has opened or, with a failure, has been refused or has ended.
  using OnStatus = std::function<void(const Answer&)>;

  class Claim {
   public:
    virtual ~Claim() = default;
    virtual void publish(const ApplicationMessage& message, const PublishTerms& terms) = 0;
  };

  /// A subscription. Once `next` has found nothing, `on_readable` says when to ask again.
  class Feed {
   public:
    virtual ~Feed() = default;
    virtual std::optional<Arrival> next() = 0;
  };

  /// One that is dropped unfinished goes back to its group.
  class Job {
   public:
    virtual ~Job() = default;
    virtual Arrival arrival() const = 0;

    /// Appends the record, if there is one, to the journal in the same step.
    virtual void finish(const std::optional<std::string>& record) = 0;
  };

  /// Is pulled from as a feed is.
  class Worker {
   public:
    virtual ~Worker() = default;
    virtual std::unique_ptr<Job> next() = 0;
  };

  struct ReadHandlers {
    OnStatus on_status;
    std::function<void()> on_readable;
  };

  virtual ~Cluster() = default;

  /// Outcomes come in the order of publishing.
  virtual std::unique_ptr<Claim> claim(const ClaimTerms& terms, OnStatus on_status,
                                       std::function<void(const Outcome&)> on_outcome) = 0;
  virtual std::unique_ptr<Feed> subscribe(const std::string& pattern, Index from,
                                          ReadHandlers handlers) = 0;

  virtual std::unique_ptr<Worker> join(const Share& share, ReadHandlers handlers) = 0;

  /// Deletes the groups of the other shares that began before that entry, once they have no worker.
  virtual void keep_only_groups(std::set<Share> shares, Index before) = 0;

  /// If it may not have been stored, `Gateway::on_append_failed` is called.
  virtual void append(std::string_view record) = 0;

  /// Appends it in parts, and then lets the journal be trimmed up to `taken_at` (M6).
  virtual void save_snapshot(GatewayId gateway, Offset taken_at, std::string bytes) = 0;
};

}  // namespace tanist::mqtt
