#include "coordination/base/user_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include "coordination/base/descriptor.hpp"
#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"

namespace tanist {
namespace {

Result<std::string> read_to_end(const Descriptor& file) {
  std::string text;
  for (std::array<char, 16_KiB> buffer{}; text.size() <= max_user_file_bytes;) {
    const ssize_t size = ::read(file.get(), buffer.data(), buffer.size());
    if (size == 0) return text;
    if (size < 0 && errno != EINTR) return Error{Errc::invalid, system_message(errno)};
    if (size > 0) text.append(buffer.data(), static_cast<std::size_t>(size));
  }
  return fail(Errc::invalid, "it is larger than the limit of {}", format_size(max_user_file_bytes));
}

}  // namespace

Result<std::string> read_user_file(const std::string& path, Privacy privacy) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0)
    return Error{Errc::invalid, system_message(errno)};
  Result<std::string> text = read_to_end(file);
  TRY(text);
  // A group may read a secret, as that is how Kubernetes and systemd hand one to a service.
  if (privacy == Privacy::owner_only && (status.st_mode & (S_IWGRP | S_IRWXO)) != 0) {
    return fail(
        Errc::invalid,
        "{} (mode {:o}); chmod it to 600, or to 440 for its group to read it (in "
        "Kubernetes, defaultMode: 0440)",
        (status.st_mode & S_IRWXO) != 0 ? "every user has access" : "its group may change it",
        status.st_mode & ACCESSPERMS);
  }
  if (privacy == Privacy::guarded && S_ISREG(status.st_mode) && (status.st_mode & S_IWOTH) != 0) {
    return fail(Errc::invalid, "everybody may change it (mode {:o}); chmod it to 644",
                status.st_mode & ACCESSPERMS);
  }
  if (text->starts_with("\xFF\xFE") || text->starts_with("\xFE\xFF"))
    return fail(Errc::invalid, "it is in UTF-16; save it as UTF-8");
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text->starts_with(byte_order_mark)) text->erase(0, byte_order_mark.size());
  return text;
}

Result<> create_user_file(const std::string& path, std::string_view text, Privacy privacy) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                               privacy == Privacy::owner_only ? 0600 : 0644));
  if (file && write_all(file.get(), text) && ::fsync(file.get()) == 0) return {};
  const Error error = fail(Errc::io, "cannot create {}: {}", path, system_message(errno));
  if (file) ::unlink(path.c_str());
  return error;
}

}  // namespace tanist
