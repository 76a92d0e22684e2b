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

// Encodes a plain struct as its fields, in the order in which they are declared, and a variant as
// its index and then its value. So the declarations are the format: see docs/wire-format.md.
namespace tanist::wire::codec {

template <class T>
concept Struct = std::is_aggregate_v<T>;

/// A one-byte enum with named values. It declares `last_of`, so that other values are refused.
template <class T>
concept Choice = std::is_enum_v<T> && sizeof(T) == 1;

class Encoder {
 public:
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

  void write(const Struct auto& value) {
    boost::pfr::for_each_field(value, [this](const auto& field) { this->write(field); });
  }

  Frame finish() { return {Bytes(std::move(head_)), std::move(body_)}; }

 private:
  std::string head_;
  Bytes body_;
};

class Decoder {
 public:
  explicit Decoder(const Frame& frame) : head_(frame.head.view()), body_(frame.body) {}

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

  void read(Struct auto& value) {
    boost::pfr::for_each_field(value, [this](auto& field) { this->read(field); });
  }

  bool finished() const { return head_.finished() && body_.empty(); }

 private:
  Reader head_;
  Bytes body_;
};

template <class T>
Frame encode(const T& value) {
  Encoder encoder;
  encoder.write(value);
  return encoder.finish();
}

template <class T>
Result<T> decode(const Frame& frame, std::string_view what) {
  Decoder decoder(frame);
  T value{};
  decoder.read(value);
  if (!decoder.finished()) return fail(Errc::corrupt, "a malformed {}", what);
  return value;
}

}  // namespace tanist::wire::codec
