#include "client/cli/bridge/frames.hpp"

#include <map>

namespace tanist::cli::bridge {
namespace {

std::string frame_header(std::size_t number) {
  return fmt::format("{}{}", frame_header_prefix, number);
}

}  // namespace

Result<Unpacked> unpack(Frames frames, bool topic_frame) {
  if (frames.empty()) return fail(Errc::invalid, "it has no frame");
  if (frames.size() > max_frames)
    return fail(Errc::invalid, "it has more than {} frames", max_frames);
  if (topic_frame && frames.size() == 1)
    return fail(Errc::invalid, "it has one frame; --topic-frame needs the topic, then a payload");

  Unpacked unpacked{.payload = std::move(frames.back())};
  frames.pop_back();
  auto frame = frames.begin();
  if (topic_frame) unpacked.topic = std::move(*frame++);
  for (; frame != frames.end(); ++frame)
    unpacked.headers.emplace_back(frame_header(unpacked.headers.size()), std::move(*frame));
  return unpacked;
}

Frames frames_of(const Message& message, bool topic_frame) {
  std::map<std::string, std::string> by_name;
  for (auto& [name, value] : message.headers()) by_name.emplace(std::move(name), std::move(value));

  Frames frames;
  if (topic_frame) frames.emplace_back(message.topic());
  for (std::size_t number = 0; !by_name.empty(); ++number) {
    auto header = by_name.extract(frame_header(number));
    if (!header) break;
    frames.push_back(std::move(header.mapped()));
  }
  frames.emplace_back(message.payload());
  return frames;
}

}  // namespace tanist::cli::bridge
