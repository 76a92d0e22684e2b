#pragma once

#include "deploy/cluster/local_cluster.hpp"
#include "deploy/cluster/ports.hpp"

namespace tanist::deploy {

/// A temporary folder, which is deleted with the object. Throws if it cannot be made.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const fs::path& parent = fs::temp_directory_path());
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

/// A cluster in a temporary folder and on free ports, which leaves nothing behind. It is not yet
/// up. Throws if there is no room for it.
class Sandbox {
 public:
  explicit Sandbox(Plan plan, LocalCluster::Options options = {},
                   const fs::path& parent = fs::temp_directory_path());
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox() { std::ignore = cluster_.kill(cluster_.everyone()); }

  const fs::path& dir() const { return folder_.path(); }
  LocalCluster& cluster() { return cluster_; }

 private:
  TemporaryFolder folder_;
  PortRange ports_;
  LocalCluster cluster_;
};

/// A running program whose stdin we write, and whose output goes to two files in `dir`.
/// It is killed with the object. Throws if it cannot be launched.
class Child {
 public:
  Child(std::vector<std::string> command, const fs::path& dir);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { std::ignore = process_->kill(); }

  Process& process() { return *process_; }

  /// False if the program has gone.
  bool write(std::string_view bytes) const { return write_all(input_.get(), bytes); }
  void close_input() { input_ = Descriptor(); }

  /// Nothing if it is still running after `timeout`.
  std::optional<int> wait(Duration timeout);

  std::string output() const { return read_file(output_); }
  std::string errors() const { return read_file(errors_); }

  /// The complete lines of its output.
  std::vector<std::string> lines() const;

 private:
  fs::path output_;
  fs::path errors_;
  Descriptor input_;
  std::optional<Process> process_;
};

}  // namespace tanist::deploy
