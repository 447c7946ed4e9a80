#include "core/model/disturbed_model.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace wary {
namespace {

// The same problem, with (disturbances, actions) for its actions.
Problem WithInputs(const Problem& problem) {
  const Index inputs = problem.disturbances() + problem.actions();
  Problem wide = problem;
  wide.disturbance.resize(0);
  wide.cost = Cost(problem.cost.state_hessian() / 2, Matrix::Zero(inputs, inputs), problem.period);
  wide.cost.setpoint = problem.cost.setpoint;
  wide.cost.learn_free_action.assign(inputs, true);
  wide.action_max = wide.action_rate = Vector::Constant(inputs, HUGE_VAL);
  wide.action_min = -wide.action_max;
  wide.action_min.tail(problem.actions()) = problem.action_min;
  wide.action_max.tail(problem.actions()) = problem.action_max;
  return wide;
}

class DisturbedModel final : public Model {
 public:
  DisturbedModel(const Problem& problem,
                 const std::function<std::unique_ptr<Model>(const Problem&)>& make)
      : problem_(problem),
        wide_(WithInputs(problem)),
        model_(make(wide_)),
        inputs_(wide_.actions()),
        plain_(wide_.states(), wide_.actions(), model_->noise_terms(), 0),
        doubted_(wide_.states(), wide_.actions(), model_->noise_terms(), problem.actions()),
        doubt_(wide_.states(), plain_.point.size(), 1) {}

  void Predict(VectorView state, VectorView action, Prediction& prediction) override {
    model_->Predict(state, Inputs(action), prediction);
  }
  Lesson Learn(VectorView state, VectorView action, VectorView next) override {
    FollowProblem();
    return model_->Learn(state, Inputs(action), next);
  }
  void Step(VectorView state, VectorView action, Eigen::Ref<Vector> next) override {
    model_->Step(state, Inputs(action), next);
  }

  void Guess(MatrixView jacobian) override {
    Matrix wide = Matrix::Zero(wide_.states(), plain_.point.size());
    wide.leftCols(wide_.states()) = jacobian.leftCols(wide_.states());
    wide.rightCols(problem_.actions()) = jacobian.rightCols(problem_.actions());
    model_->Guess(wide);
  }

  void Linearise(LocalModel& model) override {
    const Index n = problem_.states();
    const Index m = problem_.actions();
    LocalModel& wide = model.ignorance.terms() > 0 ? doubted_ : plain_;
    wide.point << model.point.head(n), problem_.disturbance, model.point.tail(m);
    FollowProblem();
    model_->Linearise(wide);

    model.mean = wide.mean;
    Narrow(wide.jacobian, model.jacobian);
    model.additive_covariance = wide.additive_covariance;
    model.noise.factors = wide.noise.factors;
    Narrow(wide.noise.jacobians, model.noise.jacobians);
    if (model.ignorance.terms() > 0) {
      model.ignorance.factors = wide.ignorance.factors;
      Narrow(wide.ignorance.jacobians, model.ignorance.jacobians);
      model.ignorance_correlation = wide.ignorance_correlation;
    }
    if (model.disturbance.size() == 0) return;
    model.disturbance = problem_.disturbance;
    model.by_disturbance = wide.jacobian.middleCols(n, problem_.disturbances());
  }

  void LineariseDoubt(LocalError& ignorance) override {
    model_->LineariseDoubt(doubt_);
    ignorance.factors = doubt_.factors;
    Narrow(doubt_.jacobians, ignorance.jacobians);
  }

  const Vector* Doubt() override { return model_->Doubt(); }
  void Solve() override { model_->Solve(); }
  void Refit() override { model_->Refit(); }
  void Converge() override { model_->Converge(); }
  bool Forget(std::int64_t recent_steps) override { return model_->Forget(recent_steps); }
  const Matrix& Noise() override { return model_->Noise(); }
  void Stop(LocalModel& model) const override { model_->Stop(model); }
  Index noise_terms() const override { return model_->noise_terms(); }
  std::int64_t age() const override { return model_->age(); }
  std::int64_t experience() const override { return model_->experience(); }
  const Vector& residual() const override { return model_->residual(); }
  double novelty() const override { return model_->novelty(); }
  const Vector& motion() const override { return model_->motion(); }
  std::int64_t TakeUndone() override { return model_->TakeUndone(); }
  void Save(Record& record) override { model_->Save(record); }
  void Load(const Record& record) override { model_->Load(record); }
  void Transfer(Archive& archive) override { model_->Transfer(archive); }

 private:
  const Vector& Inputs(VectorView action) {
    inputs_ << problem_.disturbance, action;
    return inputs_;
  }

  // Drops the disturbances' columns.
  void Narrow(const Matrix& from, Matrix& to) const {
    to << from.leftCols(problem_.states()), from.rightCols(problem_.actions());
  }

  // Copies what a model reads of its Problem, and a running session can change.
  void FollowProblem() {
    wide_.cost.setpoint = problem_.cost.setpoint;
    wide_.cost.free_action.tail(problem_.actions()) = problem_.cost.free_action;
    wide_.cost.Reweigh(problem_.cost.state_hessian() / 2, wide_.cost.action_hessian() / 2);
    wide_.limit_min = problem_.limit_min;
    wide_.limit_max = problem_.limit_max;
  }

  const Problem& problem_;
  Problem wide_;
  std::unique_ptr<Model> model_;
  Vector inputs_;
  LocalModel plain_, doubted_;  // Without ignorance terms, and with.
  LocalError doubt_;
};

}  // namespace

std::unique_ptr<Model> WithDisturbances(
    const Problem& problem, const std::function<std::unique_ptr<Model>(const Problem&)>& make) {
  if (problem.disturbances() == 0) return make(problem);
  return std::make_unique<DisturbedModel>(problem, make);
}

}  // namespace wary
