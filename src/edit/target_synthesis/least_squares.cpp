#include "edit/target_synthesis/least_squares.hpp"

// Leaves out the parts of Eigen that are under the LGPL.
#define EIGEN_MPL2_ONLY
#include <Eigen/SparseCholesky>

#include "base/error.hpp"

namespace morphlint::synthesis {

struct LeastSquares::Factorization {
  std::vector<Row> rows;
  Eigen::SimplicialLDLT<Eigen::SparseMatrix<double>> normalEquations;
};

LeastSquares::LeastSquares(std::size_t unknownCount, std::span<const Row> rows)
    : factorization_(std::make_unique<Factorization>()) {
  std::vector<Eigen::Triplet<double>> products;
  for (const Row& row : rows) {
    for (const Term& a : row) {
      for (const Term& b : row) {
        if (a.unknown < b.unknown) continue;
        products.emplace_back(static_cast<int>(a.unknown), static_cast<int>(b.unknown), a.factor * b.factor);
      }
    }
  }
  const auto size = static_cast<Eigen::Index>(unknownCount);
  Eigen::SparseMatrix<double> lower(size, size);
  lower.setFromTriplets(products.begin(), products.end());
  factorization_->rows.assign(rows.begin(), rows.end());
  factorization_->normalEquations.compute(lower);
  if (factorization_->normalEquations.info() != Eigen::Success)
    throw InputError("the surface is too degenerate to be smoothed", "merge its duplicate vertices");
}

LeastSquares::~LeastSquares() = default;

std::vector<DVec3> LeastSquares::solve(std::span<const DVec3> rightHandSide) const {
  Eigen::VectorXd normalRightHandSide(factorization_->normalEquations.rows());
  std::vector<DVec3> solution(static_cast<std::size_t>(normalRightHandSide.size()));
  for (int axis = 0; axis < 3; ++axis) {
    normalRightHandSide.setZero();
    for (std::size_t row = 0; row < rightHandSide.size(); ++row) {
      for (const Term& term : factorization_->rows[row])
        normalRightHandSide[term.unknown] += term.factor * rightHandSide[row][axis];
    }
    const Eigen::VectorXd axisSolution = factorization_->normalEquations.solve(normalRightHandSide);
    for (Index unknown = 0; unknown < solution.size(); ++unknown)
      solution[unknown][axis] = axisSolution[unknown];
  }
  return solution;
}

}  // namespace morphlint::synthesis
