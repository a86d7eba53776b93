#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/math.hpp"

namespace morphlint::synthesis {

struct Term {
  Index unknown = 0;
  double factor = 0;
};

/// A weighted sum of unknown vectors. An unknown may appear more than once.
using Row = std::vector<Term>;

/// Sparse linear least squares over vectors, factorised once for many solves.
class LeastSquares {
 public:
  /// The rows must determine every unknown.
  LeastSquares(std::size_t unknownCount, std::span<const Row> rows);
  ~LeastSquares();
  LeastSquares(const LeastSquares&) = delete;
  LeastSquares& operator=(const LeastSquares&) = delete;

  /// Solves for the unknowns. `rightHandSide` covers the first rows; it is zero for the remaining rows.
  [[nodiscard]] std::vector<DVec3> solve(std::span<const DVec3> rightHandSide) const;

 private:
  struct Factorization;
  std::unique_ptr<Factorization> factorization_;
};

}  // namespace morphlint::synthesis
