#include "client/mqtt/access/users_editor.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>

#include <nlohmann/json.hpp>

#include "client/mqtt/access/users_file.hpp"
#include "coordination/base/descriptor.hpp"
#include "coordination/base/text.hpp"
#include "coordination/base/units.hpp"
#include "coordination/base/user_file.hpp"

namespace tanist::mqtt {
namespace {

using OrderedJson = nlohmann::ordered_json;

/// A pattern that is given again keeps its rank, unless it is given a new one.
OrderedJson publish_rules(const UserChange& change, const OrderedJson& old_rules) {
  OrderedJson rules;
  for (const std::string& topics : change.publish) {
    const auto old = std::find_if(old_rules.begin(), old_rules.end(), [&](const OrderedJson& rule) {
      return rule.is_object() && rule.at("topics") == topics;
    });
    if (change.strength) {
      rules.push_back({{"topics", topics}, {"strength", *change.strength}});
    } else {
      rules.push_back(old != old_rules.end() ? *old : OrderedJson(topics));
    }
  }
  return rules;
}

void apply(const UserChange& change, OrderedJson& user) {
  user["name"] = change.name;
  if (change.password_hash) user["password"] = *change.password_hash;
  if (!change.password_hash) user.erase("password");
  if (!change.publish.empty()) user["publish"] = publish_rules(change, user["publish"]);
  if (!change.subscribe.empty()) user["subscribe"] = change.subscribe;
  if (!change.share.empty()) user["share"] = change.share;
}

/// `text` has passed `parse_users`.
Result<std::string> edit(const std::string& text, const UserChange& change) {
  OrderedJson json = OrderedJson::parse(text, nullptr, /*allow_exceptions=*/false);
  if (json.is_discarded()) {
    OrderedJson user;
    apply(change, user);
    return fail(Errc::refused,
                "it has comments, which would be lost; put this into it yourself: {}", user.dump());
  }
  OrderedJson& users = json["users"];
  const auto user = std::find_if(users.begin(), users.end(), [&](const OrderedJson& each) {
    return each.at("name") == change.name;
  });
  apply(change, user != users.end() ? *user : users.emplace_back());
  std::string edited = json.dump(2) + "\n";
  TRY(parse_users(edited));
  if (edited.size() <= max_user_file_bytes) return edited;
  return fail(Errc::refused, "it would be larger than the limit of {}",
              format_size(max_user_file_bytes));
}

/// The gateway may run as another user, so the new file gets the owner and the mode of the old.
Result<> replace(const std::string& path, std::string_view text) {
  std::string temporary = path + ".XXXXXX";
  const Descriptor file(::mkostemp(temporary.data(), O_CLOEXEC));
  struct stat old {};
  const bool is_new = file && ::stat(path.c_str(), &old) != 0;
  if (file &&
      (is_new || (::fchown(file.get(), old.st_uid, old.st_gid) == 0 &&
                  ::fchmod(file.get(), old.st_mode & ACCESSPERMS) == 0)) &&
      write_all(file.get(), text) && ::fsync(file.get()) == 0 &&
      ::rename(temporary.c_str(), path.c_str()) == 0) {
    return {};
  }
  const Error error = fail(Errc::io, "cannot write it: {}", system_message(errno));
  if (file) ::unlink(temporary.c_str());
  return error;
}

Result<bool> save(const std::filesystem::path& path, const UserChange& change) {
  // The file is replaced, so it is the folder that two such commands take in turn.
  const Descriptor folder(::open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder || ::flock(folder.get(), LOCK_EX) != 0)
    return fail(Errc::io, "cannot open its folder: {}", system_message(errno));

  Result<std::string> text = std::string();
  if (std::filesystem::exists(path)) {
    if (!std::filesystem::is_regular_file(path))
      return fail(Errc::invalid, "it is not a plain file");
    text = read_user_file(path, Privacy::guarded);
  }
  TRY(text);
  if (text->empty()) *text = R"({"users": []})";
  const Result<Accounts> before = parse_users(*text);
  TRY(before);
  const Result<std::string> edited = edit(*text, change);
  TRY(edited);
  TRY(replace(path, *edited));
  ::fsync(folder.get());
  return !before->contains(change.name);
}

}  // namespace

Result<bool> save_user(const std::string& path, const UserChange& change) {
  return within("the users in " + printable(path),
                save(std::filesystem::weakly_canonical(std::filesystem::absolute(path)), change));
}

}  // namespace tanist::mqtt
