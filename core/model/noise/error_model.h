// Predicts the covariance of the next state's error, η = W φ(z) with W random   (eq. 10):
//
//   P(z) = P₀ + Σₖ Tₖ φ φᵀ Tₖᵀ.
//
// P is positive definite by construction. Noise may multiply state and action, and be correlated
// across states. P₀ and the Tₖ climb the Gaussian likelihood, which finds the right second moments
// whatever the noise's real distribution.

#ifndef WARY_CORE_MODEL_NOISE_ERROR_MODEL_H_
#define WARY_CORE_MODEL_NOISE_ERROR_MODEL_H_

#include <Eigen/Cholesky>
#include <cmath>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/base/random.h"
#include "core/linalg/batch.h"

namespace wary {

// A refit is one AddToRefit() per batch of stored steps and then FinishRefit(), which takes one
// natural-gradient step. Not thread-safe. Allocates only on construction.
class ErrorModel {
 public:
  ErrorModel(Index states, Index features, Index terms);

  const Matrix& additive_covariance() const { return additive_; }  // P₀
  const Matrix& terms() const { return terms_; }                   // The Tₖ, one below the other.
  Index term_count() const { return terms_.rows() / additive_.rows(); }

  // The mean of P over the steps of the last refit.
  const Matrix& typical_covariance() const { return typical_; }

  // The largest squared correlation between two states in typical_covariance().
  double StrongestCorrelation() const;

  // The columns Tₖφ, states × term_count().
  void Factors(VectorView features, Matrix& factors) const;
  // P, from Factors().
  void Covariance(const Matrix& factors, Matrix& covariance) const;

  // The same for each row: `factors` gets a column for each row of terms(), and `variances` P's
  // diagonal.
  void Factors(const Batch& features, Batch& factors, Batch& variances) const;

  // Gives less say, in the next batch, to steps with far more noise than is typical and more than
  // the present step has. A few steps of a past runaway can bend a large plant's likelihood so
  // sharply that the fit never settles, whereas one that goes on is all there is to learn from.
  void LimitInfluence(const Matrix& present_factors);
  // Adds the first `count` rows; the others must be zeros. `freedom` has one column: the share (0
  // to 1) of each step's noise that the forward model has not fitted away. Overwrites `factors`.
  void AddToRefit(Index count, const Batch& features, Batch& factors, const Batch& residuals,
                  const Batch& freedom, Workspace work);
  // Returns false, having left P as it was, if the step would not be finite.
  [[nodiscard]] bool FinishRefit(Workspace work);
  // Right after it: about twice the log-likelihood that its step set out to gain.
  double progress() const { return progress_; }
  // The columns of Workspace that either takes.
  Index workspace() const;

  // Noise on an actuator's gain is the commonest kind, and needs one number per actuator once the
  // actuator's effect is known. Column j is the effect of the j-th of the last features, which are
  // the actions. Call between refits. A little such noise is assumed until the data say otherwise.
  void SetActionEffects(MatrixView effects);

  // Abandons the refit, and takes the present noise as the prior for new steps.
  void Restart();
  // Whether no refit has finished since.
  bool restarted() const { return held_share_ == 1; }

  // Starts from this noise. `terms` may have too few or too many; `effects` are as above.
  void Assume(MatrixView additive, MatrixView typical, MatrixView terms, MatrixView effects);

  void Transfer(Archive& archive);

 private:
  void StepAdditive();
  void StepTerms(Workspace work);
  void PriceColumns(Index k);
  void StepGainNoise();
  // Adds `sign` times the noise on the actuators' gains to the terms.
  void AddGainNoise(double sign);
  void BeginRefit();

  Matrix additive_, typical_, terms_, velocity_;
  Matrix effects_;  // Column k belongs to term k and to the k-th feature from the end.
  Vector gain_noise_, assumed_gain_noise_;
  Matrix held_terms_;  // What the terms are shrunk toward: as they were at the last restart.
  double held_share_ = 0;
  Vector prior_variance_;
  Random random_{0};

  // Coordinates for the refit, in which P₀ = I and the mean P is diagonal. The curvature of the
  // likelihood then nearly splits by direction.
  Matrix colour_, whiten_;
  // Sums over the refit's steps.
  double freedom_ = 0;
  double weight_ = 0;
  Matrix spread_;         // Σ weight × (P − P₀).
  Matrix slope_;          // Twice the gradient in P₀.
  Vector precision_;      // Σ diag P⁻¹.
  Matrix term_gradient_;  // Stacked as terms_.
  Matrix curvature_;      // Row i: the lower triangle of Σ (P⁻¹)ᵢᵢ φφᵀ.

  double progress_ = 0;
  // The trace of P, in the refit's coordinates, above which a step is wild.
  double wild_ = HUGE_VAL;
  Matrix old_terms_, old_additive_, firmness_, spare_terms_, information_, own_information_,
      square_, inverse_, metric_, move_;
  Vector score_, diagonal_, strides_;
  Eigen::LLT<Matrix> state_cholesky_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_NOISE_ERROR_MODEL_H_
