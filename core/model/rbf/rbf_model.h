// The forward model of a nonlinear plant and its error model, with the stored steps that fit them.

#ifndef WARY_CORE_MODEL_RBF_RBF_MODEL_H_
#define WARY_CORE_MODEL_RBF_RBF_MODEL_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/linalg/batch.h"
#include "core/model/noise/error_model.h"
#include "core/model/learner.h"
#include "core/problem/local.h"
#include "core/problem/problem.h"
#include "core/model/rbf/edges.h"
#include "core/model/rbf/fit.h"
#include "core/model/rbf/inputs.h"
#include "core/evidence/rbf_memory.h"
#include "core/model/rbf/network.h"
#include "core/model/rbf/noise_basis.h"
#include "core/model/rbf/scales.h"

namespace wary {

// Each state's change has a network of its own, since each depends on other signals. They are
// refitted in turn, as a budget that every step adds to allows. Predicting changes nothing that
// later calls return. Keeps a reference to the Problem. Allocates only on construction.
class RbfModel {
 public:
  explicit RbfModel(const Problem& problem);
  RbfModel(const RbfModel&) = delete;
  RbfModel& operator=(const RbfModel&) = delete;

  const RbfInputs& inputs() const { return inputs_; }
  Index noise_terms() const { return error_model_.term_count(); }
  // Steps learned since the start or the last change of plant.
  std::int64_t age() const { return age_; }
  // The latest step's error, cut down if it was an outlier.
  const Vector& residual() const { return residual_; }
  // 1 just after a step that taught something new, and falling toward 0 while none does.
  double novelty() const { return novelty_; }
  // The largest change of any state in one step, in half ranges.
  double speed() const { return speed_; }

  // These are as for Learner. Forget() returns false if the stored steps show no change of plant.
  bool Learn(VectorView state, VectorView action, VectorView next);
  bool Forget(std::int64_t recent_steps);
  void Guess(MatrixView jacobian);
  void Predict(VectorView state, VectorView action, Prediction& prediction);

  // Spends the budget of the latest step on refits, unless that is done. Learn() leaves it to this,
  // so that the step can be answered first.
  void Refit();
  // Spends one more step's budget.
  void Polish();
  // As Learner::TakeUndone().
  std::int64_t TakeUndone() { return std::exchange(undone_, 0); }

  // The mean alone.
  void Step(VectorView state, VectorView action, Eigen::Ref<Vector> next);
  // The noise's covariance at the point of the latest Step().
  const Matrix& Noise();

  // Fills the model at model.point, hard stops aside. It has no ignorance terms, or one for each
  // action.
  void Linearise(LocalModel& model);
  // Applies the hard stops to a linearised model.
  void Stop(LocalModel& model) const;

  void Transfer(Archive& archive);

 private:
  void RefitNetworks();
  void RefitNetwork(Index state);
  void RefitErrorModel(Workspace work);
  // Passes the next `count` stored steps to the error model's refit.
  void RefitErrorBatch(Index count, Workspace work);
  void LineariseIgnorance(LocalError& ignorance);
  // Turns a derivative in the inputs at point_ into one in z.
  void Chain(const Matrix& in_inputs, Matrix& in_signals) const;
  // The variance below which a state's noise is never taken to be.
  double LeastVariance(Index state) const;

  const Problem& problem_;
  RbfInputs inputs_;
  RbfNoiseBasis noise_basis_;
  RbfEdges edges_;
  RbfMemory memory_;
  std::vector<RbfNetwork> networks_;
  std::vector<RbfScales> scales_;
  ErrorModel error_model_;
  Vector motion_;  // The largest change of each state in one step.
  std::int64_t age_ = 0;
  double novelty_ = 1;
  bool owes_refit_ = false;
  double speed_ = 0;
  double credit_ = 0;  // Multiplications that the networks' refits may still spend.
  Index next_network_ = 0;
  Index next_row_ = 0;  // Of the error model's refit.

  std::int64_t undone_ = 0;
  WorkspaceMemory workspace_;
  RbfFit fit_;
  Prediction prediction_;
  Vector point_;   // The inputs last evaluated.
  Vector slopes_;  // Their derivatives.
  Vector smooth_;  // The mean there, hard stops aside.
  Vector residual_, noise_features_, variances_, evidence_gradient_;
  Vector affine_mean_, affine_deviation_, gradient_, direction_;
  Matrix factors_, noise_, input_jacobian_, term_jacobians_, root_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_RBF_RBF_MODEL_H_
