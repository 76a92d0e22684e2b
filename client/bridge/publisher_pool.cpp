#include "client/bridge/publisher_pool.hpp"

#include "coordination/base/names.hpp"
#include "coordination/base/text.hpp"

namespace tanist::bridge {
namespace {

constexpr std::size_t max_claimed_topics = 1000;

/// A claim holds up every sender, so one that failed is not tried again for each message.
constexpr Duration refusal_ttl = 1s;

/// A standby has said once that it is one, and is doing its job.
bool is_failure(Status status) {
  return status != Status::committed && status != Status::sent && status != Status::standby;
}

}  // namespace

std::string describe(const Receipt& receipt) {
  if (receipt.status == Status::committed || receipt.status == Status::sent) return "OK";
  const bool needs_cause = receipt.status == Status::standby && receipt.cause.empty();
  return fmt::format("{}: {}", to_string(receipt.status),
                     needs_cause ? "another publisher owns the topic" : receipt.cause);
}

void PublisherPool::open() {
  if (has_wildcard(settings_.topic)) {
    environment_.client().status();
  } else {
    claim(settings_.topic);
  }
}

void PublisherPool::publish(Incoming incoming,
                            const std::function<void(const Receipt&)>& on_receipt) {
  const auto settle = [&warnings = environment_.warnings, on_receipt](const Receipt& receipt) {
    if (is_failure(receipt.status)) warnings.warn("a message ended as " + describe(receipt));
    if (on_receipt) on_receipt(receipt);
  };
  if (const Result<> taken = try_to_publish(std::move(incoming), settle); !taken)
    settle({.status = Status::rejected, .cause = taken.error().message});
}

Result<> PublisherPool::try_to_publish(Incoming incoming,
                                       const std::function<void(Receipt)>& on_receipt) {
  if (incoming.exceeded_limit) return Error{Errc::refused, *incoming.exceeded_limit};
  Result<Unpacked> message = unpack(std::move(incoming.frames), settings_.topic_frame);
  TRY(message);
  const Result<Publisher*> publisher = publisher_of(message->topic.value_or(settings_.topic));
  TRY(publisher);
  MessageOptions options = settings_.message_options;
  std::ranges::move(message->headers, std::back_inserter(options.headers));
  (*publisher)->publish_async(message->payload, options, on_receipt);
  return {};
}

Result<Publisher*> PublisherPool::publisher_of(const std::string& topic) {
  if (const auto found = publishers_.find(topic); found != publishers_.end()) return &found->second;
  TRY(check_topic_name(topic));
  if (!matches(settings_.topic, topic)) {
    return fail(Errc::refused, "the topic {} does not match {}", quote(topic),
                quote(settings_.topic));
  }
  if (publishers_.size() == max_claimed_topics)
    return fail(Errc::refused, "the bridge has its limit of {} topics", max_claimed_topics);
  std::erase_if(refusals_,
                [now = steady_now()](const auto& each) { return each.second.until <= now; });
  if (const auto found = refusals_.find(topic); found != refusals_.end())
    return found->second.error;
  try {
    return &claim(topic);
  } catch (const Exception& error) {
    Error refused{Errc::refused, fmt::format("cannot claim {}: {}", quote(topic), error.what())};
    refusals_.emplace(topic, Refusal{refused, steady_now() + refusal_ttl});
    return refused;
  }
}

Publisher& PublisherPool::claim(const std::string& topic) {
  const PublisherOptions options = settings_.publisher_options(topic);
  return publishers_.emplace(topic, environment_.client().publisher(topic, options)).first->second;
}

}  // namespace tanist::bridge
