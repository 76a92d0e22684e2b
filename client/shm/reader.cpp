#include <algorithm>
#include <tuple>
#include <vector>

#include "client/shm/mapping.hpp"

namespace tanist {
namespace shm {

constexpr Duration flood_pause = 2us;

/// More than a feed of 3 million a second brings in a pause.
constexpr std::uint64_t flood_messages = 8;

constexpr Duration replacement_timeout = 2s;

/// The writer may have looked at the futex just before a reader set it, with its message still in
/// its store buffer. So a reader's first sleep is short, and later ones only look for a removal.
constexpr Duration first_nap = 100us;
constexpr Duration idle_nap = 1s;
constexpr Duration nap_while_replaced = 10ms;

/// Copies first, and believes the copy only if the tail has not passed it meanwhile.
class Reader {
 public:
  Reader(std::string_view name, RingStart start) : ring_(name, nullptr) {
    const Header& header = ring_.header();
    do {
      const std::uint64_t tail = header.tail.load(std::memory_order_acquire);
      // In this order, a key that is written meanwhile is either the start or still to come.
      position_ = header.head.load(std::memory_order_acquire);
      const std::uint64_t key = header.last_key.load(std::memory_order_acquire);
      head_ = header.head.load(std::memory_order_acquire);
      if (start == RingStart::oldest) position_ = tail;
      if (start == RingStart::last_key && key > tail) position_ = key - 1;
      expected_ = ring_.record_at(position_).number;
      if (tail > head_ || position_ > head_ || position_ % 8 != 0) ring_.throw_damaged();
    } while (is_overrun());
    if (head_ - position_ > ring_.capacity()) ring_.throw_damaged();

    // What came before the start is not this reader's concern, nor are breaks that have no slot.
    breaks_ = header.breaks;
    if (header.oldest_break() > 0) pass_break(UINT64_MAX);
    while (pass_break(expected_)) {
    }
  }

  std::optional<RingMessage> poll() {
    if (!has_unread() && !(may_be_replaced() && follow_replacement())) return std::nullopt;
    return read();
  }

  std::optional<RingMessage> next(Duration timeout) {
    if (auto message = read()) return message;
    const Instant deadline = steady_now() + timeout;
    Duration nap = first_nap;
    for (slept_on_ = 0; steady_now() < deadline;
         nap = give_up_at_ ? nap_while_replaced : idle_nap) {
      const std::uint32_t value = ring_.futex().fetch_or(1) | 1U;
      if (std::exchange(slept_on_, value) != value) nap = first_nap;
      if (auto message = read()) return message;
      ring_.sleep(slept_on_, std::clamp(deadline - steady_now(), 0us, nap));
      if (auto message = read()) return message;
      if (auto message = read_if_removed()) return message;
    }
    return read_if_removed();
  }

  std::function<void()> waiter() {
    if (!waiters_ring_) waiters_ring_ = std::make_shared<const Mapping>(ring_.duplicate());
    return [ring = waiters_ring_, position = position_] {
      const std::uint32_t value = ring->futex().fetch_or(1) | 1U;
      const auto is_quiet = [&] { return ring->header().head == position; };
      if (is_quiet()) ring->sleep(value, first_nap);
      if (is_quiet()) ring->sleep(value, ring->is_replaced() ? nap_while_replaced : idle_nap);
    };
  }

 private:
  bool has_unread() {
    if (position_ >= head_) look_for_more();
    return position_ != head_;
  }

  [[gnu::always_inline]] std::optional<RingMessage> read() {
    while (has_unread()) {
      const Record record = ring_.record_at(position_);
      const bool fits = record.size <= ring_.max_message_bytes() &&
                        position_ + footprint_of(record.size) <= head_;
      if (fits) copy(record.size);
      if (is_overrun()) {
        skip_to_tail();
        continue;
      }
      const bool follows = std::exchange(was_overrun_, false) ? record.number >= expected_
                                                              : record.number == expected_;
      if (!fits || !follows || record.is_key > 1) ring_.throw_damaged();
      position_ += footprint_of(record.size);
      ++read_since_look_;
      const std::uint64_t missed = record.number - std::exchange(expected_, record.number + 1);
      RingMessage message{{reinterpret_cast<const char*>(buffer_.data()), record.size},
                          record.number,
                          missed,
                          record.is_key == 1};
      if (next_break_ < breaks_) [[unlikely]]
        std::tie(message.lost, message.undone) = take_breaks();
      return message;
    }
    return std::nullopt;
  }

  /// How many were lost, and how many undone, before the message that was just read.
  [[gnu::noinline]] std::pair<std::uint64_t, std::uint64_t> take_breaks() {
    const auto [lost, undone] = totals_;
    while (pass_break(expected_)) {
    }
    return {totals_.first - lost, totals_.second - undone};
  }

  /// Passes the next break if it precedes a message with a number below `end`.
  bool pass_break(std::uint64_t end) {
    Header& header = ring_.header();
    for (;;) {
      next_break_ = std::max(next_break_, header.oldest_break());
      if (next_break_ >= header.breaks) return false;
      const Break& slot = header.break_at(next_break_);
      const std::uint64_t number = slot.number;
      const std::pair<std::uint64_t, std::uint64_t> totals(slot.lost, slot.undone);
      if (next_break_ < header.oldest_break()) continue;  // It was overwritten meanwhile.
      if (number >= end) return false;
      totals_ = totals;
      ++next_break_;
      return true;
    }
  }

  /// A writer changes the futex when it leaves a removed ring, so an idle one costs no system call.
  bool may_be_replaced() {
    const std::uint32_t futex = ring_.futex().load(std::memory_order_acquire);
    if (futex == checked_futex_ || steady_now() < next_check_) return false;
    checked_futex_ = futex;
    next_check_ = steady_now() + removal_check_interval;
    return true;
  }

  /// A replacement has the same messages at the same positions, so the reader keeps its position
  /// and counts what it missed as usual. A file in which that position is invalid is another ring.
  [[gnu::noinline]] bool follow_replacement() {
    if (!ring_.is_replaced()) return false;
    checked_futex_.reset();  // This futex changes no more, so a try that fails must come again.
    try {
      Mapping next(ring_.name(), nullptr);
      const std::uint64_t head = next.header().head;
      const bool continues =
          next.record_at(position_).number == expected_ || next.header().tail > position_;
      if (next.capacity() != ring_.capacity() || head < position_ || !continues) return false;
      ring_ = std::move(next);
      waiters_ring_.reset();
      next_check_ = {};
      slept_on_ = 0;
      give_up_at_.reset();
      return true;
    } catch (const Exception& error) {
      if (error.kind() != Exception::Kind::unreachable) throw;
      return false;
    }
  }

  /// A removed ring is read for as long as its writer has it, and to its last message.
  std::optional<RingMessage> read_if_removed() {
    if (!ring_.is_removed()) return std::nullopt;
    // Asked first, since a writer marks the ring as replaced before it lets go.
    const bool has_writer = ring_.has_writer();
    if (auto message = read()) return message;
    if (follow_replacement()) return read();
    // The replacement may have been removed in its turn, and be about to come back.
    if (!give_up_at_ && ring_.is_replaced()) give_up_at_ = steady_now() + replacement_timeout;
    if (give_up_at_ ? steady_now() >= *give_up_at_ : !has_writer) ring_.throw_removed();
    return std::nullopt;
  }

  /// Each look takes the head's cache line from the writer. So in a flood, which brings many
  /// messages between two looks, the writer is first left alone for a moment.
  void look_for_more() {
    if (std::exchange(read_since_look_, 0) >= flood_messages) {
      const auto until = std::chrono::steady_clock::now() + flood_pause;
      while (std::chrono::steady_clock::now() < until) {
      }
    }
    head_ = ring_.header().head.load(std::memory_order_acquire);
    breaks_ = ring_.header().breaks;  // After the head, so it covers every message up to there.
  }

  bool is_overrun() const {
    std::atomic_thread_fence(std::memory_order_acquire);
    return ring_.header().tail.load(std::memory_order_relaxed) > position_;
  }

  void skip_to_tail() {
    position_ = ring_.header().tail.load(std::memory_order_acquire);
    was_overrun_ = true;
  }

  void copy(std::size_t size) {
    if (size / 8 >= buffer_.size()) buffer_.resize(size / 8 + 1);
    std::memcpy(buffer_.data(), ring_.at(position_) + sizeof(Record), size);
  }

  Mapping ring_;
  std::uint64_t position_ = 0;
  std::uint64_t head_ = 0;  // As last seen: looking again costs a cache miss.
  std::uint64_t read_since_look_ = 0;
  std::uint64_t expected_ = 0;
  std::uint64_t breaks_ = 0;  // As last seen.
  std::uint64_t next_break_ = 0;
  std::pair<std::uint64_t, std::uint64_t> totals_;  // Lost and undone, at the last break passed.
  bool was_overrun_ = false;
  std::vector<std::uint64_t> buffer_;
  std::uint32_t slept_on_ = 0;  // The futex, as it was at the last sleep.
  std::optional<std::uint32_t> checked_futex_;
  Instant next_check_{};
  std::optional<Instant> give_up_at_;
  std::shared_ptr<const Mapping> waiters_ring_;  // Apart, since `ring_` may be replaced under them.
};

}  // namespace shm

RingReader::RingReader(std::string_view name, RingStart start)
    : state_(std::make_unique<shm::Reader>(name, start)) {}
RingReader::RingReader(RingReader&&) noexcept = default;
RingReader& RingReader::operator=(RingReader&&) noexcept = default;
RingReader::~RingReader() = default;

std::optional<RingMessage> RingReader::poll() { return shm::state_of(state_).poll(); }

std::optional<RingMessage> RingReader::next(std::chrono::milliseconds timeout) {
  return shm::state_of(state_).next(
      std::clamp<std::chrono::milliseconds>(timeout, 0ms, std::chrono::years(100)));
}

std::function<void()> RingReader::waiter() { return shm::state_of(state_).waiter(); }

}  // namespace tanist
