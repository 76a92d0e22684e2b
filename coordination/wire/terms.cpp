#include "coordination/wire/terms.hpp"

#include "coordination/base/names.hpp"
#include "coordination/base/units.hpp"

namespace tanist::wire {
namespace {

template <class Id>
std::optional<Id> id_from_key(char mark, std::string_view key) {
  const std::size_t tab = key.rfind('\t');
  if (!key.starts_with(mark) || tab == std::string_view::npos) return std::nullopt;
  return Id{std::string(key.substr(1, tab - 1)), std::string(key.substr(tab + 1))};
}

template <class Id>
Result<> check_id(std::string_view kind, const std::string& key) {
  const Id id = Id::from_key(key).value_or(Id{});
  TRY(check_name(kind, id.name));
  return check_pattern(id.pattern);
}

Result<> check_claimed(const ClaimTerms& terms) {
  if (terms.kind == ClaimKind::durable) return check_id<DurableId>("durable", terms.topic);
  if (terms.kind == ClaimKind::worker) return check_id<GroupId>("group", terms.topic);
  return check_topic_name(terms.topic);
}

}  // namespace

std::optional<DurableId> DurableId::from_key(std::string_view key) {
  return id_from_key<DurableId>('#', key);
}

std::optional<GroupId> GroupId::from_key(std::string_view key) {
  return id_from_key<GroupId>('+', key);
}

Result<> check_range(std::string_view what, Duration value, Duration low, Duration high) {
  if (value >= low && value <= high) return {};
  return fail(Errc::invalid, "the {} must be from {} to {}", what, format_duration(low),
              format_duration(high));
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
  if (terms.relays() && (terms.gapless || terms.kind > ClaimKind::shared)) {
    return fail(Errc::invalid, "a relayed topic keeps no messages, so it has no {}",
                terms.gapless ? "gapless takeover" : "claims but those of publishers");
  }
  return {};
}

}  // namespace tanist::wire
