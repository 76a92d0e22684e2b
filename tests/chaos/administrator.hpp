#pragma once

#include <set>

#include "tests/chaos/workload.hpp"

namespace tanist::deploy {

/// Upgrades a cluster and changes its members. Each step begins before a round's faults, so that
/// they strike in the middle of it, and is finished after them. Borrows `context`.
class Administrator {
 public:
  /// With `old_programs`, a folder, the founders begin with the `tanistd` that is there.
  Administrator(const Context& context, std::optional<fs::path> old_programs);

  fs::path program_of(int id) const;

  /// Needs every broker to be up, and caught up.
  Result<> begin_step();

  /// Needs the same again. The faults may have ended the step's command, so it is repeated.
  Result<> finish_step();

  /// It may exit by itself at any moment, so no fault can count on finding it.
  bool is_leaving(Member member) const;

  bool is_upgraded() const { return is_upgraded_; }

  /// Whether the level is raised, and a broker has come and one has gone.
  bool has_done_everything() const { return is_upgraded_ && added_ > 0 && removed_ > 0; }
  std::string summary() const;

 private:
  struct Step {
    enum class Kind { upgrade, add_voter, add_learner, remove };
    Kind kind;
    int id = 0;
  };

  Result<> replace_program();
  Result<> begin_change(const ClusterStatus& status);
  Result<> begin_add(const ClusterStatus& status, Step::Kind kind);
  Result<> begin_removal(int id);
  void launch(Step step);
  bool is_done(const ClusterStatus& status) const;
  LocalCluster& cluster() const { return context_.sandbox.cluster(); }

  const Context& context_;
  const std::optional<fs::path> old_programs_;
  std::set<int> old_brokers_;
  bool is_upgraded_;
  std::optional<Step> step_;
  std::optional<Child> command_;
  int rolled_back_ = 0;
  int added_ = 0;
  int promoted_ = 0;
  int removed_ = 0;
  int removed_leaders_ = 0;
  int removed_dead_ = 0;
};

}  // namespace tanist::deploy
