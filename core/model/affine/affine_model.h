// The forward model and its error model on an affine basis (section 4 of the paper).

#ifndef WARY_CORE_MODEL_AFFINE_AFFINE_MODEL_H_
#define WARY_CORE_MODEL_AFFINE_AFFINE_MODEL_H_

#include <cstdint>

#include "core/model/affine/affine_fit.h"
#include "core/model/affine/basis.h"
#include "core/model/affine/sparse_prior.h"
#include "core/model/model.h"

namespace wary {

// Centres the basis on the plant, and paces the fit's refits and its prior.
class AffineModel final : public Model {
 public:
  explicit AffineModel(const Problem& problem);

  // Adds to the load: an offset of the next state, which came from outside and is not learned.
  void AddLoad(const Vector& change) { load_ += change; }
  const Vector& load() const { return load_; }

  Lesson Learn(VectorView state, VectorView action, VectorView next) override;
  void Solve() override { fit_.EditForwardModel().Solve(); }
  void Refit() override;
  void Converge() override;
  bool Forget(std::int64_t recent_steps) override;
  void Guess(MatrixView jacobian) override;

  void Predict(VectorView state, VectorView action, Prediction& prediction) override {
    fit_.Predict(state, action, prediction);
    prediction.mean += load_;
  }
  void Step(VectorView state, VectorView action, Eigen::Ref<Vector> next) override {
    Predict(state, action, stepped_);
    next = stepped_.mean;
  }
  const Matrix& Noise() override { return stepped_.noise_covariance; }
  void Linearise(LocalModel& model) override;

  Index noise_terms() const override { return fit_.error_model().term_count(); }
  std::int64_t age() const override { return fit_.age(); }
  std::int64_t experience() const override { return experience_; }
  const Vector& residual() const override { return fit_.residual(); }
  double novelty() const override { return !fit_.mature() || fit_.noise_is_off() ? 1 : 0; }
  const Vector& motion() const override { return motion_; }
  std::int64_t TakeUndone() override { return fit_.TakeUndone(); }

  void Save(Record& record) override;
  void Load(const Record& record) override;
  void Transfer(Archive& archive) override;

 private:
  void Centre(VectorView state, VectorView action);
  // How many batches the stored steps of a young model fill.
  double Batches() const;
  void SpendBudget();
  // Returns whether the batch completed a refit.
  bool RefitOne();
  void RevisePrior();

  const Problem& problem_;
  AffineBasis basis_;
  bool centred_ = false;
  int skipped_leaps_ = 0;
  std::int64_t experience_ = 0;
  bool owes_refit_ = false;
  Vector motion_, load_;
  AffineFit fit_;
  SparsePrior prior_;

  Prediction stepped_;
  Vector unloaded_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_AFFINE_AFFINE_MODEL_H_
