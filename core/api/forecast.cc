#include "core/api/forecast.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/api/state_space.h"
#include "core/linalg/product.h"

namespace wary {
namespace {

// In scales. An unstable plant's forecast stops here, short of overflowing.
constexpr double kFarthestForecast = 1e60;

// The error of a forecast, to first order. Noise is new at each step. Ignorance is the same error
// again and again, so its deviations add up where the noise's variances do.
class ForecastError {
 public:
  void Advance(const StateSpace& plant, const Matrix& loop, const Prediction& step) {
    if (noise_.size() == 0) {
      noise_ = Matrix::Zero(loop.rows(), loop.rows());
      ignorance_ = Matrix::Zero(loop.rows(), plant.input.cols());
    }
    Matrix carried(noise_.rows(), noise_.cols());
    SetProduct(loop, noise_, carried);
    SetProduct(carried, loop.transpose(), noise_);
    Matrix added(ignorance_.rows(), ignorance_.cols());
    SetProduct(plant.input, step.noise_covariance, added);
    AddProduct(added, plant.input.transpose(), noise_);
    added = plant.input * step.model_variance.cwiseSqrt().asDiagonal();
    AddProduct(loop, ignorance_, added);
    ignorance_.swap(added);
  }

  double Deviation(Index row) const {
    return std::fmin(std::sqrt(noise_(row, row) + ignorance_.row(row).squaredNorm()),
                     kFarthestForecast);
  }

 private:
  Matrix noise_, ignorance_;
};

// Of the size that the model in charge fills.
LocalModel BlankTangent(const Learner& learner, Index actions) {
  const LocalModel& like =
      learner.curved_leads() ? learner.curved()->lifted_tangent().model : learner.tangent().model;
  return {like.mean.size(), actions, like.noise.terms(), 0};
}

}  // namespace

Forecast Forecaster::Run(int steps, std::span<const double> actions, const Preview& preview) const {
  const Index n = problem.states();
  const auto m = static_cast<std::size_t>(problem.actions());
  const bool closed = actions.empty();
  const bool remembers = learner.remembers();
  const Calibration& calibration = intake.monitor().calibration();
  Actuator commands = sent;
  std::vector<double> action(sent.latest().begin(), sent.latest().end());
  Vector state = intake.estimator().state();
  Prediction next(n);
  LocalModel local = BlankTangent(learner, problem.actions());
  StateSpace plant;
  if (learner.memory_answers()) plant = ToStateSpace(*learner.memory(), !closed);
  ForecastError spread;
  Forecast forecast;

  for (int step = 0; step < steps; ++step) {
    const auto row = [&](std::span<const double> rows, std::size_t width) {
      return rows.subspan(std::min(step * width, rows.size() - width), width);
    };
    if (!preview.disturbance.empty()) {
      units.disturbances.ToProblem(row(preview.disturbance, problem.disturbances()),
                                   problem.disturbance);
    }
    if (!closed) {
      std::ranges::copy(row(actions, m), action.begin());
    } else if (step > 0) {
      pilot.navigator().prospect().Show(preview, step);
      pilot.BridgeDelay(state, commands, learner);
      pilot.Decide(state, commands, false, learner);
      pilot.navigator().Commit();
      commands.ToUser(pilot.decision().action, action);
    }
    if (step == 0) {
      commands.Correct(action);
    } else {
      commands.Send(action);
    }
    const Vector& acting = Intake::Acting(commands, learner);
    learner.Predict(state, acting, next);
    if (learner.curved_leads()) {
      learner.curved()->Linearise(state, acting, local);
      plant = ToStateSpace(*learner.curved(), local);
    }
    learner.Suppose(state, acting);
    if (!remembers) {
      local.point << state, acting;
      learner.model().Linearise(local);
      plant = ToStateSpace(local, learner.tangent().gain);
      if (step > 0) next.mean += learner.tangent().bias;
    }
    if (step == 0) next.noise_covariance.diagonal().array() += intake.estimator().unsure();
    // Under a delay, feedback answers a surprise only that much later.
    const bool answers = closed && (remembers || step > problem.delay);
    spread.Advance(plant, answers ? plant.Closed() : plant.a, next);

    state = next.mean.unaryExpr([](double value) {
      return std::fmax(std::fmin(value, kFarthestForecast), -kFarthestForecast);
    });
    problem.WrapIntoRange(state);
    forecast.action.insert(forecast.action.end(), action.begin(), action.end());
    for (Index i = 0; i < n; ++i) {
      const double deviation = spread.Deviation(plant.first_reading + i);
      forecast.predicted_state.push_back(units.states.ToUser(i, state(i)));
      forecast.predicted_lower.push_back(
          units.states.ToUser(i, state(i) + calibration.lower(i) * deviation));
      forecast.predicted_upper.push_back(
          units.states.ToUser(i, state(i) + calibration.upper(i) * deviation));
    }
  }
  learner.Withdraw();
  return forecast;
}

}  // namespace wary
