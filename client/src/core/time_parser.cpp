#include "client/src/core/time_parser.hpp"

#include <array>
#include <cmath>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>

#include "coordination/base/text.hpp"

namespace tanist::client {
namespace {

using std::chrono::days;
using std::chrono::hours;
using std::chrono::minutes;
using std::chrono::seconds;
using std::chrono::sys_days;

constexpr std::string_view digit_characters = "0123456789";
constexpr std::string_view letter_characters = "abcdefghijklmnopqrstuvwxyz";

/// Far from overflowing, whatever is added to it.
constexpr Duration longest_span = std::chrono::years(10'000);

/// Takes the parts of a text from its front.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool is_done() const { return rest_.empty(); }
  bool is_at(std::string_view characters) const {
    return !rest_.empty() && characters.find(rest_.front()) != std::string_view::npos;
  }

  bool take(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  std::string_view take_any_of(std::string_view characters) {
    const std::string_view run = rest_.substr(0, rest_.find_first_not_of(characters));
    rest_.remove_prefix(run.size());
    return run;
  }

  std::string_view digits() { return take_any_of(digit_characters); }
  std::string_view word() { return take_any_of(letter_characters); }
  void skip_spaces() { take_any_of(" "); }

 private:
  std::string_view rest_;
};

/// Nothing unless there are from `fewest` to `most` digits, which is at most 18.
std::optional<std::int64_t> number_of(std::string_view digits, std::size_t fewest,
                                      std::size_t most) {
  if (digits.size() < fewest || digits.size() > most) return std::nullopt;
  std::int64_t number = 0;
  for (const char digit : digits) number = number * 10 + (digit - '0');
  return number;
}

// Each error is the rest of a sentence that begins with the text.
Error not_a_time() {
  return {Errc::invalid,
          "is not a time such as '2026-12-27 14:00', '14:00', '2026-12-27T14:00:00Z', or '10m' for "
          "ten minutes ago"};
}

/// Of a second, if one follows. It is rounded up, so that a stamp compares with it as with the
/// exact time.
Result<Duration> read_fraction(Scanner& text) {
  if (!text.take(".") && !text.take(",")) return Duration::zero();
  std::string digits(text.digits());
  if (digits.empty()) return not_a_time();
  const bool has_more = digits.find_first_not_of('0', 6) != std::string::npos;
  digits.resize(6, '0');
  return Duration(number_of(digits, 6, 6).value_or(0) + (has_more ? 1 : 0));
}

std::optional<Duration> unit_named(std::string_view word) {
  constexpr std::array<std::pair<std::string_view, Duration>, 7> units{{
      {" us ", 1us},
      {" ms ", 1ms},
      {" s sec secs second seconds ", 1s},
      {" m min mins minute minutes ", 1min},
      {" h hr hrs hour hours ", 1h},
      {" d day days ", 24h},
      {" w week weeks ", 7 * 24h},
  }};
  for (const auto& [names, unit] : units) {
    if (names.find(fmt::format(" {} ", word)) != std::string_view::npos) return unit;
  }
  return std::nullopt;
}

/// Such as `10m`, `1h30m` or `2 days ago`. Nothing if the text is of another kind.
std::optional<Duration> read_age(Scanner text) {
  text.take("-");
  double total = 0;
  do {
    const auto whole = number_of(text.digits(), 1, 18);
    const Result<Duration> part = text.is_at(".") ? read_fraction(text) : Duration::zero();
    text.skip_spaces();
    const auto unit = unit_named(text.word());
    if (!whole || !part || !unit) return std::nullopt;
    total += (static_cast<double>(*whole) + std::chrono::duration<double>(*part).count()) *
             static_cast<double>(unit->count());
    text.skip_spaces();
  } while (text.is_at(digit_characters));
  text.take("ago");
  if (!text.is_done()) return std::nullopt;
  return Duration(std::llround(std::min(total, static_cast<double>(longest_span.count()))));
}

Result<WallTime> read_unix_time(Scanner text) {
  const auto whole = number_of(text.digits(), 1, 18);
  const Result<Duration> fraction = read_fraction(text);
  if (!whole || !fraction || !text.is_done()) return not_a_time();
  if (*whole > longest_span / 1s)
    return fail(Errc::invalid, "is too large: '@' is followed by seconds since 1970");
  return WallTime(seconds(*whole) + *fraction);
}

/// Leaves `text` as it is if no date comes next.
Result<std::optional<sys_days>> read_date(Scanner& text) {
  Scanner ahead = text;
  const std::string_view year = ahead.digits();
  const std::string_view separator = ahead.take_any_of("-/.");
  const std::string_view month = ahead.digits();
  if (year.empty() || separator.size() != 1 || month.empty()) return {std::nullopt};
  const std::string_view day = ahead.take(separator) ? ahead.digits() : "";
  if (day.empty()) return not_a_time();
  if (year.size() != 4) {
    return fail(Errc::invalid,
                "is ambiguous, since countries put day, month and year in different orders; write "
                "a date as YYYY-MM-DD");
  }
  if (month.size() > 2 || day.size() > 2) return not_a_time();
  const auto part = [](std::string_view digits) {
    return static_cast<int>(number_of(digits, 1, 4).value_or(0));
  };
  const auto date = std::chrono::year(part(year)) / part(month) / part(day);
  if (!date.month().ok())
    return fail(Errc::invalid, "does not exist: in YYYY-MM-DD, there is no month {}", month);
  if (!date.ok()) return fail(Errc::invalid, "does not exist: that month has no day {}", day);
  text = ahead;
  return {sys_days(date)};
}

/// The time since midnight.
Result<Duration> read_clock(Scanner& text) {
  std::optional<std::int64_t> hour = number_of(text.digits(), 1, 2);
  const bool has_minute = text.take(":");
  const auto minute = has_minute ? number_of(text.digits(), 2, 2) : 0;
  const bool has_second = text.take(":");
  const auto second = has_second ? number_of(text.digits(), 2, 2) : 0;
  const Result<Duration> fraction = has_second ? read_fraction(text) : Duration::zero();
  text.skip_spaces();
  const bool is_pm = text.take("pm");
  const bool is_of_twelve = is_pm || text.take("am");
  if (!hour || !minute || !second || !fraction || !(has_minute || is_of_twelve))
    return not_a_time();
  if (is_of_twelve && (*hour < 1 || *hour > 12))
    return fail(Errc::invalid, "does not exist: with am or pm, the hours are 1 to 12");
  if (is_of_twelve) hour = *hour % 12 + (is_pm ? 12 : 0);
  const Duration time = hours(*hour) + minutes(*minute) + seconds(*second) + *fraction;
  // RFC 3339 has a second 60 for leap seconds, and ISO 8601 has 24:00 for the end of a day.
  if (*minute > 59 || *second > 60 || time >= 24h + (*hour == 24 ? 1us : 1s))
    return fail(Errc::invalid, "does not exist: a time of day is from 00:00 to 23:59:59");
  return time;
}

/// Reads to the end of the text. Nothing stands for the local zone.
Result<std::optional<seconds>> read_utc_offset(Scanner text) {
  text.skip_spaces();
  if (text.is_done()) return {std::nullopt};
  const std::string_view name = text.word();
  if (!name.empty() && name != "z" && name != "utc" && name != "gmt") {
    if (!text.is_done() && !text.is_at("/")) return not_a_time();
    return fail(Errc::invalid,
                "ends in the name of a time zone, which can be ambiguous; write 'Z' for UTC, or an "
                "offset such as '+01:00'");
  }
  if (text.is_done()) return {0s};
  const bool is_west = text.take("-");
  if (!is_west && !text.take("+")) return not_a_time();
  const std::string_view digits = text.digits();
  const bool is_packed = digits.size() == 4;
  const auto hour = number_of(is_packed ? digits.substr(0, 2) : digits, 1, 2);
  const auto minute = is_packed        ? number_of(digits.substr(2), 2, 2)
                      : text.take(":") ? number_of(text.digits(), 2, 2)
                                       : 0;
  if (!hour || !minute || !text.is_done()) return not_a_time();
  if (*hour > 23 || *minute > 59)
    return fail(Errc::invalid, "does not exist: an offset from UTC is at most 23:59");
  return {seconds(hours(*hour) + minutes(*minute)) * (is_west ? -1 : 1)};
}

std::string format_utc_offset(seconds offset) {
  const auto length = std::chrono::abs(offset) / 1min;
  return fmt::format("{}{:02}:{:02}", offset < 0s ? '-' : '+', length / 60, length % 60);
}

/// The moment at which the local clocks show `shown`. A day begins at its first moment, whatever
/// the clocks do at midnight.
Result<WallTime> from_local(WallTime shown, bool is_whole_day, const TimeZone& zone) {
  const seconds before = zone(shown - 24h);
  const seconds after = zone(shown + 24h);
  const bool fits_before = zone(shown - before) == before;
  const bool fits_after = zone(shown - after) == after;
  if (fits_before != fits_after) return shown - (fits_before ? before : after);
  if (before == after || is_whole_day) return shown - before;
  return fail(Errc::invalid, "{}; add the offset that you mean, {} or {}",
              fits_before ? "is ambiguous: the local clocks went back, and showed it twice"
                          : "does not exist: the local clocks went forward, and skipped it",
              format_utc_offset(before), format_utc_offset(after));
}

Result<WallTime> read_calendar_time(Scanner text, WallTime now, const TimeZone& zone) {
  const auto date = read_date(text);
  TRY(date);
  const bool is_yesterday = !*date && text.take("yesterday");
  const bool has_day = *date || is_yesterday || text.take("today");
  const bool has_t = *date && text.take("t");
  text.skip_spaces();
  const bool has_clock = !has_day || has_t || text.is_at(digit_characters);
  const Result<Duration> clock = has_clock ? read_clock(text) : Duration::zero();
  TRY(clock);
  const auto offset = read_utc_offset(text);
  TRY(offset);

  const sys_days today = std::chrono::floor<days>(now + (*offset ? **offset : zone(now)));
  const WallTime shown = date->value_or(today - days(is_yesterday ? 1 : 0)) + *clock;
  if (*offset) return shown - **offset;
  return from_local(shown, !has_clock, zone);
}

Result<WallTime> read_lower_case_time(std::string_view text, WallTime now, const TimeZone& zone) {
  if (text == "now") return now;
  if (text.starts_with('@')) return read_unix_time(Scanner(text.substr(1)));
  if (const auto age = read_age(Scanner(text))) return now - *age;
  Scanner number(text);
  if (!number.digits().empty() && read_fraction(number) && number.is_done()) {
    return fail(Errc::invalid,
                "is ambiguous, since it is only a number; write '10m' for ten minutes ago, '14:00' "
                "for a time of day, '2026-12-27' for a date, or '@' before seconds since 1970");
  }
  return read_calendar_time(Scanner(text), now, zone);
}

}  // namespace

Result<WallTime> read_time(std::string_view text, WallTime now, const TimeZone& zone) {
  std::string plain = boost::trim_copy(std::string(text), std::locale::classic());
  if (plain.ends_with('M') && read_age(Scanner(plain.substr(0, plain.size() - 1) + "m"))) {
    return fail(Errc::invalid, "{} is ambiguous: write 'm' for minutes, and months as days",
                quote(text));
  }
  boost::to_lower(plain, std::locale::classic());
  Result<WallTime> time = read_lower_case_time(plain, now, zone);
  if (time) return time;
  return fail(Errc::invalid, "{} {}", quote(text), time.error().message);
}

}  // namespace tanist::client
