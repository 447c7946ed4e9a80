// Predicts the covariance of the next state's error, η = W φ(z) with W random   (eq. 10):
//
//   P(z) = P₀ + Σₖ Tₖ φ φᵀ Tₖᵀ.
//
// P is positive definite by construction. Noise may multiply state and action, and be correlated
// across states. P₀ and the Tₖ descend the objective that objective.h states.

#ifndef WARY_CORE_MODEL_NOISE_ERROR_MODEL_H_
#define WARY_CORE_MODEL_NOISE_ERROR_MODEL_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/base/random.h"
#include "core/linalg/batch.h"
#include "core/model/noise/objective.h"

namespace wary {

// A refit is one AddToRefit() per batch of stored steps and then FinishRefit(), which takes one
// step of Fisher scoring. Not thread-safe. Allocates only on construction.
class ErrorModel {
 public:
  ErrorModel(Index states, Index features, Index terms);

  const Matrix& additive_covariance() const { return additive_; }  // P₀
  const Matrix& terms() const { return terms_; }                   // The Tₖ, one below the other.
  Index states() const { return additive_.rows(); }
  Index term_count() const { return terms_.rows() / states(); }

  // The mean of P over the steps of the last refit.
  const Matrix& typical_covariance() const { return typical_; }

  // The columns Tₖφ, states × term_count().
  void Factors(VectorView features, Matrix& factors) const;
  // P, from Factors().
  void Covariance(const Matrix& factors, Matrix& covariance) const;

  // The same for each row: `factors` gets a column for each row of terms(), and `variances` P's
  // diagonal.
  void Factors(const Batch& features, Batch& factors, Batch& variances) const;

  // As NoiseObjective::AddSteps().
  void AddToRefit(Index count, const Batch& features, Batch& factors, const Batch& residuals,
                  const BatchColumn& freedom, Workspace work) {
    objective_.AddSteps(count, features, factors, residuals, freedom, work);
  }
  // Returns false, having left P as it was, if the step would not be finite.
  [[nodiscard]] bool FinishRefit(Workspace work);
  // About twice the nats that the last refit set out to gain, for each entry of a term.
  double progress() const { return progress_; }
  // The columns of Workspace that either takes.
  Index workspace() const;

  // Noise on an actuator's gain is the commonest kind, and needs one number per actuator once the
  // actuator's effect is known. Column j is the effect of the j-th of the last features, which are
  // the actions. Call between refits. Such noise is assumed until the data say otherwise.
  void SetActionEffects(MatrixView effects);

  // Abandons the refit, and starts from the present noise on new steps.
  void Restart();

  // Starts from this noise. `terms` may have too few or too many; `effects` are as above.
  void Assume(MatrixView additive, MatrixView typical, MatrixView terms, MatrixView effects);

  void Transfer(Archive& archive);

 private:
  void StepGainNoise();
  void StepColumns(Workspace work);
  // Keeps each term away from zero, where its gradient vanishes.
  void Perturb();
  void StepAdditive();
  // Adds `sign` times the noise on the actuators' gains to the terms.
  void AddGainNoise(double sign);
  // Multiplies each of the stacked terms by `left`.
  void MultiplyTerms(const Matrix& left, Matrix& stacked);

  Matrix additive_, typical_, terms_, velocity_;
  Matrix effects_;  // Column k belongs to term k and to the k-th feature from the end.
  Vector gain_noise_, assumed_gain_noise_;
  double progress_ = 0;
  Vector guessed_variance_;
  Random random_{0};
  NoiseObjective objective_;

  Matrix old_terms_, old_additive_, spare_terms_, square_, spare_, diagonals_, move_;
  Vector column_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_NOISE_ERROR_MODEL_H_
