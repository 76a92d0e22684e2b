#include <deque>

#include "client/shm/removal_watch.hpp"

namespace tanist {
namespace shm {

class Writer {
 public:
  Writer(std::string_view name, const RingOptions& options)
      : ring_(name, &options), head_(ring_.header().head), tail_(ring_.header().tail) {
    if (head_ - tail_ > ring_.capacity() - sizeof(Record) || tail_ % 8 != 0) ring_.throw_damaged();
    number_ = ring_.record_at(tail_).number;
    std::uint64_t last_key = 0;  // The last writer may have named one that it never finished.
    for (std::uint64_t position = tail_; position != head_;) {
      if (ring_.record_at(position).is_key == 1) last_key = position + 1;
      const std::size_t size = ring_.record_at(position).size;
      position += footprint_of(size);
      if (size > ring_.max_message_bytes() || position > head_ ||
          ring_.record_at(position).number != ++number_)
        ring_.throw_damaged();
      mark(position);
    }
    ring_.header().last_key = last_key;
    ring_.wake_all();  // The last writer may have died between a message and its wake-up.
    watch_.emplace(ring_);
  }

  std::size_t max_message_bytes() const { return ring_.max_message_bytes(); }

  void close() {
    ended_.emplace(Exception::Kind::closed, "the ring's writer is closed");
    watch_.reset();
    ring_.release();
  }

  std::span<char> reserve(std::size_t size) {
    throw_if_ended();
    if (size > max_message_bytes()) {
      throw Exception(Exception::Kind::rejected,
                      fmt::format("the message is larger than {}, the most for this ring",
                                  format_size(max_message_bytes())));
    }
    const std::uint64_t end = head_ + footprint_of(size) + sizeof(Record);
    if (end - tail_ > ring_.capacity()) reclaim(end - ring_.capacity());
    reserved_ = size;
    // Readers' caches still hold the last lap. Asking for it early spares waiting for each line.
    __builtin_prefetch(ring_.at(end + 2_KiB), 1);
    __builtin_prefetch(ring_.at(end + 2_KiB + 64), 1);
    return {ring_.at(head_) + sizeof(Record), size};
  }

  std::uint64_t commit(std::size_t size, bool is_key) {
    throw_if_ended();
    if (std::exchange(reserved_, std::nullopt) < size)
      throw Exception(Exception::Kind::invalid, "more is committed than was reserved");
    const Record record{number_, static_cast<std::uint32_t>(size), is_key ? 1U : 0U};
    const std::uint64_t position = std::exchange(head_, head_ + footprint_of(size));
    std::memcpy(ring_.at(position), &record, sizeof record);
    std::memcpy(ring_.at(head_), &++number_, sizeof number_);
    if (is_key) ring_.header().last_key.store(position + 1, std::memory_order_release);
    ring_.header().head.store(head_, std::memory_order_release);
    mark(head_);

    // With no fence, which would wait for the readers' caches. `Reader::next` makes up for it.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (ring_.futex().load(std::memory_order_relaxed) % 2 == 1) wake_sleepers();
    return record.number;
  }

  void note_break(std::uint64_t lost, std::uint64_t undone) {
    throw_if_ended();
    Header& header = ring_.header();
    const std::uint64_t index = header.breaks;
    const Break& last = header.break_at(index - 1);  // Zeros, before the first.
    header.add_break(index, number_, last.lost + lost, last.undone + undone);
  }

 private:
  void throw_if_ended() const {
    if (ended_) [[unlikely]]
      throw Exception(*ended_);
  }

  [[gnu::noinline]] void wake_sleepers() {
    ring_.futex().fetch_add(1);
    ring_.wake_sleepers();
    try {
      watch_->switch_if_removed();
    } catch (const Exception& error) {
      ended_ = error;
      throw;
    }
  }

  /// The tail moves a sixteenth of the ring at a time, so readers seldom see its cache line change.
  void mark(std::uint64_t position) {
    if (position - (marks_.empty() ? tail_ : marks_.back()) >= ring_.capacity() / 16)
      marks_.push_back(position);
  }

  void reclaim(std::uint64_t up_to) {
    for (; tail_ < up_to; marks_.pop_front()) tail_ = marks_.front();
    ring_.header().tail.store(tail_, std::memory_order_release);
    std::atomic_thread_fence(std::memory_order_release);  // Before anything is overwritten.
  }

  Mapping ring_;
  std::uint64_t head_;
  std::uint64_t tail_;
  std::uint64_t number_ = 0;
  std::deque<std::uint64_t> marks_;  // Positions of messages, for the tail to move to.
  std::optional<std::size_t> reserved_;
  std::optional<Exception> ended_;
  std::optional<RemovalWatch> watch_;  // Last: its thread uses the ring.
};

}  // namespace shm

RingWriter::RingWriter(std::string_view name, const RingOptions& options)
    : state_(std::make_unique<shm::Writer>(name, options)) {}
RingWriter::RingWriter(RingWriter&&) noexcept = default;
RingWriter& RingWriter::operator=(RingWriter&&) noexcept = default;
RingWriter::~RingWriter() = default;

void RingWriter::close() {
  if (state_) state_->close();
}
std::size_t RingWriter::max_message_bytes() const {
  return shm::state_of(state_).max_message_bytes();
}
std::span<char> RingWriter::reserve(std::size_t size) {
  return shm::state_of(state_).reserve(size);
}
std::uint64_t RingWriter::commit(std::size_t size, bool is_key) {
  return shm::state_of(state_).commit(size, is_key);
}

void RingWriter::note_lost(std::uint64_t messages) {
  shm::state_of(state_).note_break(messages, 0);
}
void RingWriter::note_undone(std::uint64_t messages) {
  shm::state_of(state_).note_break(0, messages);
}

std::uint64_t RingWriter::write(std::string_view payload, bool is_key) {
  payload.copy(shm::state_of(state_).reserve(payload.size()).data(), payload.size());
  return shm::state_of(state_).commit(payload.size(), is_key);
}

}  // namespace tanist
