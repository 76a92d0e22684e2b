#pragma once

#include <optional>
#include <variant>

#include "coordination/base/ids.hpp"

// The two ways in which a format grows: a record gains a field, or a variant an alternative.
namespace tanist::wire {

/// A field that was added to a record after its first release, as Kafka's tagged fields are. It
/// takes no bytes while it is empty, and a reader that does not know `Tag` skips it. So it is also
/// empty if the sender is older. A tag is never used twice in one record.
template <unsigned Tag, class T>
class Tagged : public std::optional<T> {
 public:
  using std::optional<T>::optional;

  bool operator==(const Tagged& other) const { return as_optional() == other.as_optional(); }
  const std::optional<T>& as_optional() const { return *this; }
};

/// An alternative that came after level 1 declares `since`. Nobody may send it to an older reader.
template <class... Ts>
Level level_of(const std::variant<Ts...>& variant) {
  return std::visit(
      []<class T>(const T&) {
        if constexpr (requires { T::since; }) return T::since;
        return Level::one;
      },
      variant);
}

}  // namespace tanist::wire
