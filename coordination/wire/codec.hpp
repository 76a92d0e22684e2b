#pragma once

#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <boost/pfr/core.hpp>

#include "coordination/base/ids.hpp"
#include "coordination/base/time.hpp"
#include "coordination/wire/binary.hpp"
#include "coordination/wire/frame.hpp"
#include "coordination/wire/tagged.hpp"

// Encodes a plain struct as its fields, in the order in which they are declared, and a variant as
// its index and then its value. So the declarations are the format: see docs/wire-format.md.
//
// Tagged fields come last in a head. Each names the record that it belongs to, by counting the
// head's records in the order in which they begin. So a head without any is one of level 1.
namespace tanist::wire::codec {

template <class T>
concept Struct = std::is_aggregate_v<T>;

/// A one-byte enum with named values. It declares `last_of`, so that other values are refused.
template <class T>
concept Choice = std::is_enum_v<T> && sizeof(T) == 1;

class Encoder {
 public:
  explicit Encoder(Level level = highest_level) : has_tags_(level > Level::one) {}

  void write(Fixed auto value) { put(head_, value); }
  void write(Duration value) { put(head_, value.count()); }
  void write(const Bytes& body) { body_ = body; }

  void write(const std::string& text) {
    put(head_, static_cast<std::uint32_t>(text.size()));
    head_ += text;
  }

  template <class T>
  void write(const std::vector<T>& items) {
    put(head_, static_cast<std::uint32_t>(items.size()));
    for (const T& item : items) write(item);
  }

  template <class T>
  void write(const std::optional<T>& value) {
    write(value.has_value());
    if (value) write(*value);
  }

  template <class... Ts>
  void write(const std::variant<Ts...>& variant) {
    put(head_, static_cast<std::uint8_t>(variant.index()));
    std::visit([this](const auto& value) { this->write(value); }, variant);
  }

  template <unsigned Tag, class T>
  void write(const Tagged<Tag, T>&) {}

  void write(const Struct auto& value) {
    begin_record(value);
    boost::pfr::for_each_field(value, [this](const auto& field) { this->write(field); });
  }

  /// Takes only the record's tagged fields, for a caller that writes the others one by one.
  void begin_record(const Struct auto& value) {
    if (has_tags_)
      boost::pfr::for_each_field(value, [this](const auto& field) { this->tag(field); });
    ++records_;
  }

  Frame finish() { return {Bytes(std::move(head_.append(tags_))), std::move(body_)}; }

 private:
  void tag(const auto&) {}

  template <unsigned Tag, class T>
  void tag(const Tagged<Tag, T>& field) {
    if (!field) return;
    Encoder value;
    value.write(*field);
    for (const std::uint64_t number :
         {records_, std::uint64_t{Tag}, value.head_.size() + value.tags_.size()})
      put_varint(tags_, number);
    tags_.append(value.head_).append(value.tags_);
  }

  bool has_tags_;
  std::uint64_t records_ = 0;
  std::string head_;
  std::string tags_;
  Bytes body_;
};

class Decoder {
 public:
  Decoder(std::string_view head, Bytes body) : head_(head), body_(std::move(body)) {}

  /// Returns whether the bytes were just one such value.
  bool read_whole(auto& value) {
    read(value);
    read_tags(value);
    return head_.finished() && body_.empty();
  }

 private:
  template <Fixed T>
  void read(T& value) {
    value = head_.get<T>();
    if constexpr (Choice<T>) {
      if (value > last_of(T{})) head_.reject();
    }
  }

  void read(bool& value) {
    const auto byte = head_.get<std::uint8_t>();
    if (byte > 1) head_.reject();
    value = byte == 1;
  }

  void read(Duration& value) { value = Duration(head_.get<Duration::rep>()); }
  void read(Bytes& body) { body = std::exchange(body_, {}); }
  void read(std::string& text) { text = head_.take(head_.get<std::uint32_t>()); }

  template <class T>
  void read(std::vector<T>& items) {
    // The count is not trusted with memory: the list grows only as items really arrive.
    for (auto left = head_.get<std::uint32_t>(); left > 0 && !head_.failed(); --left) {
      read(items.emplace_back());
    }
  }

  template <class T>
  void read(std::optional<T>& value) {
    bool present = false;
    read(present);
    if (present) read(value.emplace());
  }

  template <class... Ts>
  void read(std::variant<Ts...>& variant) {
    const std::size_t wanted = head_.get<std::uint8_t>();
    if (wanted >= sizeof...(Ts)) head_.reject();
    std::size_t index = 0;
    ((index++ == wanted ? read(variant.template emplace<Ts>()) : void()), ...);
  }

  template <unsigned Tag, class T>
  void read(Tagged<Tag, T>&) {}

  void read(Struct auto& value) {
    boost::pfr::for_each_field(value, [this](auto& field) { this->read(field); });
  }

  /// Goes through the records of a value that has been read, while tagged fields are left.
  template <class T>
  void read_tags(T& value) {
    if (head_.rest().empty()) return;
    const auto descend = [this](auto& part) { this->read_tags(part); };
    if constexpr (Struct<T>) {
      read_tags_of_record(value);
      boost::pfr::for_each_field(value, descend);
    } else {
      for_each_part(value, descend);
    }
  }

  void read_tags_of_record(Struct auto& value) {
    while (!head_.rest().empty() && Reader(head_).get_varint() == records_) {
      head_.get_varint();
      const std::uint64_t tag = head_.get_varint();
      const std::string_view bytes = head_.take(head_.get_varint());
      boost::pfr::for_each_field(value, [&, this](auto& field) { this->fill(field, tag, bytes); });
    }
    ++records_;
  }

  void fill(auto&, std::uint64_t, std::string_view) {}

  template <unsigned Tag, class T>
  void fill(Tagged<Tag, T>& field, std::uint64_t tag, std::string_view bytes) {
    if (tag == Tag && !Decoder(bytes, {}).read_whole(field.emplace())) head_.reject();
  }

  static void for_each_part(auto&, const auto&) {}

  template <class T>
  static void for_each_part(std::vector<T>& items, const auto& visit) {
    for (T& item : items) visit(item);
  }

  template <class T>
  static void for_each_part(std::optional<T>& value, const auto& visit) {
    if (value) visit(*value);
  }

  template <class... Ts>
  static void for_each_part(std::variant<Ts...>& variant, const auto& visit) {
    std::visit(visit, variant);
  }

  std::uint64_t records_ = 0;
  Reader head_;
  Bytes body_;
};

template <class T>
Frame encode(const T& value, Level level = highest_level) {
  Encoder encoder(level);
  encoder.write(value);
  return encoder.finish();
}

template <class T>
Result<T> decode(const Frame& frame, std::string_view what) {
  T value{};
  if (!Decoder(frame.head.view(), frame.body).read_whole(value))
    return fail(Errc::corrupt, "a malformed {}", what);
  return value;
}

}  // namespace tanist::wire::codec
