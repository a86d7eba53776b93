#include "analysis/morphed_surface.hpp"

#include <cstring>

namespace morphlint {
namespace {

constexpr double kMinEdgeSteps = 16;  // quantisation steps, for a reliable fan
constexpr std::size_t kMarksPerWord = sizeof(std::uint64_t);
constexpr std::size_t kMarksPerLine = 64;
constexpr std::uint64_t kAllMarked = 0x0101010101010101;

void clearMarks(std::vector<std::uint8_t>& marks, std::size_t count) {
  marks.assign((count / kMarksPerLine + 1) * kMarksPerLine, 0);
}

bool isBlankLine(const std::uint8_t* marks) {
  std::array<std::uint64_t, kMarksPerLine / kMarksPerWord> words;
  std::memcpy(words.data(), marks, kMarksPerLine);
  return std::reduce(words.begin(), words.end(), std::uint64_t{0}, std::bit_or()) == 0;
}

/// Writes the indices that are marked in the word from `first` on, and returns the end of them.
Index* listMarkedInWord(const std::uint8_t* marks, Index first, Index* items) {
  std::uint64_t word = 0;
  std::memcpy(&word, marks + first, sizeof word);
  if (word == kAllMarked) {
    for (Index i = 0; i < kMarksPerWord; ++i) items[i] = first + i;
    return items + kMarksPerWord;
  }
  for (Index index = first; word != 0; ++index, word >>= 8) {
    *items = index;
    items += word & 1;
  }
  return items;
}

/// Marking and then scanning gives each index once and in order, with few branches to mispredict.
void listMarked(const std::vector<std::uint8_t>& marks, std::vector<Index>& list) {
  std::size_t count = 0;
  for (std::size_t line = 0; line < marks.size(); line += kMarksPerLine) {
    if (isBlankLine(&marks[line])) continue;
    if (count + kMarksPerLine > list.size()) list.resize(2 * count + kMarksPerLine);
    Index* end = list.data() + count;
    for (std::size_t first = line; first < line + kMarksPerLine; first += kMarksPerWord)
      end = listMarkedInWord(marks.data(), static_cast<Index>(first), end);
    count = end - list.data();
  }
  list.resize(count);
}

/// The fan of one triangle. Edges are computed before adding deltas, to keep precision far from the origin.
Fan computeTriangleFan(const MorphedSurface::Vertex* vertices, const Triangle& corners,
                       float inverseEdgeLength) {
  const auto &a = vertices[corners[0]], &b = vertices[corners[1]], &c = vertices[corners[2]];
  const Float4 first = (b.position - a.position) * inverseEdgeLength,
               second = (c.position - a.position) * inverseEdgeLength;
  const Float4 firstChange = (b.delta - a.delta) * inverseEdgeLength,
               secondChange = (c.delta - a.delta) * inverseEdgeLength;
  return {FanSum::createFromEdges(first, second),
          FanSum::createFromEdges(first + firstChange, second + secondChange)};
}

}  // namespace

MorphedSurface::MorphedSurface(const Mesh& restMesh, const MeshTopology& restTopology)
    : mesh(restMesh),
      topology(restTopology),
      inverseEdgeLength_(topology.medianEdgeLength > 0 ? static_cast<float>(1 / topology.medianEdgeLength)
                                                       : 1),
      squaredNoise_(static_cast<float>(computeNoiseFloor(topology)) *
                    static_cast<float>(computeNoiseFloor(topology))),
      minFanSquares_(static_cast<float>(
          std::pow(divideOrZero(kMinEdgeSteps * topology.step, topology.medianEdgeLength), 4))) {
  reserveAndPrefault(vertices_, mesh.vertexCount());
  for (const Vec3& position : mesh.positions) vertices_.push_back({toFloat4(position)});
}

void MorphedSurface::apply(const Deltas& deltas) {
  hasAffected_ = false;
  for (const Index vertex : written_) vertices_[vertex].delta = Float4{};
  written_ = deltas.vertices;
  movedVertices_.resize(deltas.size());
  std::size_t count = 0;
  for (std::size_t row = 0; row < deltas.size(); ++row) {
    prefetch(&vertices_[getPrefetchElement(deltas.vertices, row)]);
    const Index vertex = movedVertices_[count] = deltas.vertices[row];
    vertices_[vertex].delta = toFloat4(deltas.values[row]);
    count += mesh.drawn[vertex] != 0 && isMoved(vertex) ? 1 : 0;
  }
  movedVertices_.resize(count);
}

[[gnu::flatten]] MORPHLINT_VECTORIZED MorphedSurface::FanChange MorphedSurface::sumFan(Index vertex) const {
  FanChange sum;
  for (const Index triangle : topology.vertexTriangles[vertex]) {
    const Fan face = computeTriangleFan(vertices_.data(), mesh.triangles[triangle], inverseEdgeLength_);
    sum.rest.lanes += face.before.lanes;
    if (hasMovedVertex(mesh.triangles[triangle])) sum.change.lanes += face.after.lanes - face.before.lanes;
  }
  return sum;
}

bool MorphedSurface::hasMovedNeighbour(Index point) const {
  return std::ranges::any_of(topology.pointVertices[point], [&](Index copy) {
    return isMoved(copy) || std::ranges::any_of(topology.vertexTriangles[copy], [&](Index triangle) {
             return hasMovedVertex(mesh.triangles[triangle]);
           });
  });
}

[[gnu::flatten]] void MorphedSurface::sumRestFans() const {
  reserveAndPrefault(fans_, mesh.vertexCount());
  fans_.resize(mesh.vertexCount());
  double totalLength = 0;
  for (const Triangle& triangle : mesh.triangles) {
    const FanSum face = computeTriangleFan(vertices_.data(), triangle, inverseEdgeLength_).before;
    for (const Index corner : triangle) fans_[corner].rest.lanes += face.lanes;
    totalLength += 3 * std::sqrt(face.squares());
  }
  affected_.areaFractionScale = totalLength > 0 ? static_cast<float>(1 / totalLength) : 0;
}

[[gnu::flatten]] MORPHLINT_VECTORIZED void MorphedSurface::morphTriangles() const {
  const Vertex* const vertices = vertices_.data();
  FanChange* const fans = fans_.data();
  std::uint8_t* const marks = cornerMarks_.data();
  const Triangle* const triangles = mesh.triangles.data();
  const float inverseEdgeLength = inverseEdgeLength_;
  std::size_t flippedCount = 0;
  const std::span<const Index> moved = affected_.triangles;
  for (std::size_t index = 0; index < moved.size(); ++index) {
    prefetch(&triangles[getPrefetchElement(moved, index)]);
    const Triangle corners = triangles[moved[index]];
    const Fan face = computeTriangleFan(vertices, corners, inverseEdgeLength);
    const Float4 change = face.after.lanes - face.before.lanes;
    const auto [i, j, k] = corners;
    fans[i].change.lanes += change;
    fans[j].change.lanes += change;
    fans[k].change.lanes += change;
    marks[i] = marks[j] = marks[k] = 1;
    flippedCount += dot(face.before.normal(), face.after.normal()) < 0 ? 1 : 0;
  }
  affected_.flippedCount = flippedCount;
}

const MorphedSurface::AffectedElements& MorphedSurface::affectedElements() const {
  if (hasAffected_) return affected_;
  if (fans_.empty()) sumRestFans();
  for (const Index vertex : corners_) fans_[vertex].change = {};
  clearMarks(triangleMarks_, mesh.triangles.size());
  clearMarks(cornerMarks_, mesh.vertexCount());
  clearMarks(pointMarks_, topology.pointVertices.size());

  // Byte stores may alias any member, so local pointers avoid reloading the members after each store.
  std::uint8_t *const triangleMarks = triangleMarks_.data(), *const cornerMarks = cornerMarks_.data();
  const std::span<const Index> moving = movedVertices();
  for (std::size_t index = 0; index < moving.size(); ++index) {
    prefetch(topology.vertexTriangles[getPrefetchElement(moving, index)].data());
    prefetch(&topology.vertexToPoint[moving[index]]);
    cornerMarks[moving[index]] = 1;
    for (const Index triangle : topology.vertexTriangles[moving[index]]) triangleMarks[triangle] = 1;
  }
  listMarked(triangleMarks_, affected_.triangles);
  morphTriangles();
  listMarked(cornerMarks_, corners_);
  for (const Index vertex : corners_) pointMarks_[topology.vertexToPoint[vertex]] = 1;
  listMarked(pointMarks_, affected_.points);
  hasAffected_ = true;
  return affected_;
}

}  // namespace morphlint
