#include "broker/server/offline.hpp"

#include "broker/node/verify.hpp"
#include "broker/server/identity.hpp"
#include "broker/server/posix_disk.hpp"
#include "broker/storage/recovery.hpp"

namespace tanist::server {
namespace {

Result<> verify(PosixDisk& disk, const Identity& identity) {
  const auto verified = node::verify_folder(disk);
  TRY(verified);
  fmt::print("broker {}: {} message(s) in {} topic(s), up to entry {} of epoch {}\n",
             identity.broker, verified->messages, verified->topics, verified->last.index,
             verified->last.epoch);
  if (verified->has_torn_tail) fmt::print("a torn tail follows, which the broker will cut\n");
  std::string damage =
      verified->is_recovering ? "it is recovering, so it may lack committed entries" : "";
  for (const std::string& found : verified->damage) damage += (damage.empty() ? "" : "; ") + found;
  return damage.empty() ? Result<>() : Error{Errc::corrupt, damage};
}

Result<> declare(PosixDisk& disk, const Identity& identity) {
  const auto recovered = storage::declare_survivor(disk);
  TRY(recovered);
  for (const std::string& warning : recovered->warnings) notice(warning);
  fmt::print(
      "broker {} is the survivor, with its log up to entry {}. Start it, and the others with empty "
      "folders.\n",
      identity.broker, recovered->catalog.last().index);
  return {};
}

void add(Command& program, const std::string& name, const std::string& about,
         Result<> (*action)(PosixDisk&, const Identity&)) {
  Command command = program.subcommand(name, about, fmt::format("tanistd {} broker-1", name));
  const auto folder = std::make_shared<std::string>();
  command.text("DIR", "", "The data folder", *folder).required();
  command.on_run([folder, action] {
    if (!std::filesystem::is_directory(*folder))
      return report(fail(Errc::io, "{} is not a folder", *folder));
    auto disk = PosixDisk::open(*folder);
    if (!disk) return report(disk.error());
    const Result<Identity> identity = load_identity(*disk);
    const Result<> outcome = identity ? action(*disk, *identity) : identity.error();
    std::fflush(stdout);
    return outcome
               ? Exit::done
               : report(fail(Errc::io, "the data folder {}: {}", *folder, outcome.error().message));
  });
}

}  // namespace

void add_offline_commands(Command& program) {
  add(program, "verify", "Check every message in a data folder, and change nothing", verify);
  add(program, "declare-survivor", "After losing a majority for good, start again from this folder",
      declare);
}

}  // namespace tanist::server
