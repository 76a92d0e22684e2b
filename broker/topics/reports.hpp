#pragma once

#include "broker/topics/state.hpp"

// The state, as clients are told of it.
namespace tanist::topics {

wire::OwnersReport report_owners(const State& state, std::string_view topic);
wire::TopicReport report_topic(const State& state, const std::string& topic,
                               const wire::Retention& defaults);
wire::TopicsReport report_topics(const State& state, std::string_view after,
                                 const wire::Retention& defaults);
wire::DurablesReport report_durables(const State& state, std::string_view after);

}  // namespace tanist::topics
