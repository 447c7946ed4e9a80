// An RBF model that also reads the plant's past, as a Model of the state that Lifting defines.

#ifndef WARY_CORE_MODEL_LIFTED_LIFTED_MODEL_H_
#define WARY_CORE_MODEL_LIFTED_LIFTED_MODEL_H_

#include <cstdint>

#include "core/model/lifted/lifting.h"
#include "core/model/model.h"
#include "core/model/rbf/rbf_model.h"

namespace wary {

// States are s. Keeps a reference to the Lifting. Allocates only on construction.
class LiftedModel final : public Model {
 public:
  explicit LiftedModel(Lifting& lifting);

  // As Predict(), of the readings alone.
  void PredictReadings(VectorView state, VectorView action, Prediction& prediction);
  void Skim(const Prediction& expected) { model_.Skim(expected); }  // As RbfModel's.

  // Reads only the readings in `next`.
  Lesson Learn(VectorView state, VectorView action, VectorView next) override;
  void Solve() override { model_.Solve(); }
  void Refit() override { model_.Refit(); }
  void Converge() override { model_.Converge(); }
  bool Forget(std::int64_t recent_steps) override { return model_.Forget(recent_steps); }
  // A guess has no past, so it says nothing here.
  void Guess(MatrixView /*jacobian*/) override {}

  void Predict(VectorView state, VectorView action, Prediction& prediction) override;
  void Step(VectorView state, VectorView action, Eigen::Ref<Vector> next) override;
  const Matrix& Noise() override;
  void Linearise(LocalModel& model) override;
  const Vector* Doubt() override;
  void LineariseDoubt(LocalError& ignorance) override;
  void Stop(LocalModel& model) const override { model_.Stop(model); }

  Index noise_terms() const override { return model_.noise_terms(); }
  std::int64_t age() const override { return model_.age(); }
  const Vector& residual() const override { return residual_; }
  double novelty() const override { return model_.novelty(); }
  // 0 for the filters, whose jumps say nothing of how fast the plant is.
  const Vector& motion() const override;
  std::int64_t TakeUndone() override { return model_.TakeUndone(); }

  void Save(Record& record) override { model_.Save(record); }
  void Load(const Record& record) override { model_.Load(record); }
  void Transfer(Archive& archive) override { model_.Transfer(archive); }

 private:
  // Each turns something of the readings into the same of s.
  void LiftCovariance(const Matrix& covariance, Matrix& lifted);
  void LiftError(const LocalError& error, LocalError& lifted);

  Lifting& lifting_;
  Index readings_;
  RbfModel model_;
  Vector residual_;
  mutable Vector motion_;

  LocalModel plain_, doubted_;  // Of the readings: without ignorance terms, and with.
  LocalError own_doubt_;
  Prediction prediction_;
  Vector doubt_;
  Matrix noise_, spread_, slopes_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_LIFTED_LIFTED_MODEL_H_
