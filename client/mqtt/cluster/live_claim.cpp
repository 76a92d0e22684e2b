#include "client/mqtt/cluster/live_claim.hpp"

#include "client/mqtt/cluster/mapping.hpp"
#include "client/src/internals.hpp"
#include "coordination/base/names.hpp"

namespace tanist::mqtt {
namespace {

/// Nobody stands by for a shared claim, so it need not be quick to lapse.
constexpr std::chrono::milliseconds shared_lease = 5s;

PublisherOptions options_for(const ClaimTerms& terms) {
  PublisherOptions options{.relay = terms.is_relayed};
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

LiveClaim::LiveClaim(Mailbox& mailbox, ClientPool& pool, GroupCommit& commit,
                     const ClaimTerms& terms, Cluster::OnStatus on_status,
                     std::function<void(const Outcome&)> on_outcome)
    : slot_(mailbox, this),
      commit_(commit),
      on_status_(std::move(on_status)),
      on_outcome_(std::move(on_outcome)) {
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
  if (gathered_.count() > 0) {
    commit_.forget(*this);
    hand_over();
  }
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
  if (gathered_.count() == 0) commit_.add(*this);
  add_to(gathered_, message, terms);
}

std::size_t LiveClaim::hand_over() {
  const client::Burst burst = std::exchange(gathered_, {});
  const auto settle = [address = slot_.address()](std::uint64_t count, const Outcome& outcome) {
    address.post([count, outcome](LiveClaim& self) { self.on_settled(count, outcome); });
  };
  const std::optional<Exception> failure = client::Internals::publish_all(
      *publisher_, burst, [settle](std::uint64_t count, const Receipt& receipt) {
        settle(count, outcome_of(receipt));
      });
  if (failure) {
    const Answer answer = answer_to(*failure, Reason::implementation_specific);
    slot_.address().post([answer](LiveClaim& self) { self.on_status_(answer); });
    settle(burst.count(), {Outcome::Kind::refused, answer});
  }
  return burst.count();
}

void LiveClaim::on_settled(std::uint64_t count, const Outcome& outcome) {
  commit_.on_settled(count);
  for (; count > 0; --count) on_outcome_(outcome);
}

}  // namespace tanist::mqtt
