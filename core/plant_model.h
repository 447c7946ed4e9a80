// The forward model and its error model on given bases, with the stored steps that refit them.

#ifndef WARY_CORE_PLANT_MODEL_H_
#define WARY_CORE_PLANT_MODEL_H_

#include <cstdint>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/basis.h"
#include "core/error_model.h"
#include "core/forward_model.h"
#include "core/learner.h"
#include "core/local.h"

namespace wary {

// Keeps references to the bases. Not thread-safe. Allocates only on construction.
class PlantModel {
 public:
  // Each Learn() must be followed by at least this many Refit() calls, or the store fills.
  static constexpr int kLeastRefitsPerStep = 4;

  struct Shape {
    Index states = 0;
    Index actions = 0;
    Index noise_terms = 0;
    Index stored_steps = 0;  // Older steps live on in the forward model's evidence.
  };

  PlantModel(const Shape& shape, const Basis& mean_basis, const Basis& noise_basis);

  ForwardModel& forward_model() { return forward_model_; }
  // Steps learned since the start or the last Forget().
  std::int64_t age() const { return end_ - born_; }

  // As Learner::Learn(). A step far outside its predicted noise counts for little.
  bool Learn(VectorView state, VectorView action, VectorView next);

  // The error of the prediction in the last Learn(), with outliers cut down. Refit() overwrites it.
  const Vector& residual() const { return residual_; }

  // Passes one stored step to both refits. Returns true if that completed them.
  bool Refit();

  // Drops all but the latest stored steps. The caller resets the forward model.
  void Forget(std::int64_t recent_steps);

  void Predict(VectorView state, VectorView action, Prediction& prediction);

  // Fills the model at model.point. Its ignorance terms, however many, are those that involve the
  // last features of the mean basis.
  void Linearise(LocalModel& model);

  void Transfer(Archive& archive);

 private:
  // Sets the features, noise factors and model variance at point_.
  void Evaluate();
  // Sets residual_ and precision_ for the change seen at point_, and returns the mean leverage.
  double Weigh();

  const Basis& mean_basis_;
  const Basis& noise_basis_;
  ForwardModel forward_model_;
  ErrorModel error_model_;

  // A ring of (z, x' − x). Steps are numbered from the first ever learned.
  Matrix steps_;
  std::int64_t born_ = 0;
  std::int64_t begin_ = 0;
  std::int64_t end_ = 0;
  std::int64_t cursor_ = 0;        // The refit's next step.
  std::int64_t retire_until_ = 0;  // The refit frees the steps before this one.

  Vector point_, change_, mean_features_, noise_features_, model_variance_, residual_, precision_;
  Matrix factors_, mean_jacobian_, noise_jacobian_, root_;
};

}  // namespace wary

#endif  // WARY_CORE_PLANT_MODEL_H_
