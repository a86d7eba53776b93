#include "conformance/results.hpp"

#include <fmt/format.h>

#include "base/system.hpp"
#include "base/text_format.hpp"
#include "conformance/cases.hpp"
#include "gltf/load.hpp"

namespace morphlint::conformance {
namespace {

/// Squared distances between larger coordinates would overflow a float.
constexpr double kMaxCoordinate = 1e18;

bool isValidCoordinate(double value) {
  return std::abs(value) <= kMaxCoordinate;
}

std::vector<Vec3> parseJsonRows(const Json& root, const char* key) {
  const Json* rows = findNonNull(root, key);
  if (rows == nullptr) return {};
  if (!rows->is_array()) throw InputError(fmt::format("`{}` is not an array", key));
  const auto isCoordinate = [](const Json& value) {
    return value.is_number() && isValidCoordinate(value.get<double>());
  };
  std::vector<Vec3> vectors;
  vectors.reserve(rows->size());
  for (const Json& row : *rows) {
    if (!row.is_array() || row.size() != 3 || !std::ranges::all_of(row, isCoordinate))
      throw InputError(fmt::format("`{}[{}]` is not an array of 3 finite numbers", key, vectors.size()));
    vectors.emplace_back(row[0].get<float>(), row[1].get<float>(), row[2].get<float>());
  }
  return vectors;
}

void pairNormalsByIndex(std::span<const Vec3> normals, ImporterResult& result) {
  result.normals.reserve(normals.size());
  for (Index index = 0; index < normals.size(); ++index) result.normals.emplace_back(index, normals[index]);
}

ImporterResult parseJsonResult(std::string_view text, const Limits& limits) {
  const Json root = parseJsonText(text, limits);
  if (!root.is_object() || findNonNull(root, "positions") == nullptr)
    throw InputError("it is not an object with the member `positions`");
  ImporterResult result{.positions = parseJsonRows(root, "positions")};
  const std::vector<Vec3> normals = parseJsonRows(root, "normals");
  if (!normals.empty() && normals.size() != result.positions.size()) {
    throw InputError(fmt::format("it has {} but {}", formatCount(result.positions.size(), "position"),
                                 formatCount(normals.size(), "normal")));
  }
  pairNormalsByIndex(normals, result);
  return result;
}

/// Removes and returns the next whitespace-separated token of `line`. Empty at its end.
std::string_view consumeToken(std::string_view& line) {
  constexpr std::string_view kWhitespace = " \t\r";
  line.remove_prefix(std::min(line.find_first_not_of(kWhitespace), line.size()));
  const std::string_view token = line.substr(0, line.find_first_of(kWhitespace));
  line.remove_prefix(token.size());
  return token;
}

/// Reads `v`, `vn` and `f`, and skips every other statement.
class ObjParser {
 public:
  ImporterResult parse(std::string_view text) {
    rejectUtf16(text);
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    for (const auto range : std::views::split(text, '\n')) {
      ++lineNumber_;
      std::string_view line(range.begin(), range.end());
      line = line.substr(0, line.find('#'));
      const std::string_view keyword = consumeToken(line);
      if (keyword == "v") result_.positions.push_back(parseVector(line));
      if (keyword == "vn") normals_.push_back(parseVector(line));
      if (keyword == "f") parseFace(line);
    }
    sortUnique(corners_);
    result_.normals.reserve(corners_.size());
    for (const auto& [position, normal] : corners_) {
      if (position >= result_.positions.size() || normal >= normals_.size())
        throw InputError("a face refers to a `v` or `vn` that does not exist");
      result_.normals.emplace_back(static_cast<Index>(position), normals_[normal]);
    }
    if (corners_.empty() && !normals_.empty()) {
      if (normals_.size() != result_.positions.size())
        throw InputError("the counts of `v` and `vn` differ, and no face pairs them");
      pairNormalsByIndex(normals_, result_);
    }
    return std::move(result_);
  }

 private:
  /// Ignores further values, such as a vertex colour.
  [[nodiscard]] Vec3 parseVector(std::string_view line) const {
    Vec3 vector;
    for (int axis = 0; axis < 3; ++axis) {
      const std::optional<double> value = parseDecimal(consumeToken(line));
      if (!value || !isValidCoordinate(*value))
        throw InputError(fmt::format("line {} does not have 3 finite numbers", lineNumber_));
      vector[axis] = static_cast<float>(*value);
    }
    return vector;
  }

  /// Indices start at 1. A negative one is relative to the `count` elements so far.
  [[nodiscard]] std::size_t parseElementIndex(std::string_view token, std::size_t count) const {
    const bool isRelative = token.starts_with('-');
    const std::size_t number = parseIndex(token.substr(isRelative ? 1 : 0)).value_or(0);
    if (number == 0 || (isRelative && number > count))
      throw InputError(fmt::format("line {} has an invalid index", lineNumber_));
    return isRelative ? count - number : number - 1;
  }

  void parseFace(std::string_view line) {
    for (auto corner = consumeToken(line); !corner.empty(); corner = consumeToken(line)) {
      if (std::ranges::count(corner, '/') != 2 || corner.ends_with('/')) continue;
      corners_.emplace_back(parseElementIndex(corner.substr(0, corner.find('/')), result_.positions.size()),
                            parseElementIndex(corner.substr(corner.rfind('/') + 1), normals_.size()));
    }
  }

  ImporterResult result_;
  std::vector<Vec3> normals_;
  std::vector<std::pair<std::size_t, std::size_t>> corners_;  // the indices of a position and a normal
  std::size_t lineNumber_ = 0;
};

}  // namespace

ImporterResult readImporterResult(const std::filesystem::path& file, const Limits& limits) {
  const std::string text = readWholeFile(file, limits.jsonBytes);
  if (text.empty()) throw InputError("the file is empty");
  ImporterResult result =
      getLowerCaseExtension(file) == ".obj" ? ObjParser().parse(text) : parseJsonResult(text, limits);
  if (result.positions.empty()) throw InputError("it has no vertices");
  return result;
}

}  // namespace morphlint::conformance
