// Exact answers for a known linear plant whose noise multiplies state and action (section 4.1 of
// the paper). The controller never takes its actions from here: this is an oracle and a tool.

#ifndef WARY_CORE_RICCATI_H_
#define WARY_CORE_RICCATI_H_

#include <vector>

#include "absl/status/statusor.h"
#include "core/algebra.h"

namespace wary {

struct NoiseTerm {
  Matrix a;  // n×n
  Matrix b;  // n×m
};

// x' = a x + b u + Σₖ ξₖ (aₖ x + bₖ u) + w, with independent zero-mean ξₖ of unit variance.
struct LinearPlant {
  Matrix a;  // n×n
  Matrix b;  // n×m
  std::vector<NoiseTerm> noise_terms;
  Matrix additive_covariance;  // Of w, n×n. Only StationaryCost() reads it.
};

// xᵀ state x + uᵀ action u per step.
struct QuadraticCost {
  Matrix state;   // The paper's O: n×n, symmetric, semidefinite.
  Matrix action;  // The paper's G: m×m, symmetric, definite.
};

struct RiccatiOptions {
  double discount = 1;  // In (0, 1].
  // The plant receives u = Kx + Σₗ ζₗ Qₗ x (eq. 20), with independent ζₗ of unit variance. Each
  // m×n.
  std::vector<Matrix> actor_error_terms;
};

struct RiccatiSolution {
  Matrix cost_to_go;  // M, with J(x) = xᵀMx + a constant and λ(x) = 2Mx.
  Matrix gain;        // K, with u = Kx.
};

// Whether a square matrix is symmetric and positive definite, or else semidefinite, to rounding.
bool IsPositive(const Matrix& matrix, bool definite);

// The best gain among those that keep the discounted second moment bounded, and its M (eq. 25):
//   M = O + KᵀGK + ⟨QᵀGQ⟩ + γ (S̃ᵀMS̃ + ⟨QᵀbᵀMbQ⟩ + ⟨D̃ᵀMD̃⟩),   S̃ = a + bK,   D̃ = D + E(K + Q),
// where D = Σ ξₖaₖ and E = Σ ξₖbₖ. Fails with INVALID_ARGUMENT on a wrong shape, a value that is
// not finite or an indefinite cost, and with FAILED_PRECONDITION if the plant cannot be stabilised.
absl::StatusOr<RiccatiSolution> SolveRiccati(const LinearPlant& plant, const QuadraticCost& cost,
                                             const RiccatiOptions& options = {});

// M of eq. 25 for any gain. Fails as SolveRiccati() does, and if this gain does not stabilise.
absl::StatusOr<Matrix> CostToGo(const LinearPlant& plant, const QuadraticCost& cost,
                                MatrixView gain, const RiccatiOptions& options = {});

// The expected cost per step under u = gain x, once transients are gone. Infinite if the loop is
// mean-square unstable, or if CostToGo() would refuse the arguments.
double StationaryCost(const LinearPlant& plant, const QuadraticCost& cost, MatrixView gain);

// The factor by which E[xxᵀ] grows per step, in the long run, under u = gain x. The loop is
// mean-square stable if and only if this is below 1. Infinite on a wrong shape or a value that is
// not finite. Exact up to 8 states; beyond, an iteration with a fixed limit on its work.
double SecondMomentGrowth(const LinearPlant& plant, MatrixView gain);

}  // namespace wary

#endif  // WARY_CORE_RICCATI_H_
