// The forward model and its error model on an affine basis (section 4 of the paper).

#ifndef WARY_CORE_MODEL_AFFINE_AFFINE_MODEL_H_
#define WARY_CORE_MODEL_AFFINE_AFFINE_MODEL_H_

#include <cstdint>

#include "core/evidence/step_store.h"
#include "core/model/affine/basis.h"
#include "core/model/affine/forward_model.h"
#include "core/model/affine/outsiders.h"
#include "core/model/affine/sparse_prior.h"
#include "core/model/model.h"
#include "core/model/noise/error_model.h"
#include "core/model/noise/refit.h"

namespace wary {

// Each of the two fits weighs steps by the other, so both are refitted to the stored steps. Once
// steps have left the store, the forward model keeps its evidence as it was weighed.
class AffineModel final : public Model, private StoredSteps {
 public:
  explicit AffineModel(const Problem& problem);
  AffineModel(const AffineModel&) = delete;
  AffineModel& operator=(const AffineModel&) = delete;

  // Adds to the load: an offset of the next state, which came from outside and is not learned.
  void AddLoad(const Vector& change) { load_ += change; }
  const Vector& load() const { return load_; }
  // The latest step ended in a false reading. Refits would take it for a noisy actuator.
  void Retract() { store_.Retract(); }

  Lesson Learn(VectorView state, VectorView action, VectorView next) override;
  void Solve() override;
  void Refit() override;
  void Converge() override;
  bool Forget(std::int64_t recent_steps) override;
  void Guess(MatrixView jacobian) override;

  void Predict(VectorView state, VectorView action, Prediction& prediction) override;
  void Step(VectorView state, VectorView action, Eigen::Ref<Vector> next) override;
  const Matrix& Noise() override { return stepped_.noise_covariance; }
  void Linearise(LocalModel& model) override;

  Index noise_terms() const override { return error_model_.term_count(); }
  std::int64_t age() const override { return age_; }
  std::int64_t experience() const override { return experience_; }
  const Vector& residual() const override { return residual_; }
  double novelty() const override { return !store_.overflowed() || NoiseIsOff() ? 1 : 0; }
  const Vector& motion() const override { return motion_; }
  std::int64_t TakeUndone() override { return refit_.TakeUndone(); }

  void Save(Record& record) override;
  void Load(const Record& record) override;
  void Transfer(Archive& archive) override;

 private:
  Index stored() const override { return store_.end() - store_.begin(); }
  Index Read(RefitBatch& batch) override;
  void Explain(RefitBatch& batch, Workspace work) override;
  void Swept() override;

  // Returns false if the step cannot be trusted to say where the plant is.
  bool Centre(VectorView state, VectorView action, VectorView next);
  void Evaluate(VectorView state, VectorView action);
  void LineariseIgnorance(LocalModel& model);
  void IgnoreIdleStates(LocalModel& model);
  // Whether recent errors are clearly larger or smaller than the error model says.
  bool NoiseIsOff() const;

  const Problem& problem_;
  AffineBasis basis_;
  ForwardModel forward_model_;
  SparsePrior prior_;
  ErrorModel error_model_;
  StepStore store_;
  NoiseRefit refit_;
  Outsiders outsiders_;
  bool centred_ = false;
  int skipped_leaps_ = 0;
  std::int64_t age_ = 0;
  std::int64_t experience_ = 0;
  bool owes_refit_ = false;
  bool restarted_ = false;  // The forward model lacks the stored steps until the sweep ends.
  double surprise_ = 1;     // The recent mean squared error, in predicted variances.
  Vector motion_, load_;
  Vector latest_;  // The state that the last learned step ended in.

  // What the networks say at point_. A step is predicted, and then learned from, at the same one.
  bool evaluated_ = false;
  Vector point_, features_, expected_change_, model_variance_;
  Matrix factors_;

  Prediction stepped_;
  Vector unloaded_, change_, residual_, noise_, precision_, steady_features_;
  Matrix root_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_AFFINE_AFFINE_MODEL_H_
