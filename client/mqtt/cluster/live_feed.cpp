#include "client/mqtt/cluster/live_feed.hpp"

#include "client/mqtt/cluster/mapping.hpp"
#include "client/src/internals.hpp"
#include "coordination/base/units.hpp"

namespace tanist::mqtt {
namespace {

constexpr std::size_t feed_buffer_bytes = 512_KiB;

}  // namespace

LiveFeed::LiveFeed(Mailbox& mailbox, ClientPool& pool, Stats& stats, std::string pattern,
                   Index from, Cluster::ReadHandlers handlers)
    : slot_(mailbox, this),
      pool_(pool),
      stats_(stats),
      pattern_(std::move(pattern)),
      from_(from),
      handlers_(std::move(handlers)) {
  open();
}

void LiveFeed::open() {
  const auto address = slot_.address();
  SubscribeOptions options{.buffer_bytes = feed_buffer_bytes};
  options.on_open = [address] { address.post([](LiveFeed& self) { self.on_open(); }); };
  options.on_readable = [address] {
    address.post([](LiveFeed& self) { self.handlers_.on_readable(); });
  };
  // These three are called inside `next`. Most of a relayed topic's gap never had a message.
  options.on_gap = [&stats = stats_](const Gap& gap) {
    if (gap.cause != GapCause::relay) stats.missed += gap.to - gap.from;
  };
  options.on_deleted = [](const std::string&) {};
  options.on_rewind = [](const Rewind&) {};
  try {
    subscription_ = client::Internals::subscribe_from_entry(
        seat_.emplace(pool_.with_room()).client(), pattern_, std::move(options), raw(from_));
  } catch (const Exception& error) {
    end(error);
  }
}

void LiveFeed::on_open() {
  try {
    subscription_->wait_until_open();
  } catch (const Exception& error) {
    // The leader rejects a subscription only for the limits of its client.
    return error.kind() == Exception::Kind::rejected && seat_->refuse() ? open() : end(error);
  }
  handlers_.on_status({});
}

void LiveFeed::end(const Exception& error) {
  slot_.address().post([answer = answer_to(error, Reason::quota_exceeded)](LiveFeed& self) {
    self.handlers_.on_status(answer);
  });
}

std::optional<Arrival> LiveFeed::next() {
  try {
    if (const std::optional<Message> message = subscription_->next(0ms))
      return arrival_of(*message);
  } catch (const Exception& error) {
    end(error);
  }
  return std::nullopt;
}

}  // namespace tanist::mqtt
