#include "deploy/cluster/restoring.hpp"

#include <algorithm>

#include "coordination/base/text.hpp"

namespace tanist::deploy {
namespace {

/// `log` takes what `tanistd` says.
Result<> restore_folder(const fs::path& backup, const fs::path& folder, const fs::path& log,
                        const std::function<bool()>& cancelled) {
  auto process =
      Process::launch({.command = {sibling_program("tanistd"), "restore", "--", backup, folder},
                       .output = "/dev/null",
                       .errors = log});
  TRY(process);
  while (!wait_until([&] { return !process->is_running() || cancelled(); }, 1min)) {
  }
  TRY(process->is_running() ? process->kill() : Result<>());
  std::string said = split(read_file(log), '\n').front();
  fs::remove(log);
  if (cancelled()) return fail(Errc::closed, "interrupted");
  if (process->exit_code() == 0) return {};
  if (constexpr std::string_view name = "tanistd: "; said.starts_with(name))
    said.erase(0, name.size());
  return Error{Errc::refused, said.empty() ? "'tanistd restore' was killed" : said};
}

}  // namespace

Result<> up_from_backup(LocalCluster& cluster, const fs::path& backup,
                        const std::function<bool()>& cancelled) {
  const Members everyone = cluster.everyone();
  if (fs::exists(plan_file(cluster.dir())) ||
      std::ranges::any_of(everyone, [&](Member one) { return fs::exists(cluster.folder(one)); })) {
    return fail(Errc::refused, "{} already holds a cluster; restore into another --dir",
                printable(cluster.dir().string()));
  }
  const bool is_new = fs::create_directories(cluster.dir());
  Result<> outcome;
  for (const Member member : cluster.brokers()) {
    if (!outcome) break;
    outcome =
        restore_folder(backup, cluster.folder(member), cluster.dir() / "restore.log", cancelled);
  }
  if (outcome) outcome = cluster.up();
  if (outcome) return outcome;

  for (const Member member : everyone) fs::remove_all(cluster.folder(member));
  if (is_new && fs::is_empty(cluster.dir())) fs::remove(cluster.dir());
  return outcome;
}

}  // namespace tanist::deploy
