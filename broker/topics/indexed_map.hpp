#pragma once

#include <map>
#include <string>
#include <string_view>

#include <boost/unordered/unordered_flat_map.hpp>

namespace tanist::topics {

/// An ordered map by name, with a hash table beside it. With 100,000 topics, each search of the
/// tree would miss the processor's cache some thirty times.
template <class Value>
class IndexedMap : private std::map<std::string, Value, std::less<>> {
  using Map = std::map<std::string, Value, std::less<>>;

 public:
  using Map::begin;
  using Map::empty;
  using Map::end;
  using Map::lower_bound;
  using Map::size;
  using Map::upper_bound;
  using typename Map::const_iterator;
  using typename Map::iterator;

  IndexedMap() = default;
  IndexedMap(const IndexedMap& other) : Map(other) {
    index_.reserve(size());
    for (auto next = begin(); next != end(); ++next) index_.emplace(next->first, next);
  }
  IndexedMap(IndexedMap&&) noexcept = default;
  IndexedMap& operator=(const IndexedMap& other) { return *this = IndexedMap(other); }
  IndexedMap& operator=(IndexedMap&&) noexcept = default;
  ~IndexedMap() = default;

  iterator find(std::string_view name) {
    const auto found = index_.find(name);
    return found == index_.end() ? end() : found->second;
  }
  const_iterator find(std::string_view name) const {
    const auto found = index_.find(name);
    return found == index_.end() ? end() : const_iterator(found->second);
  }
  bool contains(std::string_view name) const { return index_.contains(name); }

  std::pair<iterator, bool> try_emplace(const std::string& name) {
    if (const auto found = find(name); found != end()) return {found, false};
    const auto added = Map::try_emplace(name).first;
    index_.emplace(added->first, added);
    return {added, true};
  }
  Value& operator[](const std::string& name) { return try_emplace(name).first->second; }

  void erase(std::string_view name) {
    const auto found = find(name);
    if (found == end()) return;
    index_.erase(name);
    Map::erase(found);
  }

 private:
  // Its keys are the names in the tree. Nothing goes through it in order, so runs still replay.
  boost::unordered_flat_map<std::string_view, iterator, std::hash<std::string_view>> index_;
};

}  // namespace tanist::topics
