// The forward model and its error model on an affine basis, with the stored steps that refit them.

#ifndef WARY_CORE_MODEL_AFFINE_AFFINE_FIT_H_
#define WARY_CORE_MODEL_AFFINE_AFFINE_FIT_H_

#include <algorithm>
#include <cstdint>
#include <utility>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/evidence/step_store.h"
#include "core/linalg/batch.h"
#include "core/model/affine/basis.h"
#include "core/model/affine/forward_model.h"
#include "core/model/noise/error_model.h"
#include "core/problem/local.h"
#include "core/record.h"

namespace wary {

// Keeps a reference to the basis. Not thread-safe. Allocates only on construction.
class AffineFit {
 public:
  struct Shape {
    Index states = 0;
    Index actions = 0;
    Index noise_terms = 0;
    Index stored_steps = 0;
  };

  AffineFit(const Shape& shape, const AffineBasis& basis);

  // Drops what was cached from the last prediction. Call it after changing the basis.
  void Stale() { evaluated_ = false; }
  const ForwardModel& forward_model() const { return forward_model_; }
  const ErrorModel& error_model() const { return error_model_; }
  // These also call Stale().
  ForwardModel& EditForwardModel() {
    Stale();
    return forward_model_;
  }
  ErrorModel& EditErrorModel() {
    Stale();
    return error_model_;
  }
  // Steps learned since the start or the last Forget().
  std::int64_t age() const { return age_; }
  // Whether older steps have left the store. From then on only the error model is refitted, and the
  // forward model keeps all its evidence as it was weighed.
  bool mature() const { return store_.overflowed(); }
  // Whether recent errors are clearly larger or smaller than the error model says.
  bool noise_is_off() const { return surprise_ < 0.6 || surprise_ > 1.5; }

  // Returns false, having changed nothing, if the result would not be finite. A step far outside
  // its predicted noise counts for little.
  bool Learn(VectorView state, VectorView action, VectorView next);

  // The error of the prediction in the last Learn(), with outliers cut down.
  const Vector& residual() const { return residual_; }

  // Passes one batch of stored steps to both refits. Returns true if they have now seen every
  // step, and then FinishRefit() must follow.
  bool Refit();
  void FinishRefit();
  // Makes this many calls of Refit() do nothing. Call between refits.
  void Pause(std::int64_t calls) { cursor_ = -std::min<std::int64_t>(calls, store_.capacity()); }
  // As Model::TakeUndone().
  std::int64_t TakeUndone() { return std::exchange(undone_, 0); }

  // Drops all but the latest stored steps. The caller resets the forward model.
  void Forget(std::int64_t recent_steps);

  void Predict(VectorView state, VectorView action, Prediction& prediction);

  // Fills the model at model.point. Its ignorance terms, however many, are those that involve the
  // last features.
  void Linearise(LocalModel& model);

  void Save(const Problem& problem, Record& record) const;
  void Load(const Problem& problem, const Record& record);
  void Transfer(Archive& archive);

 private:
  void Evaluate(VectorView state, VectorView action);
  void RefitBatch(Workspace work);

  const AffineBasis& basis_;
  ForwardModel forward_model_;
  ErrorModel error_model_;

  StepStore store_;
  std::int64_t age_ = 0;
  std::int64_t cursor_ = 0;  // The refit's next entry, or below 0 what is left of a pause.
  double surprise_ = 1;      // The recent mean squared error, in predicted variances.

  std::int64_t undone_ = 0;
  // What the networks say at point_. A step is predicted, and then learned from, at the same one.
  bool evaluated_ = false;
  Vector point_, features_, expected_change_, model_variance_;
  Matrix factors_;

  Vector change_, residual_, precision_, surprises_, steady_features_;
  Matrix root_;
  WorkspaceMemory memory_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_AFFINE_AFFINE_FIT_H_
