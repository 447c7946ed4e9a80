// The map that carries a quadratic form back through one step of a noisy linear loop.

#ifndef WARY_CORE_ANALYSIS_MOMENT_MAP_H_
#define WARY_CORE_ANALYSIS_MOMENT_MAP_H_

#include <optional>
#include <vector>

#include "core/algebra.h"

namespace wary {

// L(X) = FᵀXF + Σₖ FₖᵀXFₖ, for x' = (F + Σₖ ξₖFₖ) x. As a matrix L would be n²×n², so it is only
// ever applied, at O(n³) a term, inside Krylov iterations.
class MomentMap {
 public:
  // All are n×n, with n ≥ 1.
  MomentMap(Matrix mean, std::vector<Matrix> noise);

  // The spectral radius of L; infinite if a matrix is not finite.
  double Growth() const;

  // The X that solves X = source + L(X), or nothing unless Growth() < 1. `source` is symmetric.
  std::optional<Matrix> Sum(const Matrix& source) const;

 private:
  void Balance();
  Matrix ApplyNoise(const Matrix& form) const;
  Matrix Solve(const std::vector<Matrix>& powers, const Matrix& source) const;

  // The loop is held in the coordinates x / scale_, so that norms do not depend on units.
  Matrix mean_;
  std::vector<Matrix> noise_;
  Vector scale_;
  bool finite_ = false;
};

}  // namespace wary

#endif  // WARY_CORE_ANALYSIS_MOMENT_MAP_H_
