#include "gltf/patch/patch_writer.hpp"

#include <tuple>

namespace morphlint {
namespace {

/// The rows that an accessor, or one half of a sparse one, keeps in a view.
struct AccessorRange {
  Json* owner = nullptr;  // holds `bufferView` and `byteOffset`
  std::size_t offset = 0, rowBytes = 0, count = 0;
};

/// The ranges in each of `views`, by view.
auto collectAccessorRanges(Json& file, const std::set<std::size_t>& views) {
  std::map<std::size_t, std::vector<AccessorRange>> accessorRanges;
  const auto add = [&](Json* owner, std::size_t rowBytes, std::optional<std::size_t> count) {
    const auto view = owner ? findJsonIndex(*owner, {"bufferView"}) : std::nullopt;
    if (!view || !views.contains(*view)) return;
    accessorRanges[*view].push_back(
        {owner, findJsonIndex(*owner, {"byteOffset"}).value_or(0), rowBytes, count.value_or(0)});
  };
  for (Json& accessor : getJsonElements(file, {"accessors"})) {
    const std::size_t rowBytes = getAccessorRowBytes(accessor, accessor.value("type", ""));
    add(&accessor, rowBytes, findJsonIndex(accessor, {"count"}));
    if (Json* indices = findJsonValue(accessor, {"sparse", "indices"})) {
      const auto count = findJsonIndex(accessor, {"sparse", "count"});
      add(indices, getAccessorRowBytes(*indices, "SCALAR"), count);
      add(findJsonValue(accessor, {"sparse", "values"}), rowBytes, count);
    }
  }
  return accessorRanges;
}

bool isInsideView(const AccessorRange& range, const ViewInfo& view) {
  if (range.rowBytes == 0 || range.count == 0 || std::max(range.count, range.offset) > view.length)
    return false;
  const std::size_t stride = view.stride != 0 ? view.stride : range.rowBytes;
  return range.offset + (range.count - 1) * stride + range.rowBytes <= view.length;
}

/// Copies `ranges` into one new view with rows `stride` bytes apart, or tightly packed if `stride` is 0.
void moveToNewView(Patch& patch, std::size_t view, std::span<const AccessorRange> accessorRanges,
                   std::size_t stride) {
  const std::size_t oldStride = patch.original().getViewInfo(view).stride;
  std::string bytes, rows;
  std::map<std::tuple<std::size_t, std::size_t, std::size_t>, std::size_t> offsets;
  for (const AccessorRange& range : accessorRanges) {
    const auto [entry, isNew] =
        offsets.try_emplace({range.offset, range.rowBytes, range.count}, alignToFour(bytes.size()));
    (*range.owner)["byteOffset"] = entry->second;
    if (!isNew) continue;
    const std::size_t from = stride != 0 ? oldStride : range.rowBytes;
    const std::size_t to = stride != 0 ? stride : range.rowBytes;
    rows.resize((range.count - 1) * from + range.rowBytes);
    patch.original().readView(view, range.offset, rows);
    bytes.resize(entry->second + range.count * to);
    for (std::size_t row = 0; row < range.count; ++row)
      std::copy_n(&rows[row * from], range.rowBytes, &bytes[entry->second + row * to]);
  }
  const std::size_t newView = patch.addView(std::move(bytes), {stride, true}, view);
  Json& views = patch.json["bufferViews"];
  views[newView].update(selectJsonMembers(views[view], {"name", "extras", "target"}));
  for (const AccessorRange& range : accessorRanges) (*range.owner)["bufferView"] = newView;
}

/// Moves the remaining accessors of `views` into new views without gaps, so that the old views become unused.
/// Skips a view that anything other than a valid accessor references.
void repackViews(Patch& patch, const std::set<std::size_t>& views) {
  std::map<std::size_t, std::size_t> referenceCounts;
  for (const Json* reference : collectViewReferences(patch.json))
    ++referenceCounts[reference->get<std::size_t>()];

  for (const auto& [view, accessorRanges] : collectAccessorRanges(patch.json, views)) {
    const ViewInfo info = patch.original().getViewInfo(view);
    const Json* extensions = findJsonValue(patch.json["bufferViews"][view], {"extensions"});
    const bool isExtended = extensions != nullptr && extensions->size() > (info.compressed ? 1U : 0U);
    const auto isValid = [&](const AccessorRange& range) { return isInsideView(range, info); };
    if (isExtended || referenceCounts[view] != accessorRanges.size() ||
        !std::ranges::all_of(accessorRanges, isValid))
      continue;

    std::map<std::size_t, std::vector<AccessorRange>> byStride;
    for (const AccessorRange& range : accessorRanges)
      byStride[info.stride != 0 ? alignToFour(range.rowBytes) : 0].push_back(range);
    for (const auto& [stride, group] : byStride) moveToNewView(patch, view, group, stride);
  }
}

using Indices = std::set<std::size_t>;
using ReferenceFinder = std::vector<Json*> (*)(Json&);

Indices collectReferencedIndices(const std::vector<Json*>& references) {
  Indices indices;
  for (const Json* reference : references) indices.insert(reference->get<std::size_t>());
  return indices;
}

/// The entries of a list that were in use, or are new, and are not in use now.
Indices findNewlyUnused(Json& before, Json& after, const char* list, ReferenceFinder collectReferences,
                        const Indices& pinned) {
  const Indices usedBefore = collectReferencedIndices(collectReferences(before)),
                used = collectReferencedIndices(collectReferences(after));
  const std::size_t firstNew = getJsonElements(before, {list}).size();
  Indices unused;
  for (std::size_t index = 0; index < getJsonElements(after, {list}).size(); ++index) {
    const bool isRemovable = index >= firstNew || (usedBefore.contains(index) && !pinned.contains(index));
    if (isRemovable && !used.contains(index)) unused.insert(index);
  }
  return unused;
}

/// Fills the gaps with the last entries, of which those below `firstMovable` must keep their index.
void closeGaps(Json& file, const char* list, const Indices& gaps, std::size_t firstMovable,
               ReferenceFinder collectReferences) {
  if (gaps.empty()) return;
  Json& entries = file[list];
  std::size_t size = entries.size() - gaps.size();
  for (std::size_t index = size; index < firstMovable; ++index) {
    if (!gaps.contains(index)) size = index + 1;
  }
  std::map<std::size_t, std::size_t> moved;
  auto gap = gaps.begin();
  for (std::size_t index = size; index < entries.size(); ++index) {
    if (gaps.contains(index)) continue;
    entries[*gap] = std::move(entries[index]);
    moved[index] = *gap++;
  }
  entries.get_ref<Json::array_t&>().resize(size);
  if (entries.empty()) file.erase(list);
  for (Json* reference : collectReferences(file)) {
    if (const auto move = moved.find(reference->get<std::size_t>()); move != moved.end())
      *reference = move->second;
  }
}

/// The accessors and views that a patch's edits left unused. Those that were already unused in the original
/// are not included, because an unknown extension may reference them.
struct UnusedData {
  Indices accessors, views;
  bool pinsOriginalIndices = false;  // extras or unknown extensions may reference the original's entries
};

/// Replaces the unused accessors with stubs, and repacks the views that are only partly used.
UnusedData releaseUnusedData(Patch& patch) {
  Json before = patch.original().json();
  OpaqueReferences pinned(before);
  const std::size_t viewCount = getJsonElements(before, {"bufferViews"}).size();
  if (!pinned.unknownExtensions.empty()) {
    pinned.accessors.insert_range(std::views::iota(0UZ, getJsonElements(before, {"accessors"}).size()));
    pinned.views.insert_range(std::views::iota(0UZ, viewCount));
  }
  UnusedData unused{.pinsOriginalIndices = !pinned.accessors.empty() || !pinned.views.empty()};
  unused.accessors =
      findNewlyUnused(before, patch.json, "accessors", collectAccessorReferences, pinned.accessors);
  Json removed;
  for (const std::size_t accessor : unused.accessors) {
    const Json stub = createAccessorJson(Component::Float, 1, "SCALAR");
    removed["accessors"].push_back(std::exchange(patch.json["accessors"][accessor], stub));
  }
  Indices fragmented = collectReferencedIndices(collectViewReferences(removed));
  std::erase_if(fragmented,
                [&](std::size_t view) { return view >= viewCount || pinned.views.contains(view); });
  repackViews(patch, fragmented);
  unused.views = findNewlyUnused(before, patch.json, "bufferViews", collectViewReferences, pinned.views);
  return unused;
}

/// The largest alignment that any extension asks of a view.
constexpr std::uint64_t kAlignment = 8;
constexpr std::uint64_t kCopyBytes = 1 << 20;

/// The byte range that a view occupies in one buffer. A meshopt view has two.
struct ViewRange {
  Json* definition = nullptr;
  std::size_t buffer = 0;
  ByteRange range;
  std::shared_ptr<const std::string> added;  // null for a view of the original
};

std::vector<ViewRange> collectViewRanges(Patch& patch, std::size_t view) {
  const auto readRange = [&](Json& owner) {
    const ByteRange range{findJsonIndex(owner, {"byteOffset"}).value_or(0), owner.at("byteLength")};
    return ViewRange{&owner, owner.at("buffer"), range, patch.findAddedBytes(view)};
  };
  Json& definition = patch.json["bufferViews"][view];
  const std::string_view key = getMeshoptKey(definition);
  if (key.empty()) return {readRange(definition)};
  return {readRange(definition), readRange(definition["extensions"][key])};
}

/// Appends `viewRange` to `plan`. Original ranges arrive sorted, and stay overlapping or adjacent if they
/// were.
void appendViewRange(const ViewRange& viewRange, BufferPlan& plan) {
  const ByteRange& range = viewRange.range;
  std::uint64_t relativeOffset = 0;  // in the last segment
  if (viewRange.added) {
    plan.segments.push_back({alignToFour(plan.length), viewRange.added, 0, {0, range.length}});
  } else {
    const BufferPlan::Segment* last = plan.segments.empty() ? nullptr : &plan.segments.back();
    if (!last || last->buffer != viewRange.buffer || range.offset > last->range.offset + last->range.length) {
      const std::uint64_t outputOffset = plan.length + (range.offset - plan.length) % kAlignment;
      plan.segments.push_back({outputOffset, nullptr, viewRange.buffer, {range.offset, 0}});
    }
    relativeOffset = range.offset - plan.segments.back().range.offset;
  }
  BufferPlan::Segment& run = plan.segments.back();
  run.range.length = std::max(run.range.length, relativeOffset + range.length);
  plan.length = run.outputOffset + run.range.length;
  const std::uint64_t offset = run.outputOffset + relativeOffset;
  if (offset != 0 || viewRange.definition->contains("byteOffset"))
    (*viewRange.definition)["byteOffset"] = offset;
}

/// Merges the stored buffers into buffer 0, and returns the new index of each old buffer.
std::vector<std::size_t> joinBuffers(Patch& patch, std::vector<BufferPlan>& plans) {
  Json joined = Json::array({Json::object()});
  std::vector<BufferPlan> joinedPlans{{.changed = true}};
  std::vector<std::size_t> newIndices;
  for (std::size_t buffer = 0; buffer < plans.size(); ++buffer) {
    const Json& definition = patch.json["buffers"][buffer];
    newIndices.push_back(plans[buffer].placeholder ? joined.size() : 0);
    if (plans[buffer].placeholder) {
      joined.push_back(definition);
      joinedPlans.push_back({.changed = true, .placeholder = true});
    } else if (buffer == 0) {
      joined[0] = definition;
      joined[0].erase("uri");
    }
  }
  patch.json["buffers"] = std::move(joined);
  plans = std::move(joinedPlans);
  return newIndices;
}

void copyInChunks(const ByteRange& range, const ByteSink& sink,
                  const std::function<void(std::uint64_t, std::span<char>)>& read) {
  std::string bytes;
  for (std::uint64_t copiedBytes = 0; copiedBytes < range.length; copiedBytes += bytes.size()) {
    bytes.resize(std::min(kCopyBytes, range.length - copiedBytes));
    read(range.offset + copiedBytes, bytes);
    sink(bytes);
  }
}

}  // namespace

void copyRange(const InputFile& file, const ByteRange& range, const ByteSink& sink) {
  copyInChunks(range, sink, [&](std::uint64_t offset, std::span<char> output) { file.read(offset, output); });
}

PatchWriter::PatchWriter(Patch patch, Buffers buffers) : patch_(std::move(patch)) {
  const UnusedData unused = releaseUnusedData(patch_);
  computeLayout(unused.views, buffers);
  // An entry whose removal would renumber a pinned one stays as a stub: for a view, one stored byte.
  const std::size_t stored = std::ranges::find(buffers_, false, &BufferPlan::placeholder) - buffers_.begin();
  for (const std::size_t view : unused.views)
    json()["bufferViews"][view] = {{"buffer", stored}, {"byteLength", 1}};
  const auto getFirstMovable = [&](const char* list) {
    return unused.pinsOriginalIndices ? getJsonElements(patch_.original().json(), {list}).size() : 0;
  };
  closeGaps(json(), "accessors", unused.accessors, getFirstMovable("accessors"), collectAccessorReferences);
  closeGaps(json(), "bufferViews", unused.views, getFirstMovable("bufferViews"), collectViewReferences);
}

void PatchWriter::computeLayout(const std::set<std::size_t>& unusedViews, Buffers buffers) {
  for (std::size_t buffer = 0; buffer < getJsonElements(json(), {"buffers"}).size(); ++buffer) {
    const std::uint64_t length = json()["buffers"][buffer].at("byteLength");
    buffers_.push_back({{{0, nullptr, buffer, {0, length}}}, length, false, patch_.isPlaceholder(buffer)});
  }
  std::vector<ViewRange> viewRanges;
  for (std::size_t view = 0; view < getJsonElements(json(), {"bufferViews"}).size(); ++view) {
    const bool isUnused = unusedViews.contains(view);
    for (ViewRange& viewRange : collectViewRanges(patch_, view)) {
      if (viewRange.buffer >= buffers_.size()) {
        throw InputError("a buffer view names a buffer that does not exist", {},
                         "/bufferViews/" + std::to_string(view));
      }
      if (isUnused != (viewRange.added != nullptr))
        buffers_[viewRange.buffer] = {{}, 0, true, buffers_[viewRange.buffer].placeholder};
      if (!isUnused) viewRanges.push_back(std::move(viewRange));
    }
  }
  std::ranges::stable_sort(viewRanges, {}, [](const ViewRange& viewRange) {
    return std::tuple(viewRange.added != nullptr, viewRange.buffer, viewRange.range.offset);
  });

  const bool shouldJoin = buffers == Buffers::Joined && !buffers_.empty();
  const auto newIndices = shouldJoin ? joinBuffers(patch_, buffers_) : std::vector<std::size_t>();
  for (const ViewRange& viewRange : viewRanges) {
    const std::size_t outputBuffer = shouldJoin ? newIndices[viewRange.buffer] : viewRange.buffer;
    (*viewRange.definition)["buffer"] = outputBuffer;
    if (buffers_[outputBuffer].changed) appendViewRange(viewRange, buffers_[outputBuffer]);
  }
  for (std::size_t buffer = 0; buffer < buffers_.size(); ++buffer) {
    BufferPlan& plan = buffers_[buffer];
    // A buffer may not be empty.
    if (plan.changed) plan.length = std::max<std::uint64_t>(alignToFour(plan.length), 4);
    json()["buffers"][buffer]["byteLength"] = plan.length;
  }
}

void PatchWriter::writeBuffer(std::size_t buffer, const ByteSink& sink) const {
  std::uint64_t written = 0;
  for (const BufferPlan::Segment& segment : buffers_[buffer].segments) {
    sink(std::string(segment.outputOffset - written, '\0'));
    if (segment.added) {
      sink(*segment.added);
    } else {
      copyInChunks(segment.range, sink, [&](std::uint64_t offset, std::span<char> output) {
        patch_.original().readBuffer(segment.buffer, offset, output);
      });
    }
    written = segment.outputOffset + segment.range.length;
  }
  sink(std::string(buffers_[buffer].length - written, '\0'));
}

std::string PatchWriter::serializeJson() const {
  std::string spliced = spliceJson(patch_.original().readJsonText(), patch_.original().json(), patch_.json);
  // What pads a GLB's chunk is no part of the text.
  if (patch_.original().container().binary) spliced.erase(spliced.rfind('}') + 1);
  return spliced;
}

void PatchWriter::writeGlb(const ByteSink& sink) const {
  constexpr std::uint64_t kVersion = 2;
  std::string chunk = serializeJson();
  chunk.erase(0, chunk.find('{'));  // GLB allows no byte-order mark
  chunk.resize(alignToFour(chunk.size()), ' ');

  const bool hasBin =
      !buffers_.empty() && !buffers_[0].placeholder && !patch_.json["buffers"][0].contains("uri");
  const std::uint64_t binBytes = hasBin ? alignToFour(buffers_[0].length) : 0;
  const ByteRange& extraChunks = patch_.original().container().extraChunks;
  const std::uint64_t total =
      kGlbHeaderBytes + kChunkHeaderBytes * (hasBin ? 2 : 1) + chunk.size() + binBytes + extraChunks.length;
  if (total > std::numeric_limits<std::uint32_t>::max()) {
    throw InputError("the repaired asset would be larger than the 4 GiB that a GLB file can hold",
                     "split it into several files");
  }

  sink(encodeUint32s({kGlbMagic, kVersion, total, chunk.size(), kJsonChunk}));
  sink(chunk);
  if (hasBin) {
    sink(encodeUint32s({binBytes, kBinChunk}));
    writeBuffer(0, sink);
    sink(std::string(binBytes - buffers_[0].length, '\0'));
  }
  if (extraChunks.length > 0) copyRange(InputFile(patch_.path()), extraChunks, sink);
}

}  // namespace morphlint
