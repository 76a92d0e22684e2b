#include "broker/node/surveys.hpp"

#include <algorithm>

#include "coordination/base/names.hpp"

namespace tanist::node {
namespace {

constexpr std::size_t max_surveys = 4;
constexpr std::size_t max_activities_in_survey = 30'000;

}  // namespace

void Surveys::begin(const Session& asker, HandleId query, Instant deadline) {
  if (surveys_.size() == max_surveys) {
    return out_.push_back(
        {*asker.connection,
         wire::refusal_of(query,
                          fail(Errc::busy, "{} surveys are under way already", max_surveys))});
  }
  Survey& survey = surveys_[++begun_] = {*asker.connection, query, deadline};
  for (const auto& [id, session] : sessions_.all()) {
    if (!session.connection || id == asker.id) continue;
    survey.clients[id] = {session.identity};
    survey.awaited.insert(id);
    out_.push_back({*session.connection, wire::SurveyRequest{begun_}});
  }
}

void Surveys::on_response(const Session& client, const wire::SurveyResponse& response) {
  const auto found = surveys_.find(response.survey);
  if (found == surveys_.end() || found->second.awaited.erase(client.id) == 0) return;
  Survey& survey = found->second;
  wire::ClientReport& report = survey.clients.at(client.id);
  report.answered = true;

  for (wire::Activity activity : response.activities) {
    if (survey.activities == max_activities_in_survey || !check_pattern(activity.topic) ||
        activity.name.size() > max_name_bytes)
      continue;
    const std::uint64_t end = raw(state_.metadata().end_of(activity.topic));
    if (activity.duty == wire::Duty::subscriber && !activity.stands_by)
      activity.lag = end - std::min(end, activity.progress);
    report.activities.push_back(std::move(activity));
    ++survey.activities;
  }
  report.omitted = response.omitted + response.activities.size() - report.activities.size();
}

void Surveys::on_gone(SessionId client) {
  for (auto& [number, survey] : surveys_) survey.awaited.erase(client);
}

void Surveys::flush(Instant now) {
  std::erase_if(surveys_, [&](const auto& numbered) {
    const Survey& survey = numbered.second;
    if (sessions_.find(survey.asker) == nullptr) return true;
    if (!survey.awaited.empty() && now < survey.deadline) return false;
    wire::SurveyReport report;
    for (const auto& [id, client] : survey.clients) report.clients.push_back(client);
    out_.push_back({survey.asker, wire::Answer{survey.query, std::move(report)}});
    return true;
  });
}

}  // namespace tanist::node
