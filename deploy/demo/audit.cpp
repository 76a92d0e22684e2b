#include "deploy/demo/audit.hpp"

namespace tanist::deploy {

Audit audit(const std::map<std::string, std::vector<PublishResult>>& told,
            const std::vector<Delivery>& deliveries) {
  Audit result;
  std::map<std::string, std::map<std::uint64_t, std::uint64_t>>
      offsets;  // By publisher and number.
  std::uint64_t next_offset = 0;
  for (const Delivery& delivery : deliveries) {
    auto& seen = offsets[delivery.publisher];
    if (!seen.emplace(delivery.number, delivery.offset).second) {
      ++result.repeated;
    } else if (seen.rbegin()->first != delivery.number || delivery.offset != next_offset) {
      ++result.reordered;
    }
    next_offset = delivery.offset + 1;
  }

  for (const auto& [publisher, results] : told) {
    const auto& seen = offsets[publisher];
    for (std::uint64_t number = 0; number < results.size(); ++number) {
      const auto delivered = seen.find(number);
      if (results[number].status == "committed") {
        ++result.committed;
        if (delivered == seen.end() || delivered->second != results[number].offset) ++result.lost;
      } else if (results[number].status != "unknown" && delivered != seen.end()) {
        ++result.leaked;
      }
    }
  }
  return result;
}

}  // namespace tanist::deploy
