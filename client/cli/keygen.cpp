#include <nlohmann/json.hpp>

#include "client/cli/invocation.hpp"
#include "coordination/base/key_file.hpp"

namespace tanist::cli {
namespace {

struct KeygenFlags {
  std::string name;
  std::vector<std::string> cluster_files;
  std::string from_file;
  std::string replaced_file;
};

struct MadeKey {
  PublicKey key;
  std::string advice;
};

Result<MadeKey> make_cluster_key(const std::string& name) {
  const Result<PublicKey> key = create_key_files(name, std::nullopt);
  TRY(key);
  return MadeKey{*key, fmt::format("{0}.key is a new cluster's key, for its brokers alone; make "
                                   "each client's with --cluster {0}.pub",
                                   name)};
}

Result<MadeKey> make_replacement(const std::string& name, const KeygenFlags& flags) {
  const auto current = load_credentials(flags.replaced_file);
  TRY(current);
  const Result<PublicKey> key = create_rotation_files(name, **current);
  TRY(key);
  return MadeKey{*key, fmt::format("restart all brokers, one at a time, with {0}.step1.key, then "
                                   "with {0}.step2.key, and then with {0}.key; the clients must "
                                   "trust {0}.pub before the second step",
                                   name)};
}

Result<MadeKey> make_client_key(const std::string& name, const KeygenFlags& flags) {
  std::vector<PublicKey> cluster;
  for (const std::string& file : flags.cluster_files) {
    const Result<PublicKey> loaded = load_public_key(file);
    TRY(loaded);
    cluster.push_back(*loaded);
  }
  const auto earlier = load_credentials(flags.from_file);
  TRY(earlier);
  if (*earlier && (*earlier)->is_cluster_key()) {
    return fail(Errc::invalid,
                "--from takes a client's key, and {} is the cluster's; see --replace",
                printable(flags.from_file));
  }
  const SecretKey key = *earlier ? (*earlier)->key : SecretKey::generate();
  TRY(create_client_key_files(name, key, cluster));
  return MadeKey{
      key.public_key(),
      *earlier
          ? fmt::format("{}.key is the same client's key; move it over {}", name, flags.from_file)
          : fmt::format(
                "{0}.key is a client's key; add the key in {0}.pub to the brokers' --permissions",
                name)};
}

Result<Exit> make_key(Invocation& invocation, const KeygenFlags& flags) {
  std::string name = flags.name;
  if (name.ends_with(".key")) name.erase(name.rfind('.'));
  const bool is_client = !flags.cluster_files.empty();
  const Result<MadeKey> made = is_client                     ? make_client_key(name, flags)
                               : flags.replaced_file.empty() ? make_cluster_key(name)
                                                             : make_replacement(name, flags);
  TRY(made);

  const nlohmann::ordered_json json{{"public_key", made->key.text()},
                                    {"key_file", printable(name) + ".key"},
                                    {"for", is_client ? "client" : "cluster"}};
  invocation.print(invocation.flags().json ? json.dump() : made->key.text());
  notice(made->advice);
  return Exit::done;
}

}  // namespace

void add_keygen(Command& program) {
  Command command = program.subcommand(
      "keygen", "Make a secret key and its public key, for a cluster or for a client",
      "tanist keygen cluster && tanist keygen camera --cluster cluster.pub");
  const auto flags = std::make_shared<KeygenFlags>();
  command.text("NAME", "", "Writes NAME.key and NAME.pub", flags->name).required();
  const auto add_cluster = [flags](const std::string& file) -> Result<> {
    if (file.empty()) return fail(Errc::invalid, "the value is empty");
    flags->cluster_files.push_back(file);
    return {};
  };
  const Flag cluster =
      command
          .value("--cluster", "FILE",
                 "Make a client's key, for the cluster that has this .pub file; give it twice "
                 "to trust an old key and a new one",
                 add_cluster)
          .repeatable();
  command
      .text("--from", "FILE", "Keep the client's key that is in this .key file", flags->from_file)
      .needs(cluster);
  command
      .text("--replace", "FILE",
            "Make the files that replace the cluster's key in this .key file, in three steps",
            flags->replaced_file)
      .excludes(cluster);
  define(command, "Not used", flags, make_key);
}

}  // namespace tanist::cli
