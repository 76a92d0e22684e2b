#pragma once

#include <filesystem>
#include <vector>

#include "coordination/base/result.hpp"

namespace tanist::backup {

/// Makes a folder and those above it, and in the end removes again those of them that are still
/// empty. So a command that fails leaves none behind.
class NewFolders {
 public:
  NewFolders() = default;
  NewFolders(const NewFolders&) = delete;
  NewFolders& operator=(const NewFolders&) = delete;
  ~NewFolders();

  Result<> make(const std::filesystem::path& folder);

 private:
  std::vector<std::filesystem::path> made_;  // Outermost first.
};

}  // namespace tanist::backup
