#pragma once

#include <map>
#include <set>
#include <stdexcept>

#include "broker/node/node.hpp"
#include "client/src/core/events.hpp"

namespace tanist::sim {

struct BrokenPromise : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class... Args>
void require(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) throw BrokenPromise(fmt::format(format, std::forward<Args>(args)...));
}

/// Sees all that every process does, and throws as soon as a promise is broken. It follows the
/// committed log with a model of its own, so it does not take the ledger's word.
class Checker {
 public:
  // From brokers.
  void on_leading(BrokerId broker, Epoch epoch);
  void on_write(const storage::WriteJob& job);
  void on_applied(Position position);
  void on_checkpoint(const storage::Checkpoint& checkpoint);

  // From clients. Every payload is different.
  void on_published(const std::string& payload, const std::string& publisher);
  void on_settled(const std::string& topic, const std::string& payload, client::Fate fate,
                  Offset offset);
  void on_delivered(const std::string& topic, const std::string& payload, Offset offset);

  void accept_loss(const std::string& topic, Offset to) { topics_[topic].highest_trim = to; }
  void on_missed(const std::string& topic, Offset to);
  void on_deleted(const std::string& topic);

  /// What the committed log has stored since the topic was last deleted, and what it still keeps.
  const std::vector<std::string>& messages(const std::string& topic) {
    return topics_[topic].messages;
  }
  std::vector<std::string> kept_messages(const std::string& topic);
  Generation generation_of(const std::string& topic) { return topics_[topic].generation; }
  std::size_t epochs_led() const { return leaders_.size(); }

 private:
  struct Claim {
    wire::ClaimTerms terms;
    Index seniority;
    bool live = true;
  };
  struct Published {
    std::string publisher;
    std::uint64_t order;
    std::optional<std::pair<std::string, Offset>> stored_at{};
    bool refused = false;
  };

  struct Topic {
    std::vector<std::string> messages;
    Generation generation{};
    Offset first{};
    Offset highest_trim{};  // In any generation.
    bool was_deleted = false;
  };

  void trim(const topics::Trim& trim);
  void follow(const topics::Command& command, Index index);
  void store(const topics::StoreBatch& batch, Index index);
  bool owns(topics::ClaimKey key) const;

  std::map<Epoch, BrokerId> leaders_;
  std::map<Position, Bytes> written_;
  std::vector<Epoch> committed_;  // By index, from 1.
  std::map<topics::ClaimKey, Claim> claims_;
  std::map<std::string, Published> published_;
  std::map<std::string, std::uint64_t> last_stored_;  // By publisher.
  std::map<std::string, Topic> topics_;
  std::map<Index, Bytes> checkpoints_;
};

}  // namespace tanist::sim
