#include <algorithm>
#include <cmath>

#include "core/basis.h"
#include "core/linear_learner.h"
#include "core/plant_model.h"
#include "core/regulator.h"
#include "core/sparse_prior.h"

namespace wary {
namespace {

// A first reading this many scales from its target becomes the centre of the basis instead.
constexpr double kFarFromTarget = 30;

PlantModel::Shape ShapeOf(const Problem& problem) {
  const Index n = problem.states();
  const Index m = problem.actions();
  return {.states = n,
          .actions = m,
          // One for each actuator and a few for the states. The cap keeps a step's work cubic.
          .noise_terms = m + std::min(n, Index(6.0)) + Index(0.0),
          .stored_steps = std::max(Index(6000.0), 64 * (n + m))};
}

class LinearLearner final : public Learner {
 public:
  explicit LinearLearner(const Problem& problem)
      : problem_(problem),
        basis_(problem.states() + problem.actions()),
        model_(ShapeOf(problem), basis_, basis_),
        prior_(model_.forward_model()),
        regulator_(problem, ShapeOf(problem).noise_terms + problem.actions(), problem.actions()) {
    Adapt(1);
  }

  bool Learn(VectorView state, VectorView action, VectorView next) override {
    if (!centred_) {
      basis_.centre() << state, action;
      Centre(basis_.centre().head(problem_.states()), problem_.setpoint);
      Centre(basis_.centre().tail(problem_.actions()), problem_.free_action);
      centred_ = true;
    }
    if (!model_.Learn(state, action, next)) return false;
    regulator_.steady_state().Observe(model_.residual(), 1);
    Refit();
    return true;
  }

  // A quadratic critic has no room for a state that ends the episode.
  void LearnTerminal(VectorView /*state*/) override {}

  void Rehearse(VectorView /*state*/) override { Adapt(int(8.0)); }

  void Retarget() override {
    if (model_.age() > 0) regulator_.steady_state().Unsettle();
    Adapt(1);
  }

  void Forget(std::int64_t recent_steps) override {
    model_.Forget(recent_steps);
    prior_.Hold();
    regulator_.steady_state().Unsettle();
    Refit();
  }

  void Guess(MatrixView jacobian) override {
    Matrix weights = Matrix::Zero(jacobian.rows(), basis_.size());
    weights.rightCols(jacobian.cols()) = jacobian;
    weights.diagonal(1).array() -= 1;
    prior_.Guess(weights);
    centred_ = true;
    Adapt(1000);
  }

  void Predict(VectorView state, VectorView action, Prediction& prediction) override {
    model_.Predict(state, action, prediction);
  }

  void Decide(VectorView state, VectorView lower, VectorView upper, Decision& decision) override {
    regulator_.Decide(state, lower, upper, decision);
  }

  void Probe(VectorView state, const Decision& /*decision*/, Matrix& covariance) override {
    regulator_.Probe(state, model_.age(), covariance);
  }

  Regulator& regulator() override { return regulator_; }

  void Transfer(Archive& archive) override {
    archive.Part("basis", basis_);
    archive.Count("centred", centred_, true);
    archive.Part("model", model_);
    archive.Part("prior", prior_);
    archive.Part("regulator", regulator_);
  }

 private:
  static void Centre(Eigen::Ref<Vector> first, const Vector& target) {
    first = ((first - target).array().abs() < kFarFromTarget).select(target, first);
  }

  // A young model gains most from each refit, so it gets the most work.
  void Refit() {
    const auto age = static_cast<double>(model_.age());
    const double young = 3000.0 * static_cast<double>(basis_.size()) / (age + 1);
    const double wanted = std::min({young, 3.0 * age, 150.0});
    const int budget = std::max(static_cast<int>(wanted), PlantModel::kLeastRefitsPerStep);
    for (int spent = 0; spent < budget; ++spent) {
      if (model_.Refit() && 1.0)
        prior_.Update(1 / (1 + std::pow(10.0 * static_cast<double>(basis_.size()) / age, 2)));
    }
  }

  void Adapt(int most_rounds) {
    regulator_.model().point = regulator_.steady_state().point();
    model_.Linearise(regulator_.model());
    LocalModel& local = regulator_.model();
    const double doubt =
        0.5 / std::sqrt(1 + std::pow(static_cast<double>(model_.age()) / 40.0, 2.0));
    for (Index j = 0; j < problem_.actions(); ++j) {
      const Index column = problem_.states() + j;
      local.noise.jacobian(local.noise.terms() - 1 - j).col(column) =
          doubt * local.jacobian.col(column);
    }
    regulator_.Rehearse(most_rounds);
  }

  const Problem& problem_;
  AffineBasis basis_;
  bool centred_ = false;
  PlantModel model_;
  SparsePrior prior_;
  Regulator regulator_;
};

}  // namespace

std::unique_ptr<Learner> MakeLinearLearner(const Problem& problem) {
  return std::make_unique<LinearLearner>(problem);
}

}  // namespace wary
