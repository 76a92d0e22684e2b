#pragma once

#include <array>
#include <mutex>
#include <string>

#include <boost/system/error_code.hpp>
#include <tanist/exception.hpp>

// The error codes of <tanist/asio.hpp>, which is the header to include.

/// @cond
template <>
struct boost::system::is_error_condition_enum<tanist::Exception::Kind> : std::true_type {};

namespace tanist::client::async {

/// A code's value is its kind and a serial number. The number finds the text that names the cause,
/// for which an `error_code` has no room.
class ErrorCategory final : public boost::system::error_category {
 public:
  using error_category::equivalent;
  using error_category::message;

  static ErrorCategory& instance() {
    static auto* const category = new ErrorCategory;  // Codes may be printed during the exit.
    return *category;
  }

  boost::system::error_condition condition_of(Exception::Kind kind) const {
    return {static_cast<int>(kind) + 1, *this};  // 0 would mean success.
  }

  boost::system::error_code code_of(const Exception& error) {
    std::unique_lock lock(mutex_);
    serial_ = serial_ % max_serial + 1;
    const int value = serial_ * kinds + condition_of(error.kind()).value();
    causes_.at(slot_of(value)) = {value, error.what()};
    return {value, *this};
  }

  const char* name() const noexcept override { return "tanist"; }

  std::string message(int value) const override {
    const std::lock_guard lock(mutex_);
    if (const Cause& cause = causes_.at(slot_of(value)); value != 0 && cause.value == value)
      return cause.text;
    constexpr std::array names{"success", "invalid",  "rejected",  "unreachable", "lagging",
                               "closed",  "callback", "forbidden", "busy",        "failed"};
    const auto kind = static_cast<std::size_t>(value % kinds);
    return kind < names.size() ? names.at(kind) : "unknown";
  }

  boost::system::error_condition default_error_condition(int value) const noexcept override {
    return {value % kinds, *this};
  }

  bool equivalent(int value, const boost::system::error_condition& other) const noexcept override {
    namespace errc = boost::system::errc;
    const boost::system::error_condition own = default_error_condition(value);
    const auto is_pair = [&](Exception::Kind kind, errc::errc_t standard) {
      return own == condition_of(kind) && other == errc::make_error_condition(standard);
    };
    return own == other || is_pair(Exception::Kind::invalid, errc::invalid_argument) ||
           is_pair(Exception::Kind::unreachable, errc::timed_out) ||
           is_pair(Exception::Kind::forbidden, errc::permission_denied) ||
           is_pair(Exception::Kind::busy, errc::resource_unavailable_try_again);
  }

 private:
  static constexpr int kinds = 100;
  static constexpr int max_serial = 1 << 24;
  static constexpr std::size_t kept_causes = 1024;

  struct Cause {
    int value = 0;
    std::string text{};
  };

  // With an id, codes compare equal even if each shared library has a category of its own.
  ErrorCategory() : error_category(0x7a41'93c5'e80b'd62f) {}

  static std::size_t slot_of(int value) {
    return static_cast<std::size_t>(value / kinds) % kept_causes;
  }

  mutable std::mutex mutex_;
  int serial_ = 0;
  std::array<Cause, kept_causes> causes_;
};

}  // namespace tanist::client::async
/// @endcond

namespace tanist {

/// Lets an error code of `<tanist/asio.hpp>` be compared with a kind, as in
/// `error == tanist::Exception::Kind::rejected`. The code's `message()` names the cause until
/// 1,024 later errors have come, and from then on only the kind.
inline boost::system::error_condition make_error_condition(Exception::Kind kind) {
  return client::async::ErrorCategory::instance().condition_of(kind);
}

}  // namespace tanist
