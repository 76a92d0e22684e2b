#include "client/mqtt/cluster/live_claim.hpp"

#include "client/mqtt/cluster/mapping.hpp"
#include "client/src/internals.hpp"
#include "coordination/base/names.hpp"

namespace tanist::mqtt {
namespace {

/// Nobody stands by for a shared claim, so it need not be quick to lapse.
constexpr std::chrono::milliseconds shared_lease = 5s;

/// Only a publisher that has failed for good gives a receipt inside the call that publishes.
thread_local bool is_publishing = false;

PublisherOptions options_for(const ClaimTerms& terms) {
  // The core bounds what is unanswered, and publishing must never wait.
  PublisherOptions options{.max_unanswered_bytes = SIZE_MAX, .relay = terms.is_relayed};
  if (!terms.rank) {
    options.shared = true;
    if (!terms.is_relayed) options.lease = shared_lease;
    return options;
  }
  if (check_name("publisher", terms.client_id)) options.name = terms.client_id;
  options.strength = terms.rank->strength;
  if (terms.rank->deadline > 0s)
    options.deadline = std::chrono::ceil<std::chrono::milliseconds>(terms.rank->deadline);
  return options;
}

}  // namespace

LiveClaim::LiveClaim(Mailbox& mailbox, ClientPool& pool, const ClaimTerms& terms,
                     Cluster::OnStatus on_status, std::function<void(const Fate&)> on_fate)
    : slot_(mailbox, this), on_status_(std::move(on_status)), on_fate_(std::move(on_fate)) {
  PublisherOptions options = options_for(terms);
  options.on_open = [address = slot_.address()] {
    address.post([](LiveClaim& self) { self.on_open(); });
  };
  try {
    publisher_ = seat_.emplace(pool.with_room()).client().publisher_async(terms.topic, options);
  } catch (const Exception& error) {
    slot_.address().post([answer = answer_to(error, Reason::quota_exceeded)](LiveClaim& self) {
      self.on_status_(answer);
    });
  }
}

LiveClaim::~LiveClaim() {
  if (publisher_) client::Internals::close_async(std::move(*publisher_));
}

void LiveClaim::on_open() {
  Answer answer;
  try {
    publisher_->wait_until_open();
  } catch (const Exception& error) {
    answer = answer_to(error, Reason::implementation_specific);
  }
  on_status_(answer);
}

void LiveClaim::publish(const ApplicationMessage& message, const PublishTerms& terms) {
  const auto on_receipt = [address = slot_.address()](const Receipt& receipt) {
    Fate fate = fate_of(receipt);
    if (fate.kind == Fate::Kind::stored)  // The usual one, which so takes no memory of its own.
      return address.post([](LiveClaim& self) { self.on_fate_({}); });
    fate.ends_claim = is_publishing;
    if (fate.ends_claim) fate.refusal.reason = Reason::implementation_specific;
    address.post([fate = std::move(fate)](LiveClaim& self) { self.on_fate_(fate); });
  };
  thread_local MessageOptions options;
  fill_options(message, terms, options);
  is_publishing = true;
  if (terms.once) {
    client::Internals::publish_once(*publisher_, message.payload, options, raw(terms.once->first),
                                    raw(terms.once->second), on_receipt);
  } else {
    publisher_->publish_async(message.payload, options, on_receipt);
  }
  is_publishing = false;
}

}  // namespace tanist::mqtt
