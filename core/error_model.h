// Predicts the covariance of the next state's error, η = W φ(z) with W random   (eq. 10):
//
//   P(z) = P₀ + Σₖ Tₖ φ φᵀ Tₖᵀ.
//
// P is positive definite by construction. Noise may multiply state and action, and be correlated
// across states. P₀ and the Tₖ climb the Gaussian likelihood, which finds the right second moments
// whatever the noise's real distribution.

#ifndef WARY_CORE_ERROR_MODEL_H_
#define WARY_CORE_ERROR_MODEL_H_

#include <Eigen/Cholesky>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/random.h"

namespace wary {

// A refit is one AddToRefit() per stored step and then FinishRefit(), which takes one natural-
// gradient step. Not thread-safe. Allocates only on construction.
class ErrorModel {
 public:
  ErrorModel(Index states, Index features, Index terms);

  const Matrix& additive_covariance() const { return additive_; }  // P₀
  const Matrix& terms() const { return terms_; }                   // The Tₖ, one below the other.
  Index term_count() const { return shrinkage_.cols(); }

  // The columns Tₖφ, states × term_count().
  void Factors(VectorView features, Matrix& factors) const;
  // P, from Factors().
  void Covariance(const Matrix& factors, Matrix& covariance) const;

  // `leverage` (0 to 1) is the share of the step's noise that the forward model has fitted away.
  void AddToRefit(VectorView features, const Matrix& factors, VectorView residual, double leverage);
  // Returns false, having left P as it was, if the step would not be finite.
  bool FinishRefit();

  // Abandons the refit, and takes the present noise as the prior for new steps.
  void Restart();

  void Transfer(Archive& archive);

 private:
  void StepAdditive();
  void StepTerms();
  void PriceColumns();
  void BeginRefit();

  Matrix additive_, terms_, velocity_;
  Vector prior_variance_;
  Random random_{0};

  // Coordinates for the refit, in which P₀ = I and the mean P is diagonal. The curvature of the
  // likelihood then nearly splits by direction.
  Matrix colour_, whiten_;
  // Sums over the refit's steps.
  double freedom_ = 0;
  Matrix spread_;         // Σ Tφφᵀ Tᵀ, not whitened.
  Matrix slope_;          // Twice the gradient in P₀.
  Vector precision_;      // Σ diag P⁻¹.
  Matrix term_gradient_;  // Stacked as terms_.
  Matrix curvature_;      // Column i: the lower triangle of Σ (P⁻¹)ᵢᵢ φφᵀ.

  Matrix white_terms_, old_terms_, old_additive_, shrinkage_, column_metric_, square_, inverse_,
      white_factors_, pull_;
  Matrix block_, metric_;
  Vector white_residual_, score_, outer_, sizes_, move_, diagonal_;
  Eigen::LLT<Matrix> state_cholesky_, feature_cholesky_;
};

}  // namespace wary

#endif  // WARY_CORE_ERROR_MODEL_H_
