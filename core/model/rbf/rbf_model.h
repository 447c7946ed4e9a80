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
#include "core/model/rbf/idle_states.h"
#include "core/model/rbf/inputs.h"
#include "core/model/rbf/networks.h"
#include "core/model/rbf/noise_basis.h"
#include "core/problem/local.h"
#include "core/problem/problem.h"

namespace wary {

// Predicting changes nothing that later calls return. Keeps a reference to the Problem. Allocates
// only on construction.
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
  const Vector* Doubt() override;
  void Linearise(LocalModel& model) override;
  void LineariseDoubt(LocalError& ignorance) override;
  void Stop(LocalModel& model) const override;

  Index noise_terms() const override { return error_model_.term_count(); }
  std::int64_t age() const override { return age_; }
  const Vector& residual() const override { return residual_; }
  double novelty() const override { return novelty_; }
  const Vector& motion() const override { return networks_.motion(); }
  std::int64_t TakeUndone() override { return networks_.TakeUndone() + noise_refit_.TakeUndone(); }

  void Save(Record& record) override;
  void Load(const Record& record) override;
  void Transfer(Archive& archive) override;

 private:
  Index stored() const override { return memory_.size(); }
  Index Read(RefitBatch& batch) override;
  void Explain(RefitBatch& batch, Workspace work) override;
  void Swept() override;

  // Calls take(network, output, state) for each state, once `evaluate` has had its network at
  // point_, or at own_point_ for an idle state.
  template <typename Take>
  void ForEachState(void (RbfNetwork::*evaluate)(const Vector&), Take take);
  void Mean(VectorView state, Eigen::Ref<Vector> next);
  void LoadSteps(const std::vector<Record::Run>& runs, const Vector& noise);
  void LoadNoise(Matrix additive);
  void LineariseIgnorance(LocalError& ignorance);
  // Turns a derivative in the inputs at point_ into one in z.
  void Chain(const Matrix& in_inputs, Matrix& in_signals) const;

  const Problem& problem_;
  RbfInputs inputs_;
  RbfNoiseBasis noise_basis_;
  RbfEdges edges_;
  IdleStates idle_;
  RbfMemory memory_;
  RbfNetworks networks_;
  ErrorModel error_model_;
  NoiseRefit noise_refit_;
  NoiseOdds noise_odds_;
  std::int64_t age_ = 0;
  double novelty_ = 1;
  bool owes_refit_ = false;

  Skimmer skimmer_;
  Prediction prediction_;
  Vector point_;      // The inputs last evaluated.
  Vector own_point_;  // The same before the idle states are hidden.
  Vector slopes_;     // Their derivatives.
  Vector smooth_;     // The mean there, hard stops aside.
  Vector residual_, noise_features_, doubt_, direction_;
  Matrix factors_, noise_, input_jacobian_, term_jacobians_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_RBF_RBF_MODEL_H_
