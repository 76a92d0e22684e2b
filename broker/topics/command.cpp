#include "broker/topics/command.hpp"

#include "coordination/wire/codec.hpp"

namespace tanist::topics {

Bytes encode(const Command& command, Level level) {
  const wire::Frame frame = wire::codec::encode(command, level);
  const auto head_size = static_cast<std::uint32_t>(frame.head.size());
  std::string data;
  data.reserve(sizeof head_size + head_size + frame.body.size());
  wire::put(data, head_size);
  data.append(frame.head.view()).append(frame.body.view());
  return Bytes(std::move(data));
}

Result<Command> decode_command(const Bytes& data) {
  wire::Reader reader(data.view());
  const std::size_t head_size = reader.take(reader.get<std::uint32_t>()).size();
  if (reader.failed()) return fail(Errc::corrupt, "a malformed command");
  const Bytes rest = data.slice(sizeof(std::uint32_t));
  return wire::codec::decode<Command>({rest.slice(0, head_size), rest.slice(head_size)}, "command");
}

}  // namespace tanist::topics
