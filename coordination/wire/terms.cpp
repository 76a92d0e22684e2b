#include "coordination/wire/terms.hpp"

#include "coordination/base/names.hpp"
#include "coordination/base/units.hpp"

namespace tanist::wire {
namespace {

Result<> check_range(std::string_view what, Duration value, Duration low, Duration high) {
  if (value >= low && value <= high) return {};
  return fail(Errc::invalid, "the {} must be from {} to {}", what, format_duration(low),
              format_duration(high));
}

Result<> check_claimed(const ClaimTerms& terms) {
  if (terms.kind != ClaimKind::durable) return check_topic_name(terms.topic);
  const DurableId durable = DurableId::from_key(terms.topic).value_or(DurableId{});
  TRY(check_name("durable", durable.name));
  return check_pattern(durable.pattern);
}

}  // namespace

std::optional<DurableId> DurableId::from_key(std::string_view key) {
  const std::size_t tab = key.rfind('\t');
  if (!key.starts_with('#') || tab == std::string_view::npos) return std::nullopt;
  return DurableId{std::string(key.substr(1, tab - 1)), std::string(key.substr(tab + 1))};
}

Result<> check_terms(const ClaimTerms& terms) {
  TRY(check_claimed(terms));
  TRY(check_name("publisher", terms.publisher));
  TRY(check_range("lease", terms.lease, shortest_lease, longest_lease));
  const bool has_deadline = terms.deadline != Duration::zero();
  if (has_deadline)
    TRY(check_range("deadline", terms.deadline, shortest_deadline, longest_deadline));
  if ((has_deadline || terms.gapless) && terms.kind != ClaimKind::exclusive) {
    return fail(Errc::invalid, "a shared topic has no owner, so it has no {}",
                has_deadline ? "deadline" : "gapless takeover");
  }
  return {};
}

}  // namespace tanist::wire
