#pragma once

#include <optional>

#include "coordination/base/keys.hpp"

// NAME.key holds credentials, and only its owner and its group may read it. NAME.pub holds their
// public key. See docs/security.md.
namespace tanist {

/// Nothing for an empty `path`. A client's credentials go back to the file for the cluster keys
/// that they trust, so that it need not be restarted when those change.
Result<std::optional<Credentials>> load_credentials(const std::string& path);
Result<PublicKey> load_public_key(const std::string& path);

/// Makes NAME.key and NAME.pub, for a client of `cluster`, or else for a new cluster's brokers.
/// Neither file may exist.
Result<PublicKey> create_key_files(const std::string& name, std::optional<PublicKey> cluster);

/// Likewise for a client that has `key` and trusts one or two keys of its cluster.
Result<> create_client_key_files(const std::string& name, const SecretKey& key,
                                 const std::vector<PublicKey>& cluster);

/// Makes a new key for the cluster that has `current`: NAME.step1.key, NAME.step2.key and NAME.key,
/// which the brokers are given in that order, and NAME.pub. It makes all of them or none.
Result<PublicKey> create_rotation_files(const std::string& name, const Credentials& current);

}  // namespace tanist
