#include "edit/target_synthesis/laplacian_deformer.hpp"

#include <queue>

namespace morphlint::synthesis {
namespace {

/// Slivers have cotangents without bound, and obtuse triangles negative ones, which would make ripples.
constexpr double kMinCotangent = 0.05, kMaxCotangent = 10;
/// Minimum node area as a fraction of the mean, since rows are divided by its square root.
constexpr double kMinNodeAreaFraction = 1e-3;
/// A displacement decays to 2% within this many falloff lengths.
constexpr double kRegionRadiusFactor = 5;
/// Cost of violating an attachment, relative to that of displacing the point.
constexpr double kAttachmentWeight = 30;
/// ADMM penalty, relative to the cost of displacing one node. Higher converges faster but less smoothly.
constexpr double kContactPenalty = 3;
constexpr int kContactIterations = 50;

void addTerm(Row& row, Index unknown, double factor) {
  const auto term = std::ranges::find(row, unknown, &Term::unknown);
  if (term == row.end()) return row.push_back({unknown, factor});
  term->factor += factor;
}

template <typename Vector>
DVec3 evaluateRow(const Row& row, std::span<const Vector> values) {
  DVec3 sum(0);
  for (const Term& term : row) sum += term.factor * DVec3(values[term.unknown]);
  return sum;
}

}  // namespace

Row makeRelativePositionRow(Index point, const Triangle& corners, const Vec3& barycentric) {
  return {
      {point, 1}, {corners[0], -barycentric.x}, {corners[1], -barycentric.y}, {corners[2], -barycentric.z}};
}

LaplacianDeformer::LaplacianDeformer(std::span<const Vec3> points, std::span<const Triangle> triangles,
                                     std::vector<Index> toNode)
    : points_(points.begin(), points.end()),
      pointToNode_(std::move(toNode)),
      areas_(points.size()),
      stiffness_(points.size(), 1),
      laplacianRows_(points.size()),
      attachedNodes_(points.size()) {
  for (Index node = 0; node < points.size(); ++node) laplacianRows_[node].push_back({node, 0});
  double total = 0;
  for (const Triangle& corners : triangles) {
    for (std::size_t corner = 0; corner < 3; ++corner) {
      const Index apex = pointToNode_[corners[corner]];
      const Index a = pointToNode_[corners[(corner + 1) % 3]], b = pointToNode_[corners[(corner + 2) % 3]];
      const DVec3 toA(points[a] - points[apex]), toB(points[b] - points[apex]);
      const double doubleArea = glm::length(glm::cross(toA, toB));
      const double cotangent = doubleArea > 0 ? glm::dot(toA, toB) / doubleArea : kMaxCotangent;
      const double edgeWeight = std::clamp(cotangent, kMinCotangent, kMaxCotangent) / 2;
      areas_[apex] += doubleArea / 6;
      total += doubleArea / 6;
      for (const auto& [from, to] : {std::pair(a, b), std::pair(b, a)}) {
        addTerm(laplacianRows_[from], from, edgeWeight);
        addTerm(laplacianRows_[from], to, -edgeWeight);
      }
    }
  }
  const double minArea = kMinNodeAreaFraction * (total > 0 ? total : 1) / static_cast<double>(points.size());
  for (double& area : areas_) area = std::max(area, minArea);
}

void LaplacianDeformer::attach(Index point, const Triangle& corners, const Vec3& barycentric) {
  attachments_.push_back(makeRelativePositionRow(point, corners, barycentric));
  for (const Index corner : corners) attachedNodes_[pointToNode_[corner]].push_back(pointToNode_[point]);
}

std::pair<std::vector<Index>, Index> LaplacianDeformer::assignUnknowns(std::span<const Contact> contacts,
                                                                       double radius) const {
  using QueueEntry = std::pair<double, Index>;
  std::priority_queue<QueueEntry, std::vector<QueueEntry>, std::greater<>> queue;
  for (const Contact& contact : contacts) {
    for (const Term& term : contact.points) queue.emplace(0, pointToNode_[term.unknown]);
  }
  std::vector<Index> nodeToUnknown(points_.size(), kNoIndex);
  Index unknownCount = 0;
  while (!queue.empty() && queue.top().first <= radius) {
    const auto [distance, node] = queue.top();
    queue.pop();
    if (nodeToUnknown[node] != kNoIndex || std::isinf(stiffness_[node])) continue;
    nodeToUnknown[node] = unknownCount++;
    for (const Term& term : laplacianRows_[node]) {
      if (nodeToUnknown[term.unknown] == kNoIndex)
        queue.emplace(distance + glm::distance(points_[node], points_[term.unknown]), term.unknown);
    }
    for (const Index attachedNode : attachedNodes_[node]) queue.emplace(distance, attachedNode);
  }
  return {std::move(nodeToUnknown), unknownCount};
}

Row LaplacianDeformer::remapToUnknowns(const Row& row, std::span<const Index> nodeToUnknown,
                                       double scale) const {
  Row terms;
  for (const Term& term : row) {
    const Index unknown = nodeToUnknown[pointToNode_[term.unknown]];
    if (unknown != kNoIndex) terms.push_back({unknown, scale * term.factor});
  }
  return terms;
}

/// The energy is the integral of (u - falloffLength² Δu)², whose impulse response is a smooth bump.
std::vector<Row> LaplacianDeformer::buildEnergyRows(std::span<const Index> nodeToUnknown,
                                                    double falloffLength) const {
  std::vector<Row> rows;
  const auto isUnknown = [&](const Term& term) { return nodeToUnknown[toNode(term.unknown)] != kNoIndex; };
  const double squaredFalloff = falloffLength * falloffLength;
  for (Index node = 0; node < points_.size(); ++node) {
    if (pointToNode_[node] != node || std::isinf(stiffness_[node]) ||
        std::ranges::none_of(laplacianRows_[node], isUnknown))
      continue;
    Row row = laplacianRows_[node];
    row.front().factor += areas_[node] / squaredFalloff;
    rows.push_back(
        remapToUnknowns(row, nodeToUnknown, squaredFalloff * std::sqrt(stiffness_[node] / areas_[node])));
  }
  for (const Row& attachment : attachments_) {
    const double scale = std::sqrt(kAttachmentWeight * areas_[toNode(attachment[0].unknown)]);
    if (isUnknown(attachment[0])) rows.push_back(remapToUnknowns(attachment, nodeToUnknown, scale));
  }
  return rows;
}

// By the alternating direction method of multipliers, so that one factorisation serves every iteration.
std::vector<Vec3> LaplacianDeformer::solveContacts(std::span<const Contact> contacts, double falloffLength,
                                                   std::span<const Vec3> guess) const {
  std::vector<Vec3> displacements(points_.size());
  const auto [nodeToUnknown, unknownCount] = assignUnknowns(contacts, kRegionRadiusFactor * falloffLength);
  if (unknownCount == 0) return displacements;

  std::vector<Row> rows;
  std::vector<double> scales;
  std::vector<DVec3> rowValues, duals(contacts.size()), rightHandSide(contacts.size());
  for (const Contact& contact : contacts) {
    const Index node = pointToNode_[contact.points.front().unknown];
    double minStiffness = INFINITY;
    for (const Term& term : contact.points)
      minStiffness = std::min(minStiffness, stiffness_[pointToNode_[term.unknown]]);
    const double penalty = kContactPenalty * (std::isinf(minStiffness) ? 1 : minStiffness);
    scales.push_back(
        std::sqrt(penalty * (areas_[node] + falloffLength * falloffLength * laplacianRows_[node][0].factor)));
    rows.push_back(remapToUnknowns(contact.points, nodeToUnknown, scales.back()));
    rowValues.push_back(scales.back() * evaluateRow(contact.points, guess));
  }
  for (Row& row : buildEnergyRows(nodeToUnknown, falloffLength)) rows.push_back(std::move(row));
  const LeastSquares system(unknownCount, rows);

  std::vector<DVec3> solution;
  for (int iteration = 0; iteration < kContactIterations; ++iteration) {
    for (std::size_t row = 0; row < contacts.size(); ++row) {
      const DVec3& direction = contacts[row].direction;
      const DVec3 unprojected = rowValues[row] + duals[row];
      duals[row] = direction * std::min(0.0, glm::dot(direction, unprojected) -
                                                 scales[row] * contacts[row].minDisplacement);
      rightHandSide[row] = unprojected - 2.0 * duals[row];
    }
    solution = system.solve(rightHandSide);
    for (std::size_t row = 0; row < contacts.size(); ++row)
      rowValues[row] = evaluateRow<DVec3>(rows[row], solution);
  }
  for (Index point = 0; point < displacements.size(); ++point) {
    if (const Index unknown = nodeToUnknown[pointToNode_[point]]; unknown != kNoIndex)
      displacements[point] = Vec3(solution[unknown]);
  }
  return displacements;
}

}  // namespace morphlint::synthesis
