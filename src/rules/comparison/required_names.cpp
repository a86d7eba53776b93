#include "base/name_parser.hpp"
#include "comparison/contract/contract.hpp"
#include "geometry/pose/deform.hpp"
#include "rules/comparison/differences.hpp"

namespace morphlint {
namespace {

/// The size of the largest name set, ARKit's.
constexpr std::size_t kMaxNameSetSize = 52;
/// Names up to this length are within two edits of unrelated names, so no misspelling is suggested.
constexpr std::size_t kShortNameLength = 6;
/// A target whose largest delta is below this fraction of the mesh's size has no visible effect.
constexpr double kNegligibleDeltaFraction = 2e-4;

/// A target, or a VRM expression with its bound targets, that an application can drive by name.
struct NamedControl {
  std::string name;
  std::vector<std::pair<const MeshContext*, std::size_t>> targets;
  bool isExpression = false;
};

/// By spelling key.
std::multimap<std::string, NamedControl> collectNamedControls(const AssetContext& context) {
  std::multimap<std::string, NamedControl> controls;
  for (const MeshContext* mesh : context.morphedMeshes()) {
    const std::vector<std::string>& names = mesh->mesh.targetNames;
    for (std::size_t target = 0; target < names.size(); ++target)
      controls.emplace(getSpellingKey(names[target]), NamedControl{names[target], {{mesh, target}}});
  }
  for (const Expression& expression : context.asset.expressions) {
    NamedControl control{expression.name, {}, true};
    for (const ExpressionBind& bind : expression.binds) {
      const MeshContext* mesh = bind.mesh ? context.meshes[*bind.mesh].get() : nullptr;
      if (mesh && bind.weight != 0 && bind.target >= 0 && bind.target < std::ssize(mesh->mesh.targetNames))
        control.targets.emplace_back(mesh, bind.target);
    }
    controls.emplace(getSpellingKey(expression.name), std::move(control));
  }
  return controls;
}

/// Also true for a target that the contract allows to be empty, or that is already reported as unreadable.
bool isEffectiveTarget(const MeshContext& context, std::size_t target) {
  const Mesh& mesh = context.mesh;
  if (context.resolvedContract.isAllowed(target, kEmptyTarget.id) || !isIntact(mesh, target, kPosition))
    return true;
  const auto deltas = mesh.readDeltas(target);
  if (deltas->size() > 0 &&
      computeMaxDeltaLength(*deltas) > kNegligibleDeltaFraction * context.topology().size)
    return true;
  return mesh.readDeltas(target, "COLOR_0")->size() > 0 || mesh.readDeltas(target, "TEXCOORD_0")->size() > 0;
}

/// The controls of the file that match one member of a name set.
struct MemberMatch {
  const NameSet::Member* member = nullptr;
  std::vector<const NamedControl*> controls;
  std::set<const MeshContext*> movedMeshes;

  [[nodiscard]] bool hasBoundTargets() const {
    return std::ranges::any_of(controls, [](const auto* control) { return !control->targets.empty(); });
  }
  /// The name prefix of the member's facial region. Empty if the member need not move the face mesh.
  [[nodiscard]] std::string region() const {
    const bool isOffFace = containsAnyToken(member->name, {"look", "tongue"}) ||
                           std::ranges::any_of(controls, &NamedControl::isExpression);
    const std::vector<std::string> words = tokenizeName(member->name);
    return isOffFace ? "" : words.size() > 1 ? words.front() : "viseme";
  }
};

/// A control, and the member that it names in a nonstandard spelling.
using Respelling = std::pair<const NamedControl*, const NameSet::Member*>;

class NameSetChecker {
 public:
  NameSetChecker(const AssetContext& context, std::string_view id, Diagnostics& diagnostics)
      : set_(getNameSet(id)),
        exact_(id.ends_with(kExactSpelling)),
        context_(context),
        controls_(collectNamedControls(context)),
        diagnostics_(diagnostics) {
    for (const NameSet::Member& member : set_.members) {
      MemberMatch& match = matches_.emplace_back(MemberMatch{&member});
      for (const std::string& key : member.keys()) {
        for (auto [entry, end] = controls_.equal_range(key); entry != end; ++entry) {
          match.controls.push_back(&entry->second);
          for (const auto& [mesh, target] : entry->second.targets) {
            if (isEffectiveTarget(*mesh, target)) match.movedMeshes.insert(mesh);
          }
        }
      }
    }
  }

  void reportAbsent() {
    std::set<std::string> unmatchedNames;
    for (const auto& [key, control] : controls_) unmatchedNames.insert(control.name);
    std::vector<std::string> absent, typos;
    for (const MemberMatch& match : matches_) {
      if (match.controls.empty()) absent.push_back(match.member->name);
      for (const NamedControl* control : match.controls) unmatchedNames.erase(control->name);
    }
    if (absent.empty()) return;
    const std::vector<std::string> candidates(unmatchedNames.begin(), unmatchedNames.end());
    for (const std::string& name : absent) {
      const std::string closest = name.size() > kShortNameLength ? findClosestWord(name, candidates) : "";
      if (!closest.empty() && findClosestWord(closest, absent) == name)
        typos.push_back(fmt::format("`{}` for `{}`", closest, name));
    }
    Diagnostic& diagnostic = diagnostics_.emplace_back(kTargetMissing.createDiagnostic());
    diagnostic.message = fmt::format(
        "the file lacks {} of the {} {} names: {}", diagnostic.recordMeasure("count", absent.size()),
        diagnostic.recordMeasure("expected", set_.members.size()), set_.title, formatQuotedList(absent));
    diagnostic.measures["missing"] = absent;
    if (absent.size() > kMaxNamedTargets + 1)
      addNote(diagnostic, "it lacks {}", formatQuotedList(absent, kMaxNameSetSize));
    if (!typos.empty()) addNote(diagnostic, "possible misspelling: {}", formatList(typos));
    diagnostic.help =
        "add the targets, or rename them in the source or with `morphlint fix --rename OLD=NEW`";
  }

  void reportUnbound() {
    std::vector<std::string> names;
    for (const MemberMatch& match : matches_) {
      if (!match.controls.empty() && !match.hasBoundTargets()) names.push_back(match.controls.front()->name);
    }
    if (names.empty()) return;
    Diagnostic& diagnostic = diagnostics_.emplace_back(Diagnostic{kTargetMissing.id, Severity::Warning});
    diagnostic.message =
        fmt::format("the {} {} {} no target", names.size() == 1 ? "expression" : "expressions",
                    formatQuotedList(names), names.size() == 1 ? "drives" : "drive");
    diagnostic.measures["missing"] = names;
    addNote(diagnostic, "the {} names are required", set_.title);
    diagnostic.help = "bind a target to each, unless it changes only materials";
  }

  void reportIneffective() {
    const MeshContext* face = findFace();
    std::vector<std::string> names, offFaceNames;
    for (const MemberMatch& match : matches_) {
      // The viseme for silence is the rest pose.
      if (!match.hasBoundTargets() || match.member->name == "sil") continue;
      if (!match.movedMeshes.empty() &&
          (match.movedMeshes.contains(face) || !isFaceRegion(*face, match.region())))
        continue;
      names.push_back(match.member->name);
      if (!match.movedMeshes.empty()) offFaceNames.push_back(names.back());
    }
    if (names.empty()) return;
    Diagnostic& diagnostic = diagnostics_.emplace_back(face->createDiagnostic(kTargetMissing));
    diagnostic.content.namesMesh = true;
    diagnostic.targetNames = names;
    diagnostic.measures["missing"] = names;
    diagnostic.message =
        fmt::format("the {} {} {} {} not move {}", set_.title, names.size() == 1 ? "target" : "targets",
                    formatQuotedList(names), names.size() == 1 ? "does" : "do", formatMeshLabel(face->mesh));
    if (names.size() > kMaxNamedTargets + 1)
      addNote(diagnostic, "they are {}", formatQuotedList(names, kMaxNameSetSize));
    diagnostic.notes.push_back(offFaceNames.empty()
                                   ? "the name exists, but setting its weight has no effect"
                                   : "only other meshes move under " + formatQuotedList(offFaceNames));
    diagnostic.help =
        "sculpt the shape, or find the step that emptied it; if the face does not need that shape, give the "
        "target `allow = [\"empty-target\"]` in the contract";
  }

  void reportSpelling() {
    std::map<std::optional<std::size_t>, std::vector<Respelling>> byMesh;
    for (const MemberMatch& match : matches_) {
      const auto isExact = [&](const NamedControl* control) { return control->name == match.member->name; };
      // Applications address a VRM's targets through its expressions, and other files' targets per mesh.
      if (std::ranges::any_of(match.controls, isExact) &&
          (!exact_ || std::ranges::any_of(match.controls, &NamedControl::isExpression)))
        continue;
      for (const NamedControl* control : match.controls) {
        const MeshContext* mesh = exact_ && !control->isExpression ? control->targets.front().first : nullptr;
        if (isExact(control) || (mesh != nullptr && mesh->mesh.findTarget(match.member->name))) continue;
        byMesh[mesh ? std::optional(mesh->mesh.index) : std::nullopt].emplace_back(control, match.member);
        if (!exact_) break;
      }
    }
    for (const auto& [mesh, respelled] : byMesh)
      diagnostics_.push_back(createSpellingDiagnostic(mesh, respelled));
  }

 private:
  /// The mesh that the most members move. Null in a file without targets.
  [[nodiscard]] const MeshContext* findFace() const {
    const std::vector<const MeshContext*> meshes = context_.morphedMeshes();
    return meshes.empty() ? nullptr : std::ranges::max(meshes, {}, [&](const MeshContext* mesh) {
      const auto movesMesh = [&](const MemberMatch& match) { return match.movedMeshes.contains(mesh); };
      return std::pair(std::ranges::count_if(matches_, movesMesh), mesh->mesh.vertexCount());
    });
  }

  /// Brows may be a separate mesh, so `region` belongs to `face` only if most of its members move that mesh.
  [[nodiscard]] bool isFaceRegion(const MeshContext& face, const std::string& region) const {
    int voteBalance = 0;
    for (const MemberMatch& other : matches_) {
      if (!other.movedMeshes.empty() && other.region() == region)
        voteBalance += other.movedMeshes.contains(&face) ? 1 : -1;
    }
    return !region.empty() && voteBalance >= 0;
  }

  [[nodiscard]] Diagnostic createSpellingDiagnostic(std::optional<std::size_t> mesh,
                                                    std::span<const Respelling> respelled) const {
    std::vector<std::size_t> targets;
    std::vector<std::string> labels;
    std::vector<NamePair> pairs;
    NewNames repair;
    for (const auto& [control, member] : respelled) {
      labels.push_back(fmt::format("`{}` for `{}`", control->name, member->name));
      pairs.push_back({control->name, member->name});
      // Of two spellings in one mesh, only the first can take the name.
      if (!mesh || std::ranges::contains(repair.names, member->name)) continue;
      targets.push_back(control->targets.front().second);
      repair.names.push_back(member->name);
    }
    Diagnostic diagnostic = mesh ? context_.meshes[*mesh]->createDiagnostic(kTargetRenamed, targets)
                                 : Diagnostic{kTargetRenamed.id};
    diagnostic.content.namesMesh = mesh.has_value();
    diagnostic.severity = exact_ ? Severity::Error : Severity::Info;
    diagnostic.message = fmt::format("{} has a nonstandard spelling of {} of the {} names",
                                     mesh ? formatMeshLabel(context_.asset.meshes[*mesh]) : "the file",
                                     diagnostic.recordMeasure("count", pairs.size()), set_.title);
    diagnostic.measures["pairs"] = pairs;
    diagnostic.notes = {"it has " + formatList(labels)};
    diagnostic.help =
        exact_ ? "rename them, since engines look names up exactly"
               : fmt::format("if your runtime looks for the exact names, run `morphlint fix --require {}{}`",
                             set_.id, kExactSpelling);
    if (mesh) diagnostic.repairParameters = std::move(repair);
    return diagnostic;
  }

  const NameSet& set_;
  const bool exact_;
  const AssetContext& context_;
  const std::multimap<std::string, NamedControl> controls_;
  std::vector<MemberMatch> matches_;
  Diagnostics& diagnostics_;
};

}  // namespace

void reportNameSet(const AssetContext& context, std::string_view id, Diagnostics& diagnostics) {
  NameSetChecker checker(context, id, diagnostics);
  checker.reportAbsent();
  checker.reportUnbound();
  checker.reportIneffective();
  checker.reportSpelling();
}

}  // namespace morphlint
