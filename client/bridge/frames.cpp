#include "client/bridge/frames.hpp"

namespace tanist::bridge {
namespace {

std::string frame_header(std::size_t number) {
  return fmt::format("{}{}", frame_header_prefix, number);
}

}  // namespace

std::string too_many_frames() { return fmt::format("it has more than {} frames", max_frames); }

Result<Unpacked> unpack(Frames frames, bool topic_frame) {
  if (frames.empty()) return fail(Errc::invalid, "it has no frame");
  if (frames.size() > max_frames) return Error{Errc::invalid, too_many_frames()};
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
  Frames frames;
  if (topic_frame) frames.emplace_back(message.topic());
  for (std::size_t number = 0; number + 1 < max_frames; ++number) {
    const std::optional<std::string_view> frame = message.header(frame_header(number));
    if (!frame) break;
    frames.emplace_back(*frame);
  }
  frames.emplace_back(message.payload());
  return frames;
}

}  // namespace tanist::bridge
