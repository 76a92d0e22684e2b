#include <nlohmann/json.hpp>

#include "client/cli/invocation.hpp"
#include "coordination/base/key_file.hpp"

namespace tanist::cli {
namespace {

struct KeygenFlags {
  std::string name;
  std::string cluster_file;
};

Result<Exit> make_key(Invocation& invocation, const KeygenFlags& flags) {
  std::optional<PublicKey> cluster;
  if (!flags.cluster_file.empty()) {
    const Result<PublicKey> loaded = load_public_key(flags.cluster_file);
    TRY(loaded);
    cluster = *loaded;
  }
  std::string name = flags.name;
  if (name.ends_with(".key")) name.erase(name.rfind('.'));
  const Result<PublicKey> key = create_key_files(name, cluster);
  TRY(key);

  const nlohmann::ordered_json json{{"public_key", key->text()},
                                    {"key_file", printable(name) + ".key"},
                                    {"for", cluster ? "client" : "cluster"}};
  invocation.print(invocation.flags().json ? json.dump() : key->text());
  notice(
      cluster
          ? fmt::format(
                "{0}.key is a client's key; add the key in {0}.pub to the brokers' --permissions",
                name)
          : fmt::format("{0}.key is a new cluster's key, for its brokers alone; make each client's "
                        "with --cluster {0}.pub",
                        name));
  return Exit::done;
}

}  // namespace

void add_keygen(Command& program) {
  Command command = program.subcommand(
      "keygen", "Make a secret key and its public key, for a cluster or for a client",
      "tanist keygen cluster && tanist keygen camera --cluster cluster.pub");
  const auto flags = std::make_shared<KeygenFlags>();
  command.text("NAME", "", "Writes NAME.key and NAME.pub", flags->name).required();
  command.text("--cluster", "FILE", "Make a client's key, for the cluster that has this .pub file",
               flags->cluster_file);
  define(command, "Not used", flags, make_key);
}

}  // namespace tanist::cli
