#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#ifdef __GNUC__
#define MORPHLINT_API __attribute__((visibility("default")))
#else
#define MORPHLINT_API
#endif

namespace morphlint::inline v1 {

/// One cause. Names in it are spelled as in the file, so escape them before you print them.
struct Finding {
  enum class Level { Info, Warning, Error };

  std::string rule;  // an id that `morphlint explain` knows
  Level severity = Level::Warning;
  std::string message;
  std::vector<std::string> notes;  // evidence, consequence and likely cause
  std::string help;                // the remedy

  std::optional<std::size_t> mesh, primitive;  // unset where the finding is wider than that
  std::vector<std::size_t> targets;            // all that it concerns, worst first
  std::vector<std::string> targetNames;
  std::string pointer;  // a JSON pointer into the glTF document

  /// A number in metres, degrees, seconds or bytes, a count, a share or a factor; or a whole list of numbers,
  /// of names or of pairs of names.
  using Measure = std::variant<double, std::vector<double>, std::vector<std::string>,
                               std::vector<std::array<std::string, 2>>>;
  std::map<std::string, Measure> measures;  // the figures of the text, as in the JSON output
};

/// A mesh that has targets. Its bounds are in its own space.
struct MorphedMesh {
  using Point = std::array<double, 3>;
  struct Bounds {
    Point min{}, max{};
  };

  std::size_t index = 0;
  std::string name;
  std::vector<std::string> targets;
  Bounds neutral;
  Bounds range;  // exact, over the allowed weights: 0 to 1 each, unless a contract says otherwise
  Point sphereCenter{};
  double sphereRadius = 0;  // encloses the same poses as `range`
};

struct FileReport {
  /// False if the file, its reference or its contract was unreadable. A finding then says why.
  bool checked = false;
  std::vector<Finding> findings;
  std::vector<MorphedMesh> meshes;

  /// Whether the file was checked and has no finding of at least that severity.
  [[nodiscard]] MORPHLINT_API bool passed(Finding::Level failOn = Finding::Level::Error) const;
};

/// Each does what the flag of its name does. No morphlint.toml is read.
struct Options {
  std::filesystem::path reference;
  std::filesystem::path contract;  // if empty, NAME.morph.toml beside the file
  std::string engine;
  bool deep = false;
  std::vector<std::filesystem::path> with;
  std::vector<std::string> require;
  std::optional<double> tolerance;  // in metres
};

/// Checks a .glb, .gltf, .vrm or .fbx file. Several threads may call it at once.
/// A bad file gives a finding; only bad options throw, a std::invalid_argument: an unknown engine or
/// name set, or a tolerance without a reference.
[[nodiscard]] MORPHLINT_API FileReport check(const std::filesystem::path& file, const Options& options = {});

/// A file that is held in memory.
struct NamedBytes {
  std::string name;
  std::string_view bytes;
};

/// The same for the bytes of such a file. It reads nothing from disk: the buffers of a .gltf, the reference,
/// the contract and other parts are looked up among `others`, by the names that the file and the options give
/// them.
[[nodiscard]] MORPHLINT_API FileReport checkBytes(std::string_view asset,
                                                  const std::vector<NamedBytes>& others = {},
                                                  const Options& options = {});

/// The version of the library that is loaded, such as "1.2.3".
[[nodiscard]] MORPHLINT_API std::string_view version();

}  // namespace morphlint::inline v1
