// The forward model and its error model, as policies and the estimator see them. All values are in
// Problem's coordinates.

#ifndef WARY_CORE_MODEL_MODEL_H_
#define WARY_CORE_MODEL_MODEL_H_

#include <cstdint>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/problem/local.h"
#include "core/problem/problem.h"
#include "core/problem/tuning.h"
#include "core/record.h"

namespace wary {

// Predicting writes scratch only, so it changes no later result.
class Predictor {
 public:
  virtual ~Predictor() = default;
  virtual void Predict(VectorView state, VectorView action, Prediction& prediction) = 0;
};

enum class Lesson : std::uint8_t {
  kLearned,
  kPassedOver,
  kUndone,  // The result would not have been finite, so nothing changed.
};

// Keeps a reference to its Problem. Not thread-safe. Nothing allocates after construction, and work
// per call is bounded.
class Model : public Predictor {
 public:
  // Takes in one real step. `next` continues from `state` without wrapping.
  virtual Lesson Learn(VectorView state, VectorView action, VectorView next) = 0;
  // Brings the mean up to date with the steps learned. A model may lag until then.
  virtual void Solve() {}
  // Spends the latest step's budget on refits, unless that is done. Learn() leaves it to this, so
  // that the step can be answered first.
  virtual void Refit() = 0;
  // Does at once the refitting that many more steps would have brought.
  virtual void Converge() = 0;
  // The plant changed about this many learned steps ago. Older steps no longer count as evidence,
  // and the present model is a first guess only. Returns false if the stored steps show no change.
  virtual bool Forget(std::int64_t recent_steps) = 0;
  // Starts from a guess at x' = [A B] (x, u). Called at most once, before anything else.
  virtual void Guess(MatrixView jacobian) = 0;

  // The mean alone.
  virtual void Step(VectorView state, VectorView action, Eigen::Ref<Vector> next) = 0;
  // The noise's covariance at the point of the latest Step().
  virtual const Matrix& Noise() = 0;
  // Fills the model at model.point, hard stops aside. It has no ignorance terms, or one for each
  // action.
  virtual void Linearise(LocalModel& model) = 0;
  // For a planner, which asks at many points: rough deviations of the mean at the point of the
  // latest Step(), or null if the model has none.
  virtual const Vector* Doubt() { return nullptr; }
  // The same as the one term of `ignorance`, after a Linearise(). Without any it is left alone.
  virtual void LineariseDoubt(LocalError& /*ignorance*/) {}
  // Applies any hard stops to a linearised model.
  virtual void Stop(LocalModel& /*model*/) const {}

  virtual Index noise_terms() const = 0;
  // Steps learned since the start or the last change of plant.
  virtual std::int64_t age() const = 0;
  // The same across changes of plant, with what a guess is worth.
  virtual std::int64_t experience() const { return age(); }
  // The latest step's error, cut down if it was an outlier.
  virtual const Vector& residual() const = 0;
  // 1 just after a step that taught something new, and falling toward 0 while none does.
  virtual double novelty() const = 0;
  // The largest change of each state in one step.
  virtual const Vector& motion() const = 0;

  // How many refits were undone since the last call, because they would not have been finite.
  virtual std::int64_t TakeUndone() = 0;

  // Each fills or reads its own part of the record, and may allocate. Load() is for a new model.
  virtual void Save(Record& record) = 0;
  virtual void Load(const Record& record) = 0;
  virtual void Transfer(Archive& archive) = 0;
};

inline bool Young(const Problem& problem, std::int64_t steps) {
  return steps <= kYouthPerWeight * problem.features();
}

// Rises from 0 to 1, and is a half after `halfway` steps for each weight of an affine model's row.
inline double Maturity(const Problem& problem, std::int64_t steps, double halfway) {
  const auto weights = static_cast<double>(problem.features());
  const double ratio = static_cast<double>(steps) / weights / halfway;
  return (ratio * ratio + 1e-4) / (ratio * ratio + 1);
}

}  // namespace wary

#endif  // WARY_CORE_MODEL_MODEL_H_
