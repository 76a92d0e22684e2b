#pragma once

#include <functional>

#include "broker/topics/state.hpp"

// The state, as clients are told of it.
namespace tanist::topics {

/// What a listing may tell of, and how many names it may try at one go.
struct ListingFilter {
  std::function<bool(std::string_view pattern)> shows = [](std::string_view) { return true; };
  std::size_t max_looks = SIZE_MAX;
};

/// `owner` is that of its topic.
wire::ClaimReport report_claim(const Claim& claim, const Claim* owner);

/// The best first.
std::vector<wire::ClaimReport> report_claims(const Metadata& metadata, const Topic& topic,
                                             std::size_t most = SIZE_MAX);
wire::OwnersReport report_owners(const State& state, std::string_view topic);
wire::TopicReport report_topic(const State& state, const std::string& topic,
                               const wire::Retention& defaults);

/// Adds the topics that follow `after` to the page, and moves that on. Says whether the page is
/// done; if not, call it again.
bool report_topics(const State& state, std::string& after, const wire::Retention& defaults,
                   const ListingFilter& filter, wire::TopicsReport& page);

/// Gives the page that follows `after`, without the lags, which take the index. Nothing if all that
/// it has looked at is hidden, and there is more: call it again.
std::optional<wire::DurablesReport> report_durables(const State& state, std::string& after,
                                                    const ListingFilter& filter = {});

}  // namespace tanist::topics
