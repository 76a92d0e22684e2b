#include "coordination/zookeeper/leader_watch.hpp"

#include "coordination/zookeeper/records.hpp"

namespace tanist::zk {

LeaderWatch::LeaderWatch(Location location, std::function<void(Result<LeaderRecord>)> report)
    : worker_(std::move(location),
              [report = std::move(report)](Session& session, bool /*changed*/) -> Result<> {
                const auto leader = load<LeaderRecord>(session, leader_path, Watch::yes);
                if (!leader && leader.error().code == Errc::unreachable) return leader.error();
                if (!leader) {
                  report(Error{Errc::refused, leader.error().message});
                } else if (leader->record) {
                  report(*leader->record);
                }
                return {};
              }) {}

}  // namespace tanist::zk
