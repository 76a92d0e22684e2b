#include "broker/node/backup_service.hpp"

#include "coordination/wire/binary.hpp"

namespace tanist::node {

backup::Image BackupService::make_image() const {
  const std::optional<wire::Configuration>& configuration = state_.configuration();
  const bool was_restored = configuration && configuration->origin != ClusterId{};
  backup::Image image{.source = {.cluster = cluster_,
                                 .origin = was_restored ? configuration->origin : cluster_,
                                 .position = state_.last(),
                                 .lineage = state_.lineage(),
                                 .topics = state_.histories().size()},
                      .checkpoint = state_.snapshot().state};
  image.batches.reserve(state_.usage().batches);
  for (const auto& [topic, history] : state_.histories()) {
    image.source.messages += history.span().end - history.span().first;
    const std::span<const topics::Batch> batches = history.batches();
    for (std::size_t at = 0; at < batches.size(); ++at) {
      const std::uint64_t after = at + 1 < batches.size() ? history.bytes_from(batches[at + 1]) : 0;
      image.batches.push_back(
          {state_.position_of(batches[at]),
           static_cast<std::uint32_t>(history.bytes_from(batches[at]) - after)});
    }
  }
  return image;
}

Result<std::optional<wire::Report>> BackupService::answer(ConnectionId asker, HandleId query,
                                                          const wire::AskImage& ask, Instant now) {
  const auto draft = drafts_.find({asker, query});
  if (draft == drafts_.end()) {
    // One draft at a time, or their pauses would add up.
    if (!drafts_.empty() || images_.size() >= max_images)
      return fail(Errc::busy, "other backups are fetching their images");
    ++counts_.images;
    // With a million batches, making and encoding an image each hold the loop for a tenth of a
    // second. Heartbeats must get out in between, or the backup could cost the leadership.
    const Duration rest(state_.usage().batches / 10);
    drafts_.emplace(std::pair(asker, query),
                    Draft{make_image(), state_.last_shared_with(ask.earlier), now + rest});
    return {std::nullopt};
  }
  if (now < draft->second.due) return {std::nullopt};

  Held held{backup::encode(draft->second.image), draft->second.shared, now};
  drafts_.erase(draft);
  const std::pair key{asker, wire::crc32c(held.image.view())};
  return {take_part(images_.insert_or_assign(key, std::move(held)).first, 0, now)};
}

wire::Report BackupService::answer(ConnectionId asker, const wire::AskImagePart& ask, Instant now) {
  const auto held = images_.find({asker, ask.checksum});
  if (held == images_.end() || ask.from >= held->second.image.size()) return wire::Outdated{};
  return take_part(held, ask.from, now);
}

wire::ImagePart BackupService::take_part(Images::iterator held, std::uint64_t from, Instant now) {
  const Bytes& image = held->second.image;
  // A copy, since a slice would keep the whole image for as long as its client does not read.
  wire::ImagePart part{held->first.second, image.size(), held->second.shared,
                       Bytes(std::string(image.view().substr(from, wire::image_part_bytes)))};
  counts_.bytes += part.bytes.size();
  held->second.asked_at = now;
  if (from + part.bytes.size() == part.size) images_.erase(held);
  return part;
}

std::optional<wire::BatchFate> BackupService::fate_of(Position position) const {
  if (position.index == Index{0} || position.index > state_.applied()) return wire::BatchFate::gone;
  if (log_.holds(position)) return wire::BatchFate::sent;
  if (log_.archive().is_lost(position.index)) return wire::BatchFate::lost;
  if (leader_.rules().context.health.has_full_history) return wire::BatchFate::gone;
  return std::nullopt;
}

std::optional<wire::Report> BackupService::answer(const wire::AskBatches& ask) {
  // On another branch of history, the same positions may name other batches.
  if (state_.last_shared_with(ask.image) < ask.image.seen) return wire::Outdated{};

  wire::BatchesReport report;
  std::string data;
  for (const Position position : ask.batches) {
    const std::optional<wire::BatchFate> fate = fate_of(position);
    if (!fate) break;
    if (*fate == wire::BatchFate::sent) {
      const storage::Entry* entry = log_.fetch(position.index, storage::Reader::delivery);
      if (entry == nullptr && report.fates.empty()) return std::nullopt;
      if (entry == nullptr) break;
      if (!data.empty() && data.size() + entry->data.size() > wire::batches_answer_bytes) break;
      data += entry->data.view();
      ++counts_.batches;
    }
    report.fates.push_back(*fate);
  }
  counts_.bytes += data.size();
  report.data = Bytes(std::move(data));
  return report;
}

void BackupService::drop(ConnectionId asker) {
  const auto is_askers = [&](const auto& held) { return held.first.first == asker; };
  std::erase_if(drafts_, is_askers);
  std::erase_if(images_, is_askers);
}

void BackupService::tick(Instant now) {
  // A draft's question ends unanswered if its key loses the permission meanwhile.
  std::erase_if(drafts_,
                [&](const auto& draft) { return now - draft.second.due >= image_patience; });
  std::erase_if(images_,
                [&](const auto& held) { return now - held.second.asked_at >= image_patience; });
}

}  // namespace tanist::node
