#pragma once

#include <cstring>

#include <tanist/ring.hpp>

#include "client/shm/layout.hpp"
#include "coordination/base/descriptor.hpp"
#include "coordination/base/time.hpp"

namespace tanist::shm {

/// Before a ring's name, in that of its file.
constexpr std::string_view file_prefix = "tanist-ring-";

/// How often a writer, or a reader that never sleeps, looks whether its ring has been removed.
constexpr Duration removal_check_interval = 100ms;

/// A ring's file, checked and mapped. Its data is mapped twice in a row, so a message that wraps
/// round is still in one piece. Throws `Exception`.
class Mapping {
 public:
  /// With `options`, as the one writer; without, all but the futex is read-only.
  Mapping(std::string_view name, const RingOptions* options);

  // These two are for looking at a few words, so they do not fault the whole ring in.
  static Mapping for_inspection(std::string_view name);
  Mapping duplicate() const;

  /// For the writer of a ring that was removed: makes it anew under its name, with the same
  /// messages at the same positions. The writer may be in the middle of one more.
  Mapping make_replacement() const;

  /// Copies the messages that `source` has and this lacks.
  void catch_up_with(const Mapping& source) const;

  /// Tells the readers of a removed ring that it goes on under its name.
  void mark_replaced() const;

  /// Goes on as the writer of `replacement`, at the same addresses.
  void switch_to(Mapping replacement);

  const std::string& name() const { return name_; }
  Header& header() const { return *reinterpret_cast<Header*>(memory_.get()); }
  Futex& futex() const { return *reinterpret_cast<Futex*>(memory_.get() + section_bytes); }
  char* at(std::uint64_t position) const {
    return memory_.get() + data_start + (position & (capacity_ - 1));
  }

  Record record_at(std::uint64_t position) const {
    Record record{};
    std::memcpy(&record, at(position), sizeof record);
    return record;
  }

  std::size_t capacity() const { return capacity_; }
  std::size_t max_message_bytes() const { return std::min<std::size_t>(capacity_ / 4, INT32_MAX); }

  /// Gives up the writer's lock.
  void release() const;

  void wake_sleepers() const;

  /// Changes the futex first, so it also reaches a reader that is about to sleep, or never does.
  void wake_all() const;

  /// Returns early if the futex no longer reads `expected`.
  void sleep(std::uint32_t expected, Duration time) const;

  bool is_removed() const;
  bool is_replaced() const;

  /// Only for a removed ring, since the test could turn away a new writer.
  bool has_writer() const;

  [[noreturn]] void throw_removed() const;
  [[noreturn]] void throw_damaged() const;

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(char* memory) const;
  };

  explicit Mapping(std::string_view name) : name_(name) {}

  void open(bool may_create);
  void lock() const;
  void map_if_made(bool writable);
  void allocate(std::size_t capacity_bytes, mode_t mode) const;
  void write_magic() const;
  void read_capacity();
  void map(bool writable);
  [[noreturn]] void refuse(const std::string& why) const;
  [[noreturn]] void refuse_for_errno(std::string_view action) const;

  std::string name_;
  Descriptor file_;
  std::size_t capacity_ = 0;
  bool populates_ = true;
  std::unique_ptr<char, Unmap> memory_;
};

/// What is behind a writer or a reader. Throws if that has been moved from.
template <class State>
State& state_of(const std::unique_ptr<State>& state) {
  if (!state) throw Exception(Exception::Kind::invalid, "the handle has been moved from");
  return *state;
}

}  // namespace tanist::shm
