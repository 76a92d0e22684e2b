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
  const Seat seat = Seat::named(terms.topic).value_or(Seat{});
  TRY(check_name("durable", seat.durable));
  return check_pattern(seat.pattern);
}

}  // namespace

std::optional<Seat> Seat::named(std::string_view name) {
  const std::size_t tab = name.rfind('\t');
  if (!name.starts_with('#') || tab == std::string_view::npos) return std::nullopt;
  return Seat{std::string(name.substr(1, tab - 1)), std::string(name.substr(tab + 1))};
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
