// Predicts the change of state, x̂' − x = Θ φ(z)   (eq. 8), by Bayesian regression.

#ifndef WARY_CORE_MODEL_AFFINE_FORWARD_MODEL_H_
#define WARY_CORE_MODEL_AFFINE_FORWARD_MODEL_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/linalg/regression.h"
#include "core/record.h"

namespace wary {

// Steps are weighted by the noise that the error model gives them, and that changes as it learns.
// So beside the live fit a refit runs over the stored steps, and replaces it on catching up.
// Not thread-safe. Allocates only on construction.
class ForwardModel {
 public:
  // The prior starts as zero mean and unit variance.
  ForwardModel(Index states, Index features);

  const Matrix& weights() const { return weights_; }  // Θ
  Regression& posterior() { return live_; }

  // The prior of each weight. A change takes effect with the next Reset() or FinishRefit().
  Matrix& prior_mean() { return prior_mean_; }
  Matrix& prior_variance() { return prior_variance_; }

  // Drops all evidence, leaving the prior.
  void Reset();

  // Adds to the evidence. The weights follow with the next Solve().
  void Learn(VectorView features, VectorView change, VectorView precisions) {
    live_.Add(features, change, precisions);
  }
  void Solve() { live_.Solve(weights_); }

  void AddToRefit(Index count, const Batch& features, const Batch& changes,
                  const Batch& precisions) {
    refit_.Add(count, features, changes, precisions);
  }
  void FinishRefit();

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  Matrix prior_mean_, prior_variance_;
  Regression live_, refit_;
  Matrix weights_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_AFFINE_FORWARD_MODEL_H_
