#include "edit/eval/eval.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text_format.hpp"
#include "geometry/pose/deform.hpp"

namespace morphlint {
namespace {

constexpr std::size_t kMaxListedAnimations = 8;

std::string_view stripOuterSpaces(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

std::optional<std::size_t> findByNameOrIndex(const std::vector<std::string>& names, std::string_view key) {
  const auto named = std::ranges::find(names, key, stripOuterSpaces);
  if (!key.empty() && named != names.end()) return named - names.begin();
  const auto index = parseIndex(key);
  return index && *index < names.size() ? index : std::nullopt;
}

/// Help that names the closest of `names`, or one that ends in `key`: exporters add prefixes such as
/// `blendShape1.`.
std::optional<std::string> suggestName(std::string_view key, const std::vector<std::string>& names) {
  if (key.empty() || parseIndex(key)) return {};
  const auto longer = std::ranges::find_if(names, [&](const std::string& name) {
    return name.ends_with(fmt::format(".{}", key)) || name.ends_with(fmt::format("|{}", key));
  });
  const std::string name = longer != names.end() ? *longer : findClosestWord(key, names);
  return name.empty() ? std::nullopt : std::optional(fmt::format("did you mean `{}`?", name));
}

std::string describeAnimationChoices(std::vector<std::string> choices) {
  for (std::size_t index = 0; index < choices.size(); ++index)
    choices[index] = choices[index].empty() ? fmt::to_string(index) : fmt::format("`{}`", choices[index]);
  return choices.empty() ? "the file has no animations"
                         : "the file has " + formatList(choices, kMaxListedAnimations);
}

std::size_t selectAnimation(const Asset& asset, const std::optional<std::string>& key) {
  std::vector<std::string> names(asset.animations.size());
  std::ranges::transform(asset.animations, names.begin(), &Animation::name);
  if (!key && names.size() == 1) return 0;
  if (!key) throw InputError("`--time` needs `--animation`", describeAnimationChoices(names));
  if (const auto found = findByNameOrIndex(names, stripOuterSpaces(*key))) return *found;
  throw InputError(fmt::format("there is no animation `{}`", *key),
                   suggestName(*key, names).value_or(describeAnimationChoices(names)));
}

void applyWeight(const Asset& asset, std::string_view assignment, Pose& pose) {
  const std::size_t equals = assignment.rfind('=');
  const auto weight = equals == std::string_view::npos
                          ? std::nullopt
                          : parseDecimal(stripOuterSpaces(assignment.substr(equals + 1)));
  if (!weight) {
    throw InputError(
        fmt::format("`{}` is not a target and its weight", assignment),
        "write it like `--weights jawOpen=0.5,2=1`, with a point for decimals and 1 for fully on");
  }
  for (const auto& [mesh, target] : findTargetsByKey(asset, assignment.substr(0, equals))) {
    for (const std::size_t node : listMeshNodes(asset, mesh)) pose.weights[node][target] = *weight;
  }
}

Pose sampleRequestedPose(const Asset& asset, const PoseRequest& request, std::vector<std::string>& notes) {
  if (!request.animation && !request.time) return computeRestPose(asset);
  const double time = request.time.value_or(0);
  if (!std::isfinite(time)) throw InputError("`--time` takes a finite number of seconds");
  const Clip clip(asset, selectAnimation(asset, request.animation));
  const std::string label = formatClipLabel(clip.name(), clip.index());
  if (!clip.malformed().empty()) {
    notes.push_back(fmt::format("left out {} of {}, starting with /animations/{}/channels/{}",
                                formatCount(clip.malformed().size(), "malformed channel"), label,
                                clip.index(), clip.malformed().front()));
  }
  if (static_cast<float>(time) > clip.duration() && clip.duration() > 0)
    notes.push_back(fmt::format("{} ends at {:.6g} s, so this is its last pose", label, clip.duration()));
  return clip.samplePose(time);
}

/// Significant digits. `kFloatDigits` matches float precision, so that 0.1 prints as 0.1.
constexpr int kFloatDigits = 8, kDoubleDigits = 17;
constexpr std::size_t kChunkBytes = 1 << 16;

/// A mesh far from the origin needs more digits to keep its detail.
int computeSignificantDigits(const std::vector<DVec3>& positions) {
  Box box;
  for (const DVec3& position : positions) box.add(position);
  const double extra = std::log10(glm::length(box.centre()) / box.diagonal());
  return extra >= 1 ? static_cast<int>(std::min<double>(kDoubleDigits, kFloatDigits + extra)) : kFloatDigits;
}

/// Streams its output, because a JSON tree of all the vertices would be too large.
struct PosedJsonWriter {
  const std::function<void(std::string_view)>& sink;
  std::string text;

  void write(const Asset& asset, const Pose& pose) {
    text += R"({"version":1,"nodes":[)";
    for (std::size_t node = 0; node < asset.nodes.size(); ++node) {
      const auto mesh = asset.nodes[node].mesh;
      if (!mesh) continue;
      writeSeparator();
      text += fmt::format("\n{{\"node\":{},\"mesh\":{},\"weights\":", node, *mesh);
      addNumbers(pose.weights[node], kFloatDigits);
      addPrimitives(asset.meshes[*mesh], poseMesh(asset, node, pose));
      text += '}';
    }
    sink(text + "\n]}\n");
  }

  void writeSeparator() {
    if (text.size() > kChunkBytes) {
      sink(std::string_view(text).substr(0, text.size() - 1));
      text = text.back();
    }
    if (text.back() != '[' && text.back() != '{') text += ',';
  }

  void addNumbers(std::span<const double> numbers, int digits) {
    text += '[';
    for (const double number : numbers) {
      writeSeparator();
      if (std::isfinite(number)) {
        fmt::format_to(std::back_inserter(text), "{:.{}g}", number + 0.0, digits);
      } else {
        text += "null";
      }
    }
    text += ']';
  }

  template <typename Vector>
  void addRows(std::string_view key, const std::vector<Vector>& rows, const VertexBlock& block, int digits) {
    writeSeparator();
    text += fmt::format("\"{}\":[", key);
    for (const Vector& row : std::span(rows).subspan(block.first, block.count)) {
      writeSeparator();
      addNumbers({&row.x, Vector::length()}, digits);
    }
    text += ']';
  }

  void addPrimitives(const Mesh& mesh, const PosedMesh& posed) {
    const int digits = computeSignificantDigits(posed.positions);
    text += R"(,"primitives":[)";
    for (const Primitive& primitive : mesh.primitives) {
      const VertexBlock& block = mesh.blocks[primitive.block];
      writeSeparator();
      text += '{';
      addRows("positions", posed.positions, block, digits);
      if (block.attributes.contains(kNormal) && !posed.normals.empty())
        addRows("normals", posed.normals, block, kFloatDigits);
      if (block.attributes.contains(kTangent) && !posed.tangents.empty())
        addRows("tangents", posed.tangents, block, kFloatDigits);
      text += '}';
    }
    text += ']';
  }
};

}  // namespace

std::vector<std::pair<std::size_t, std::size_t>> findTargetsByKey(const Asset& asset, std::string_view key) {
  key = stripOuterSpaces(key);
  std::vector<std::pair<std::size_t, std::size_t>> found;
  for (const Mesh& mesh : asset.meshes) {
    if (const auto target = findByNameOrIndex(mesh.targetNames, key)) found.emplace_back(mesh.index, *target);
  }
  if (!found.empty()) return found;
  std::vector<std::string> names;
  for (const Mesh& mesh : asset.meshes) names.append_range(mesh.targetNames);
  throw InputError(
      fmt::format("no mesh has a target `{}`", key),
      suggestName(key, names).value_or("`morphlint inspect` lists the targets, which count from 0"));
}

Pose resolvePose(const Asset& asset, const PoseRequest& request, std::vector<std::string>& notes) {
  Pose pose = sampleRequestedPose(asset, request, notes);
  for (const std::string& assignment : request.weights) applyWeight(asset, assignment, pose);
  return pose;
}

void writePosedJson(const Asset& asset, const Pose& pose, const std::function<void(std::string_view)>& sink) {
  PosedJsonWriter{sink}.write(asset, pose);
}

}  // namespace morphlint
