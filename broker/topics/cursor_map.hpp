#pragma once

#include <map>
#include <optional>

namespace tanist::topics {

/// An ordered map that remembers where it last found a key. A request looks its topic up many
/// times, and a scan asks for one after the other. With 100,000 topics, each search from the root
/// would miss the processor's cache some thirty times. Even `const` calls need one thread.
template <class Key, class Value>
class CursorMap : private std::map<Key, Value, std::less<>> {
  using Map = std::map<Key, Value, std::less<>>;

 public:
  using Map::begin;
  using Map::emplace;
  using Map::empty;
  using Map::end;
  using Map::lower_bound;
  using Map::size;
  using Map::upper_bound;
  using typename Map::const_iterator;
  using typename Map::iterator;
  using typename Map::value_type;

  iterator find(const auto& key) {
    if (cursor_.at && *cursor_.at != end()) {
      iterator& at = *cursor_.at;
      if (at->first == key || (++at != end() && at->first == key)) return at;
    }
    return *(cursor_.at = Map::find(key));
  }
  const_iterator find(const auto& key) const { return const_cast<CursorMap*>(this)->find(key); }
  bool contains(const auto& key) const { return find(key) != end(); }

  Value& at(const Key& key) {
    const auto found = find(key);
    return found != end() ? found->second : Map::at(key);
  }
  const Value& at(const Key& key) const { return const_cast<CursorMap*>(this)->at(key); }

  std::pair<iterator, bool> try_emplace(const Key& key) {
    const auto found = find(key);
    return found != end() ? std::pair(found, false) : Map::try_emplace(key);
  }
  Value& operator[](const Key& key) { return try_emplace(key).first->second; }

  void erase(const Key& key) {
    cursor_.at.reset();
    Map::erase(key);
  }

 private:
  /// It belongs to one map, so a copy begins without.
  struct Cursor {
    Cursor() = default;
    Cursor(const Cursor& other) { other.at.reset(); }
    Cursor& operator=(Cursor) {
      at.reset();
      return *this;
    }
    ~Cursor() = default;

    mutable std::optional<iterator> at;
  };

  mutable Cursor cursor_;
};

}  // namespace tanist::topics
