#pragma once

#include <vector>

#include "coordination/wire/tagged.hpp"

// Tells one branch of a cluster's history from another. There is more than one only after an
// operator has taken the cluster back in time, with a backup or a survivor.
namespace tanist::wire {

/// The first entry of an epoch.
struct EpochStart {
  Epoch epoch;
  Index index;
  /// Random, from level 2 on. A cluster that goes back with its ZooKeeper uses an epoch again.
  Tagged<1, std::uint64_t> stamp{};

  bool operator==(const EpochStart&) const = default;
};

/// The log that a reader has followed, as Kafka's leader epochs describe it.
struct Lineage {
  static constexpr std::size_t max_epochs = 16;

  std::vector<EpochStart> epochs;  // The latest, oldest first.
  Index seen{};                    // Nothing that the reader knows comes from a later entry.
};

}  // namespace tanist::wire
