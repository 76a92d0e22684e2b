#pragma once

#include "client/mqtt/core/context.hpp"

namespace tanist::mqtt {

/// Publishes the wills that are due and have fallen to this gateway.
class WillSender {
 public:
  WillSender(Context& context, std::function<void()> wake)
      : context_(context), wake_(std::move(wake)) {}

  void advance();

 private:
  enum class Stage { claiming, waiting, ready, answered, settled };

  /// One try to publish one will.
  struct Attempt final : ClaimUser {
    explicit Attempt(WillSender& owner) : sender(owner) {}
    void on_claim_answered() override { sender.wake_(); }
    void on_outcome(std::uint64_t, const Outcome& told) override;

    WillSender& sender;
    ApplicationMessage message;
    Offset due_since{};
    std::shared_ptr<TopicClaim> claim;
    PublishTerms terms;
    Stage stage = Stage::claiming;
    Outcome outcome;
  };

  void begin(const ConnectionKey& key, const PendingWill& will);
  void advance(const ConnectionKey& key, Attempt& attempt);
  void retain(Attempt& attempt);
  void settle(const ConnectionKey& key, Attempt& attempt);

  Context& context_;
  std::function<void()> wake_;
  std::map<ConnectionKey, Attempt> attempts_;
};

}  // namespace tanist::mqtt
