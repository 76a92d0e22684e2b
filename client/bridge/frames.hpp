#pragma once

#include <string>
#include <vector>

#include <tanist/message.hpp>

#include "coordination/base/result.hpp"

// How a ZeroMQ message is stored: its last frame as the payload, and the others as the headers
// `zmq.frame.0`, `zmq.frame.1` and so on. Topics keep these names, so they can never change.
namespace tanist::bridge {

using Frames = std::vector<std::string>;

constexpr std::string_view frame_header_prefix = "zmq.frame.";
constexpr std::size_t max_frames = 256;

/// The cause for a message beyond `max_frames`.
std::string too_many_frames();

struct Unpacked {
  std::optional<std::string> topic;  // Not yet checked.
  Headers headers;
  std::string payload;
};

/// With `topic_frame`, the first frame is the topic's name, and is not stored.
Result<Unpacked> unpack(Frames frames, bool topic_frame);

/// Other headers are left out, as a frame more would break a receiver that knows nothing of them.
Frames frames_of(const Message& message, bool topic_frame);

}  // namespace tanist::bridge
