// The forward model of a nonlinear plant and its error model, with the stored steps that fit them.

#ifndef WARY_CORE_MODEL_RBF_RBF_MODEL_H_
#define WARY_CORE_MODEL_RBF_RBF_MODEL_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/evidence/rbf_memory.h"
#include "core/evidence/skimmer.h"
#include "core/linalg/batch.h"
#include "core/model/model.h"
#include "core/model/noise/error_model.h"
#include "core/model/noise/odds.h"
#include "core/model/noise/refit.h"
#include "core/model/rbf/edges.h"
#include "core/model/rbf/fit.h"
#include "core/model/rbf/idle_states.h"
#include "core/model/rbf/inputs.h"
#include "core/model/rbf/network.h"
#include "core/model/rbf/noise_basis.h"
#include "core/model/rbf/scales.h"
#include "core/problem/local.h"
#include "core/problem/problem.h"

namespace wary {

// Each state's change has a network of its own, since each depends on other signals. They are
// refitted in turn, as a budget that every step adds to allows. Predicting changes nothing that
// later calls return. Keeps a reference to the Problem. Allocates only on construction.
class RbfModel final : public Model, private StoredSteps {
 public:
  explicit RbfModel(const Problem& problem);
  RbfModel(const RbfModel&) = delete;
  RbfModel& operator=(const RbfModel&) = delete;

  // Says that the next step is one of a log, and is expected to end like this. Learn() may then
  // pass over it. The log ends at Converge().
  void Skim(const Prediction& expected) { skimmer_.Next(expected); }

  Lesson Learn(VectorView state, VectorView action, VectorView next) override;
  void Refit() override;
  void Converge() override;
  bool Forget(std::int64_t recent_steps) override;
  void Guess(MatrixView jacobian) override;

  void Predict(VectorView state, VectorView action, Prediction& prediction) override;
  void Step(VectorView state, VectorView action, Eigen::Ref<Vector> next) override;
  const Matrix& Noise() override;
  void Linearise(LocalModel& model) override;
  void Stop(LocalModel& model) const override;

  Index noise_terms() const override { return error_model_.term_count(); }
  std::int64_t age() const override { return age_; }
  const Vector& residual() const override { return residual_; }
  double novelty() const override { return novelty_; }
  const Vector& motion() const override { return motion_; }
  std::int64_t TakeUndone() override {
    return std::exchange(undone_, 0) + noise_refit_.TakeUndone();
  }

  void Save(Record& record) override;
  void Load(const Record& record) override;
  void Transfer(Archive& archive) override;

 private:
  Index stored() const override { return memory_.size(); }
  Index Read(RefitBatch& batch) override;
  void Explain(RefitBatch& batch, Workspace work) override;
  void Swept() override;

  // Of the next state, by the networks at point_, or at own_point_ for an idle state.
  void Mean(VectorView state, Eigen::Ref<Vector> next);
  void RefitNetworks();
  void RefitNetwork(Index state);
  // Sets variances_ to those by which the stored steps count toward this state's network.
  void WeighSteps(Index state);
  // Takes the weight from the stored steps that ended at an end of this state's range, if that acts
  // as a stop.
  void DistrustStops(Index input, double variance);
  // Fits it under variances_ and the present scales. Returns false if that was undone.
  bool FitNetwork(Index state);
  void LoadSteps(const std::vector<Record::Run>& runs, const Vector& noise);
  void LoadNoise(Matrix additive);
  void LineariseIgnorance(LocalError& ignorance);
  // Turns a derivative in the inputs at point_ into one in z.
  void Chain(const Matrix& in_inputs, Matrix& in_signals) const;
  // The variance below which a state's noise is never taken to be.
  double LeastVariance(Index state) const;

  const Problem& problem_;
  RbfInputs inputs_;
  RbfNoiseBasis noise_basis_;
  RbfEdges edges_;
  IdleStates idle_;
  RbfMemory memory_;
  std::vector<RbfNetwork> networks_;
  std::vector<RbfScales> scales_;
  ErrorModel error_model_;
  NoiseRefit noise_refit_;
  NoiseOdds noise_odds_;
  Vector motion_;          // The largest change of each state in one step.
  Vector first_setpoint_;  // The origin of the Problem's coordinates.
  Vector own_point_;       // Scratch: point_ before the idle states are hidden.
  std::int64_t age_ = 0;
  double novelty_ = 1;
  bool owes_refit_ = false;
  double credit_ = 0;  // Multiplications that the networks' refits may still spend.
  Index next_network_ = 0;

  Skimmer skimmer_;
  std::int64_t undone_ = 0;
  RbfFit fit_;
  Prediction prediction_;
  Vector point_;   // The inputs last evaluated.
  Vector slopes_;  // Their derivatives.
  Vector smooth_;  // The mean there, hard stops aside.
  Vector residual_, noise_features_, variances_, evidence_gradient_;
  Vector affine_mean_, affine_deviation_, held_deviation_, gradient_, direction_;
  Matrix factors_, noise_, input_jacobian_, term_jacobians_, root_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_RBF_RBF_MODEL_H_
