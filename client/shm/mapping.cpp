#include "client/shm/mapping.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <bit>

#include <climits>

#include "coordination/base/text.hpp"

namespace tanist {
namespace shm {
namespace {

constexpr std::size_t max_ring_name_bytes = 200;

/// The header's fixed part, as it is read and written before the file is mapped.
struct Label {
  std::uint64_t magic;
  std::uint32_t version;
  std::uint32_t capacity_bits;
};

std::string path_of(std::string_view name) {
  if (name.empty() || name.size() > max_ring_name_bytes || !is_printable(name) ||
      name.find('/') != std::string_view::npos) {
    throw Exception(
        Exception::Kind::invalid,
        fmt::format("a ring's name is 1 to {} bytes of printable text without '/', not {}",
                    max_ring_name_bytes, quote(name)));
  }
  return fmt::format("/{}{}", file_prefix, name);
}

Label label_of(const Descriptor& file) {
  Label label{};
  std::ignore = ::pread(file.get(), &label, sizeof label, 0);
  return label;
}

/// A ring that has ever held a message and has no magic is damaged, and must not be made anew.
bool is_unmade(const Descriptor& file) {
  std::uint64_t head = 0;
  std::ignore = ::pread(file.get(), &head, sizeof head, offsetof(Header, head));
  return head == 0 && label_of(file).magic == 0;
}

struct stat status_of(const Descriptor& file) {
  struct stat status {};
  ::fstat(file.get(), &status);
  return status;
}

bool is_capacity(std::size_t bytes) {
  return std::has_single_bit(bytes) && bytes >= smallest_capacity && bytes <= largest_capacity;
}

}  // namespace

Mapping::Mapping(std::string_view name, const RingOptions* options) : name_(name) {
  if (options != nullptr && !is_capacity(options->capacity_bytes)) {
    throw Exception(Exception::Kind::invalid,
                    "a ring's capacity is a power of two from 64KiB to 16GiB");
  }
  open(options != nullptr);
  if (options != nullptr && file_) {
    lock();
    if (is_unmade(file_)) {
      allocate(options->capacity_bytes, options->share_with_group ? 0660 : 0600);
      write_magic();
    }
  }
  map_if_made(options != nullptr);
}

Mapping Mapping::for_inspection(std::string_view name) {
  Mapping ring(name);
  ring.populates_ = false;
  ring.open(/*may_create=*/false);
  ring.map_if_made(/*writable=*/false);
  return ring;
}

Mapping Mapping::duplicate() const {
  Mapping ring(name_);
  ring.populates_ = false;
  ring.file_ = Descriptor(::fcntl(file_.get(), F_DUPFD_CLOEXEC, 0));
  if (!ring.file_) refuse_for_errno("opened");
  ring.map_if_made(/*writable=*/false);
  return ring;
}

void Mapping::map_if_made(bool writable) {
  if (!file_ || is_unmade(file_))
    throw Exception(Exception::Kind::unreachable, "there is no ring " + quote(name_));
  read_capacity();
  map(writable);
}

void Mapping::open(bool may_create) {
  file_ = Descriptor(
      ::shm_open(path_of(name_).c_str(), O_RDWR | (may_create ? O_CREAT : 0), S_IRUSR | S_IWUSR));
  if (!file_ && errno != ENOENT) refuse_for_errno("opened");
  if (file_ && (status_of(file_).st_mode & S_IWOTH) != 0) refuse("is open to every user");
}

void Mapping::lock() const {
  if (status_of(file_).st_uid != ::geteuid()) refuse("belongs to another user");
  if (::flock(file_.get(), LOCK_EX | LOCK_NB) != 0)
    errno == EWOULDBLOCK ? refuse("has a writer already") : refuse_for_errno("locked");
  if (is_removed()) throw_removed();
}

void Mapping::allocate(std::size_t capacity_bytes, mode_t mode) const {
  // Allocated now, since a page that could not be had later would be a SIGBUS.
  if (::ftruncate(file_.get(), 0) != 0 || ::fchmod(file_.get(), mode) != 0)
    refuse_for_errno("made");
  errno = ::posix_fallocate(file_.get(), 0, static_cast<off_t>(data_start + capacity_bytes));
  if (errno != 0) refuse_for_errno("made");
  const Label label{0, ring_version, static_cast<std::uint32_t>(std::countr_zero(capacity_bytes))};
  if (::pwrite(file_.get(), &label, sizeof label, 0) < 0) refuse_for_errno("made");
}

/// The magic number goes last, so that no reader sees half a ring.
void Mapping::write_magic() const {
  if (::pwrite(file_.get(), &ring_magic, sizeof ring_magic, 0) < 0) refuse_for_errno("made");
}

Mapping Mapping::make_replacement() const {
  Mapping replacement(name_);
  replacement.open(/*may_create=*/true);
  if (!replacement.file_) refuse_for_errno("made");
  replacement.lock();
  if (!is_unmade(replacement.file_)) refuse("has been made by another writer");
  replacement.allocate(capacity_, status_of(file_).st_mode & ACCESSPERMS);
  replacement.capacity_ = capacity_;
  replacement.map(/*writable=*/true);
  replacement.catch_up_with(*this);
  replacement.write_magic();
  return replacement;
}

void Mapping::catch_up_with(const Mapping& source) const {
  // In this order, neither the key nor the tail is beyond the head.
  const std::uint64_t last_key = source.header().last_key;
  const std::uint64_t tail = source.header().tail;
  const std::uint64_t head = source.header().head;
  header().tail = tail;  // Before anything is overwritten, as in any write.
  const std::uint64_t end = head + sizeof(Record::number);
  // Through the file, as the source's writer may be overwriting the oldest bytes.
  for (std::uint64_t position = std::max(tail, header().head.load()); position < end;) {
    const std::size_t offset = position & (capacity_ - 1);
    const ssize_t size =
        ::pread(source.file_.get(), at(position), std::min(end - position, capacity_ - offset),
                static_cast<off_t>(data_start + offset));
    if (size <= 0) refuse_for_errno("copied");
    position += static_cast<std::size_t>(size);
  }
  header().tail = source.header().tail.load();  // Which leaves out any that it did overwrite.
  const std::uint64_t breaks = source.header().breaks;
  for (auto index = std::max(header().breaks.load(), source.header().oldest_break());
       index < breaks; ++index) {
    const Break& known = source.header().break_at(index);
    header().add_break(index, known.number, known.lost, known.undone);
  }
  header().last_key = last_key;
  header().head = head;
}

void Mapping::mark_replaced() const {
  // Nobody can open a removed file, so its mode is free to say this.
  if (::fchmod(file_.get(), 0) != 0) refuse_for_errno("replaced");
  wake_all();
}

void Mapping::switch_to(Mapping replacement) {
  replacement.catch_up_with(*this);
  replacement.wake_all();
  mark_replaced();
  file_ = std::move(replacement.file_);
  map(/*writable=*/true);
}

void Mapping::read_capacity() {
  const Label label = label_of(file_);
  if (label.magic != ring_magic) throw_damaged();
  if (label.version != ring_version)
    refuse(fmt::format("is in format {}, and this program reads format {}", label.version,
                       ring_version));
  capacity_ = std::size_t{1} << std::min(label.capacity_bits, 63U);
  if (!is_capacity(capacity_) ||
      static_cast<std::size_t>(status_of(file_).st_size) != data_start + capacity_)
    throw_damaged();
}

void Mapping::map(bool writable) {
  if (!memory_) {
    const std::size_t bytes = data_start + 2 * capacity_;
    void* room = ::mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED) refuse_for_errno("mapped");
    memory_ = {static_cast<char*>(room), Unmap{bytes}};
  }

  const auto map_at = [this](std::size_t where, std::size_t size, std::size_t from,
                             bool may_write) {
    if (::mmap(memory_.get() + where, size, PROT_READ | (may_write ? PROT_WRITE : 0),
               MAP_SHARED | MAP_FIXED | (populates_ ? MAP_POPULATE : 0), file_.get(),
               static_cast<off_t>(from)) == MAP_FAILED) {
      refuse_for_errno("mapped");
    }
  };
  map_at(0, section_bytes, 0, writable);
  map_at(section_bytes, section_bytes, section_bytes, true);
  map_at(data_start, capacity_, data_start, writable);
  map_at(data_start + capacity_, capacity_, data_start, writable);
}

void Mapping::Unmap::operator()(char* memory) const { ::munmap(memory, bytes); }

void Mapping::release() const { ::flock(file_.get(), LOCK_UN); }

void Mapping::wake_sleepers() const {
  ::syscall(SYS_futex, &futex(), FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

void Mapping::wake_all() const {
  futex().fetch_add(2);
  wake_sleepers();
}

void Mapping::sleep(std::uint32_t expected, Duration time) const {
  const timespec limit{time / 1s, (time % 1s) / 1ns};
  ::syscall(SYS_futex, &futex(), FUTEX_WAIT, expected, &limit, nullptr, 0);
}

bool Mapping::is_removed() const { return status_of(file_).st_nlink == 0; }

bool Mapping::is_replaced() const {
  const struct stat status = status_of(file_);
  return status.st_nlink == 0 && (status.st_mode & ACCESSPERMS) == 0;
}

bool Mapping::has_writer() const { return ::flock(file_.get(), LOCK_SH | LOCK_NB) != 0; }

void Mapping::throw_removed() const {
  throw Exception(Exception::Kind::closed, "the ring " + quote(name_) + " has been removed");
}

void Mapping::throw_damaged() const {
  refuse("is damaged; remove it, and its writer will make it anew");
}

void Mapping::refuse(const std::string& why) const {
  throw Exception(Exception::Kind::rejected, fmt::format("the ring {} {}", quote(name_), why));
}

void Mapping::refuse_for_errno(std::string_view action) const {
  refuse(fmt::format("cannot be {}: {}", action, system_message(errno)));
}

}  // namespace shm

bool remove_ring(std::string_view name) {
  // A writer would only make it anew.
  const std::string path = shm::path_of(name);
  const Descriptor file(::shm_open(path.c_str(), O_RDONLY, 0));
  if (file && ::flock(file.get(), LOCK_SH | LOCK_NB) == 0 && ::shm_unlink(path.c_str()) == 0)
    return true;
  if (errno == ENOENT) return false;
  const std::string why = errno == EWOULDBLOCK ? "its writer is running" : system_message(errno);
  throw Exception(Exception::Kind::rejected,
                  fmt::format("the ring {} cannot be removed: {}", quote(name), why));
}

}  // namespace tanist
