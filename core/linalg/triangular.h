// Cholesky factors of hundreds of rows, and systems in them with many right-hand sides, one to a
// row. The work goes through product.h by halving, so it is several times faster than Eigen's in a
// build for plain x86-64, and allocates nothing. Only the lower triangle of a factor L is read.

#ifndef WARY_CORE_LINALG_TRIANGULAR_H_
#define WARY_CORE_LINALG_TRIANGULAR_H_

#include "core/algebra.h"

namespace wary {

// Each row x becomes L⁻¹x.
void SolveLower(MatrixView factor, Eigen::Ref<Matrix> rows);
// Each row x becomes L⁻ᵀx.
void SolveUpper(MatrixView factor, Eigen::Ref<Matrix> rows);
// The same for one vector.
void SolveLowerVector(MatrixView factor, Eigen::Ref<Vector> vector);
void SolveUpperVector(MatrixView factor, Eigen::Ref<Vector> vector);

// Adds C Cᵀ to the lower triangle. Some of the upper one changes too.
void AddGram(MatrixView columns, Eigen::Ref<Matrix> gram);

// Replaces the lower triangle of a positive definite matrix by its factor. If it is not, the result
// is not finite.
void FactorLower(Eigen::Ref<Matrix> matrix);

// Makes L the factor of L Lᵀ + v vᵀ, and spoils v.
void AddToFactor(Eigen::Ref<Vector> vector, Eigen::Ref<Matrix> factor);

}  // namespace wary

#endif  // WARY_CORE_LINALG_TRIANGULAR_H_
