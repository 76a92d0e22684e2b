#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <type_traits>

namespace tanist {

enum class Epoch : std::uint64_t {};     // Raft's term. Issued by ZooKeeper, from 1.
enum class Index : std::uint64_t {};     // An entry's number in the cluster's log, from 1.
enum class Offset : std::uint64_t {};    // A message's number in its topic, from 0.
enum class Sequence : std::uint64_t {};  // A batch's number among its publisher's, from 0.

/// Tells a topic from a deleted one of the same name. It is the index of the entry that holds the
/// topic's offset 0, or 0 while there is no such entry.
enum class Generation : std::uint64_t {};

enum class BrokerId : std::uint32_t {};      // From 1; 0 is nobody.
enum class ClusterId : std::uint64_t {};     // Random; 0 is none yet.
enum class FolderId : std::uint64_t {};      // Random; tells a data folder from its replacement.
enum class BackupId : std::uint64_t {};      // Random; tells a backup from the next; 0 is none.
enum class SessionId : std::uint64_t {};     // Random; one client, across its connections.
enum class HandleId : std::uint64_t {};      // A publisher, subscription or query in a session.
enum class ConnectionId : std::uint64_t {};  // Local to one process, and never reused.

/// A feature level: which formats and features are in use. Tanist 0.1 has only the first.
enum class Level : std::uint32_t { one = 1, two = 2 };
constexpr Level highest_level = Level::two;

template <class E>
requires std::is_enum_v<E>
constexpr auto raw(E value) { return static_cast<std::underlying_type_t<E>>(value); }

/// Lets fmt print an id as its number.
template <class E>
requires std::is_enum_v<E>
constexpr auto format_as(E value) { return raw(value); }

template <class T>
concept Counter = std::same_as<T, Epoch> || std::same_as<T, Index> || std::same_as<T, Offset> ||
    std::same_as<T, Sequence>;

template <Counter T>
constexpr T operator+(T value, std::uint64_t steps) {
  return T{raw(value) + steps};
}

template <Counter T>
constexpr T operator-(T value, std::uint64_t steps) {
  return T{raw(value) - steps};
}

template <Counter T>
constexpr std::uint64_t operator-(T later, T earlier) {
  return raw(later) - raw(earlier);
}

/// Names one entry. Of two logs, the one whose last position is greater is the newer.
struct Position {
  Epoch epoch{};
  Index index{};
  auto operator<=>(const Position&) const = default;
};

}  // namespace tanist
