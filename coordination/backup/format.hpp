#pragma once

#include <optional>
#include <string>
#include <vector>

#include "coordination/base/bytes.hpp"
#include "coordination/base/result.hpp"
#include "coordination/wire/lineage.hpp"

// What a leader gives to a backup, and what a backup's folder holds. The declarations are the
// format: see docs/backup.md.
namespace tanist::backup {

constexpr const char* manifest_file = "manifest";
constexpr const char* manifest_draft = "manifest.new";

/// The point of a cluster's log at which a backup is taken.
struct Source {
  ClusterId cluster;
  ClusterId origin;  // The first cluster with this history, which may be the same one.
  Position position;
  wire::Lineage lineage;
  std::uint64_t topics;
  std::uint64_t messages;
};

struct KeptBatch {
  Position position;
  std::uint32_t size;  // Of its entry's data.
};

/// A cluster's state, without the batches themselves.
struct Image {
  Source source;
  std::vector<KeptBatch> batches;  // In any order.
  Bytes checkpoint;                // Opaque here.
};

enum class FileId : std::uint32_t {};

struct StoredBatch {
  Position position;
  std::uint32_t size;
  std::uint32_t checksum;
  FileId file;
  std::uint32_t start;
};

/// Each batch that the checkpoint keeps is in one of the lists, which are by index.
struct Manifest {
  BackupId id;
  std::uint64_t taken_at;  // Microseconds since 1970, by the client's clock.
  Source source;
  std::vector<StoredBatch> batches;
  std::vector<Position> lost;     // No broker had these.
  std::vector<Position> expired;  // The cluster let go of these before they could be copied.
  Bytes checkpoint;
};

std::string data_file(FileId file);
std::optional<FileId> file_id_of(std::string_view name);

Bytes encode(const Image& image);
Result<Image> parse_image(const Bytes& bytes);

std::string encode(const Manifest& manifest);

/// Gives `Errc::corrupt` for damage, and `Errc::refused` for another version.
Result<Manifest> parse_manifest(const Bytes& bytes);

std::uint64_t bytes_of(const auto& batches) {
  std::uint64_t total = 0;
  for (const auto& batch : batches) total += batch.size;
  return total;
}

}  // namespace tanist::backup
