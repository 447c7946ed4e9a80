// Weighted least squares for several outputs on the same features, each output with weights of its
// own. The evidence Σ w φφᵀ is kept as UᵀDU (Gentleman's rotations), which stays accurate where a
// covariance update would not: weights range over twelve orders of magnitude on a quiet plant.

#ifndef WARY_CORE_LINALG_REGRESSION_H_
#define WARY_CORE_LINALG_REGRESSION_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/linalg/batch.h"
#include "core/linalg/row_systems.h"

namespace wary {

// With p features, each call costs p² per output unless it says otherwise. All but Add() need the
// evidence to have full rank, which AddPrior() ensures. Allocates only on construction.
class Regression {
 public:
  Regression(Index outputs, Index features);

  void Clear() { factor_.setZero(); }

  // `precisions` is 1 / variance for each output's target; 0 leaves an output as it was.
  void Add(VectorView features, VectorView targets, VectorView precisions);
  // The same for each of the first `count` rows.
  void Add(Index count, const Batch& features, const Batch& targets, const Batch& precisions);

  // Adds an independent Gaussian prior on each weight (outputs × features). Costs p³/3 per output.
  void AddPrior(MatrixView mean, MatrixView variance);

  // The posterior mean, outputs × features.
  void Solve(Matrix& weights) const;

  // The posterior variance of each output's prediction.
  void Variance(VectorView features, Vector& variance);
  // The same for each row. Takes a column of Workspace for each feature.
  void Variance(const Batch& features, Batch& variance, Workspace work) const;

  // The posterior variance of each weight, outputs × features. Costs p³/6 per output, and takes
  // RowSystemsWorkspace().
  void Marginals(Matrix& variances, Workspace work) const {
    InvertRowFactors(factor_, variances, work);
  }

  // Column `feature` of each output's root of the posterior covariance, outputs × features: the
  // covariance of output i's weights is the sum over all columns of root.row(i)ᵀ root.row(i).
  // Entries after `feature` are zero, so the last k columns are all that involve the last k
  // features.
  void CovarianceRoot(Index feature, Matrix& root) const;

  // One output's evidence as [R t]: R is upper triangular, RᵀR = Σ w φφᵀ and Rᵀt = Σ w φ y.
  Matrix Root(Index output) const;
  void SetRoot(Index output, MatrixView root);

  void Transfer(Archive& archive) { archive.Array("factor", factor_); }

 private:
  // Where row j of the factor starts: D(j), U(j, j+1 …), then the rotated target.
  Index Row(Index j) const { return j * (features_ + 1) - j * (j - 1) / 2; }
  // Rotates the row in row_, which is zero before `first`, into the factor.
  void Rotate(Index first, const double* precisions);
  void Load(const double* features, Index stride);
  // Solves U w = (what `solution` holds) in place, for the columns before `end`.
  void SubstituteBack(Index end, Matrix& solution) const;

  Index features_;
  Matrix factor_;  // One row per output, so that all outputs advance together.

  Matrix row_;
  Vector precisions_;
};

}  // namespace wary

#endif  // WARY_CORE_LINALG_REGRESSION_H_
