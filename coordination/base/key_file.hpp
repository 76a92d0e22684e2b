#pragma once

#include <optional>

#include "coordination/base/keys.hpp"

// NAME.key holds credentials, and only its owner and its group may read it. NAME.pub holds their
// public key. See docs/security.md.
namespace tanist {

/// Nothing for an empty `path`.
Result<std::optional<Credentials>> load_credentials(const std::string& path);
Result<PublicKey> load_public_key(const std::string& path);

/// Makes NAME.key and NAME.pub, for a client of `cluster`, or else for a new cluster's brokers.
/// Neither file may exist.
Result<PublicKey> create_key_files(const std::string& name, std::optional<PublicKey> cluster);

}  // namespace tanist
