#include "geometry/rasterizer.hpp"

#include <optional>

namespace morphlint {
namespace {

constexpr int kImageSize = 256;
constexpr float kMinNormalCosine = 0.966F;  // 15°
constexpr float kMaxDepthDifference = 8;    // in pixel widths
/// A crop of a large fault has this many times the pixels that reach the limit.
constexpr double kCropRatio = 6;
/// A scrambled mesh covers each pixel thousands of times. Beyond this many, the view counts as different.
constexpr std::size_t kMaxFragmentCount = std::size_t{64} * kImageSize * kImageSize;

/// The faces and corners of a cube. A character's front comes first, since most faults show there.
constexpr auto kViewDirections = std::to_array<std::array<int, 3>>({{0, 0, 1},
                                                                    {0, 0, -1},
                                                                    {0, 1, 0},
                                                                    {0, -1, 0},
                                                                    {1, 0, 0},
                                                                    {-1, 0, 0},
                                                                    {1, 1, 1},
                                                                    {-1, -1, 1},
                                                                    {1, -1, -1},
                                                                    {-1, 1, -1},
                                                                    {-1, 1, 1},
                                                                    {1, -1, 1},
                                                                    {1, 1, -1},
                                                                    {-1, -1, -1}});

/// A projection to pixel coordinates, with the depth in z, and the rectangle of pixels to render.
class OrthographicView {
 public:
  OrthographicView(const Viewport& viewport, const DVec3& direction) : centre_(viewport.centre) {
    const DVec3 forward = glm::normalize(-direction);
    const DVec3 right = glm::normalize(
        glm::cross(forward, direction.x == 0 && direction.z == 0 ? DVec3(0, 0, 1) : DVec3(0, 1, 0)));
    matrix_ =
        glm::transpose(Mat3(right, glm::cross(right, forward), forward)) * (kImageSize / viewport.width);
    Box rectangle;
    for (int corner = 0; corner < 8; ++corner) {
      const glm::bvec3 isMaximum((corner & 1) != 0, (corner & 2) != 0, (corner & 4) != 0);
      rectangle.add(project(glm::mix(viewport.region.min, viewport.region.max, isMaximum)));
    }
    first = glm::clamp(glm::floor(rectangle.min), 0.0, double{kImageSize});
    end = glm::clamp(glm::ceil(rectangle.max) + 1.0, 0.0, double{kImageSize});
  }

  /// Pixel (x, y) is sampled at exactly those coordinates. The offset keeps it off a grid's edges.
  [[nodiscard]] Vec3 project(const Vec3& position) const {
    return matrix_ * (position - centre_) + Vec3(0.5F * kImageSize - 0.43F, 0.5F * kImageSize - 0.61F, 0);
  }
  /// The same projection, with the smallest rectangle that contains `pixels`.
  [[nodiscard]] OrthographicView crop(std::span<const glm::ivec2> pixels) const {
    OrthographicView cropped = *this;
    std::swap(cropped.first, cropped.end);
    for (const glm::ivec2& pixel : pixels) {
      cropped.first = glm::min(cropped.first, pixel);
      cropped.end = glm::max(cropped.end, pixel + 1);
    }
    return cropped;
  }
  [[nodiscard]] std::size_t pixelCount() const { return getPixelIndex(first.x, end.y); }
  [[nodiscard]] std::size_t getPixelIndex(int x, int y) const {
    return static_cast<std::size_t>((y - first.y) * (end.x - first.x) + x - first.x);
  }

  glm::ivec2 first{0}, end{0};

 private:
  Vec3 centre_;
  glm::mat3 matrix_{1};
};

/// The nearest triangle at a pixel.
struct Fragment {
  float depth = INFINITY;
  Index triangle = kNoIndex;
  Vec2 weights{0};  // barycentric, of the second and third corners

  template <typename Value>
  [[nodiscard]] Value interpolate(const RenderSurface& surface, std::span<const Value> values) const {
    const auto [a, b, c] = surface.triangles[triangle];
    return values[a] + weights.x * (values[b] - values[a]) + weights.y * (values[c] - values[a]);
  }

  [[nodiscard]] Vec3 computeNormal(const RenderSurface& surface) const {
    if (!surface.normals.empty()) return normalizeOrZero(interpolate<Vec3>(surface, surface.normals));
    const auto [a, b, c] = surface.triangles[triangle];
    const std::vector<Vec3>& positions = surface.positions;
    return normalizeOrZero(glm::cross(positions[b] - positions[a], positions[c] - positions[a]));
  }
};

using FragmentImage = std::vector<Fragment>;

/// `std::ceil` of a small value that is not negative, without the library call.
int roundUp(float value) {
  const auto truncated = static_cast<int>(value);
  return truncated + (static_cast<float>(truncated) < value ? 1 : 0);
}

/// Draws the triangle with the projected corners `a`, `b` and `c`. Returns the number of rows and pixels.
std::size_t drawTriangle(const OrthographicView& view, Index triangle, const Vec3& a, const Vec3& b,
                         const Vec3& c, FragmentImage& image) {
  const Vec2 low = glm::max(Vec2(glm::min(a, glm::min(b, c))), Vec2(view.first)),
             high = glm::min(Vec2(glm::max(a, glm::max(b, c))), Vec2(view.end - 1));
  if (!(low.x <= high.x && low.y <= high.y)) return 0;
  const glm::ivec2 first(roundUp(low.x), roundUp(low.y)), last(high);
  const Vec3 toB = b - a, toC = c - a;
  const float area = toB.x * toC.y - toB.y * toC.x;
  if (first.x > last.x || first.y > last.y || !std::isnormal(area)) return 0;
  // The barycentric weights are linear in the pixel coordinates.
  const Vec3 stepX = Vec3(toC.y, -toB.y, toB.y - toC.y) / area,
             stepY = Vec3(-toC.x, toB.x, toC.x - toB.x) / area;
  const Vec3 inverseStepX = 1.0F / stepX;
  std::size_t workCount = 0;
  for (int y = first.y; y <= last.y; ++y, ++workCount) {
    const Vec3 start = Vec3(0, 0, 1) + stepY * (static_cast<float>(y) - a.y);  // in the column of `a`
    const Vec3 crossings = a.x - start * inverseStepX;
    float left = low.x, right = high.x;
    for (int edge = 0; edge < 3; ++edge) {
      left = stepX[edge] > 0 ? std::max(left, crossings[edge]) : left;
      right = stepX[edge] < 0 ? std::min(right, crossings[edge]) : right;
    }
    if (!(left <= right)) continue;
    for (int x = roundUp(left); x <= static_cast<int>(right); ++x, ++workCount) {
      const Vec2 weights = Vec2(start) + Vec2(stepX) * (static_cast<float>(x) - a.x);
      const float depth = a.z + weights.x * toB.z + weights.y * toC.z;
      Fragment& nearest = image[view.getPixelIndex(x, y)];
      if (depth < nearest.depth) nearest = {depth, triangle, weights};
    }
  }
  return workCount;
}

/// Returns nullopt if that takes over `kMaxFragmentCount` steps.
std::optional<FragmentImage> rasterize(const RenderSurface& surface, const OrthographicView& view) {
  std::vector<Vec3> projected(surface.positions.size());
  std::vector<std::uint8_t> outcodes(projected.size());  // a bit for each side of the rectangle
  const Vec2 first = view.first, end = view.end;
  for (std::size_t vertex = 0; vertex < projected.size(); ++vertex) {
    const Vec3 pixel = projected[vertex] = view.project(surface.positions[vertex]);
    outcodes[vertex] = (pixel.x < first.x ? 1 : 0) | (pixel.x > end.x ? 2 : 0) | (pixel.y < first.y ? 4 : 0) |
                       (pixel.y > end.y ? 8 : 0);
  }
  FragmentImage image(view.pixelCount());
  std::size_t workCount = 0;
  for (Index triangle = 0; triangle < surface.triangles.size(); ++triangle) {
    const auto [a, b, c] = surface.triangles[triangle];
    if ((outcodes[a] & outcodes[b] & outcodes[c]) != 0) continue;
    workCount += drawTriangle(view, triangle, projected[a], projected[b], projected[c], image);
    if (workCount > kMaxFragmentCount) return std::nullopt;
  }
  return image;
}

/// Draws only `triangles`, and returns the pixels whose fragment satisfies `predicate`, row by row. Returns
/// nullopt as `rasterize` does.
std::optional<std::vector<glm::ivec2>> findPixels(const RenderSurface& surface,
                                                  std::span<const Index> triangles,
                                                  const OrthographicView& view, const auto& predicate) {
  const auto project = [&](Index vertex) { return view.project(surface.positions[vertex]); };
  FragmentImage image(view.pixelCount());
  std::size_t workCount = 0;
  for (const Index triangle : triangles) {
    const auto [a, b, c] = surface.triangles[triangle];
    workCount += drawTriangle(view, triangle, project(a), project(b), project(c), image);
    if (workCount > kMaxFragmentCount) return std::nullopt;
  }
  std::vector<glm::ivec2> pixels;
  for (int y = view.first.y; y < view.end.y; ++y) {
    for (int x = view.first.x; x < view.end.x; ++x) {
      if (predicate(image[view.getPixelIndex(x, y)])) pixels.emplace_back(x, y);
    }
  }
  return pixels;
}

double toPixelFraction(std::ptrdiff_t pixelCount) {
  return static_cast<double>(pixelCount) / kImageSize / kImageSize;
}

/// `countPixels(view)` returns the number of pixels that differ, or nullopt if the view cannot be rendered.
double findMaxPixelFraction(const Viewport& viewport, double limit, const auto& countPixels) {
  if (viewport.region.empty()) return 0;
  if (!std::isnormal(static_cast<float>(kImageSize / viewport.width)) ||
      !std::isfinite(static_cast<float>(viewport.region.diagonal() * kImageSize / viewport.width)))
    return 1;
  double maxFraction = 0;
  for (const auto& [x, y, z] : kViewDirections) {
    const std::optional<std::ptrdiff_t> count = countPixels(OrthographicView(viewport, DVec3(x, y, z)));
    maxFraction = std::max(maxFraction, count ? toPixelFraction(*count) : 1);
    if (maxFraction >= limit) break;
  }
  return maxFraction;
}

}  // namespace

double measureImageDifference(const RenderSurface& first, const RenderSurface& second,
                              const Viewport& viewport, double limit) {
  const auto isDifferent = [&](const Fragment& a, const Fragment& b) {
    if (a.triangle == kNoIndex || b.triangle == kNoIndex) return a.triangle != b.triangle;
    if (std::abs(a.depth - b.depth) > kMaxDepthDifference) return true;
    const Vec3 firstNormal = a.computeNormal(first), secondNormal = b.computeNormal(second);
    return firstNormal != secondNormal && glm::dot(firstNormal, secondNormal) < kMinNormalCosine;
  };
  return findMaxPixelFraction(viewport, limit, [&](const auto& view) -> std::optional<std::ptrdiff_t> {
    const auto firstImage = rasterize(first, view), secondImage = rasterize(second, view);
    if (!firstImage || !secondImage) return std::nullopt;
    return std::ranges::count(std::views::zip(*firstImage, *secondImage), true,
                              [&](const auto& pair) { return std::apply(isDifferent, pair); });
  });
}

double measureErrorCoverage(const RenderSurface& surface, std::span<const float> vertexErrors, float maxError,
                            const Viewport& viewport, double limit) {
  const auto hasError = [&](Index vertex) { return vertexErrors[vertex] > maxError; };
  const auto faultyTriangles = filterIndices<Index>(surface.triangles.size(), [&](Index triangle) {
    return std::ranges::any_of(surface.triangles[triangle], hasError);
  });
  const auto isFaulty = [&](const Fragment& fragment) {
    return fragment.triangle != kNoIndex && fragment.interpolate(surface, vertexErrors) > maxError;
  };
  const auto countUnoccluded = [&](const OrthographicView& view) {
    return rasterize(surface, view).transform([&](const FragmentImage& image) {
      return std::ranges::count_if(image, isFaulty);
    });
  };
  const auto countPixels = [&](const OrthographicView& view) -> std::optional<std::ptrdiff_t> {
    // The faulty triangles alone bound the result, and are few.
    const auto pixels = findPixels(surface, faultyTriangles, view, isFaulty);
    if (!pixels) return std::nullopt;
    if (toPixelFraction(std::ssize(*pixels)) < limit) return std::ssize(*pixels);
    // A large fault usually reaches the limit within its middle rows.
    const auto cropCount = static_cast<std::size_t>(kCropRatio * limit * kImageSize * kImageSize);
    if (2 * cropCount < pixels->size()) {
      const auto count =
          countUnoccluded(view.crop(std::span(*pixels).subspan((pixels->size() - cropCount) / 2, cropCount)));
      if (!count || toPixelFraction(*count) >= limit) return count;
    }
    return countUnoccluded(view.crop(*pixels));
  };
  return findMaxPixelFraction(viewport, limit, countPixels);
}

}  // namespace morphlint
