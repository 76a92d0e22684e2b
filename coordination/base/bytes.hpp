#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "coordination/base/check.hpp"

namespace tanist {

/// Immutable bytes, shared by reference count. Copies and slices are cheap, and any thread may
/// hold one. A slice keeps the whole of its buffer alive.
class Bytes {
 public:
  Bytes() = default;
  Bytes(std::shared_ptr<const void> owner, std::string_view view)
      : owner_(std::move(owner)), view_(view) {}
  explicit Bytes(std::string bytes) {
    auto owner = std::make_shared<const std::string>(std::move(bytes));
    view_ = *owner;
    owner_ = std::move(owner);
  }

  std::string_view view() const { return view_; }
  std::size_t size() const { return view_.size(); }
  bool empty() const { return view_.empty(); }

  Bytes slice(std::size_t start, std::size_t length = std::string_view::npos) const {
    CHECK(start <= size());
    return {owner_, view_.substr(start, length)};
  }

  bool operator==(const Bytes& other) const { return view_ == other.view_; }

 private:
  std::shared_ptr<const void> owner_;
  std::string_view view_;
};

}  // namespace tanist
