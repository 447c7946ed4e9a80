// Time per step beside a baseline that takes turns with it, so that both meet the same machine.

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "core/riccati.h"
#include "proto/convert.h"
#include "tests/benchmarks/suites.h"
#include "tests/benchmarks/trial.h"
#include "tests/support/server_process.h"

namespace wary::bench {
namespace {

constexpr int kTurnSteps = 100;

template <typename Work>
double Microseconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

// The usual adaptive regulator: recursive least squares, then a noise-free Riccati solve.
class LeastSquaresRegulator {
 public:
  explicit LeastSquaresRegulator(const Config& config)
      : cost_(CostOf(config)),
        n_(cost_.state.rows()),
        m_(cost_.action.rows()),
        weights_(Matrix::Zero(n_, n_ + m_)),
        covariance_(100 * Matrix::Identity(n_ + m_, n_ + m_)),
        input_(n_ + m_) {}

  void Step(const Vector& state, const Vector& action, const Vector& next) {
    input_ << state, action;
    spread_.noalias() = covariance_ * input_;
    step_ = spread_ / (1 + input_.dot(spread_));
    error_.noalias() = next - weights_ * input_;
    weights_.noalias() += error_ * step_.transpose();
    covariance_.noalias() -= spread_ * step_.transpose();
    model_.a = weights_.leftCols(n_);
    model_.b = weights_.rightCols(m_);
    if (const auto solution = SolveRiccati(model_, cost_); solution.ok()) {
      action_.noalias() = solution->gain * next;
    }
  }

 private:
  QuadraticCost cost_;
  Index n_, m_;
  Matrix weights_, covariance_;
  Vector input_, spread_, step_, error_, action_;
  LinearPlant model_;
};

// Mean microseconds per step, the library's and the baseline's on the same data.
std::vector<double> TimeLibrary(const Plant& plant, std::uint64_t seed) {
  constexpr int kSteps = 2000;
  const std::unique_ptr<Controller> controller = Require(Controller::Create(plant.config));
  LeastSquaresRegulator regulator(plant.config);
  Simulation simulation(plant, seed);
  double ours = 0;
  double baseline = 0;
  while (simulation.steps() < kSteps) {
    std::vector<Vector> states = {simulation.state()};
    std::vector<Vector> actions;
    for (int i = 0; i < kTurnSteps; ++i) {
      const Observation observation = simulation.Observe();
      absl::Status status;
      ours += Microseconds([&] { status = controller->Step(observation); });
      if (!status.ok()) return {kFailed, kFailed, kFailed};
      simulation.Step(controller->answer().action);
      actions.push_back(ToVector(controller->answer().action));
      states.push_back(simulation.state());
    }
    baseline += Microseconds([&] {
      for (int i = 0; i < kTurnSteps; ++i) regulator.Step(states[i], actions[i], states[i + 1]);
    });
  }
  return {ours / kSteps, baseline / kSteps, ours / baseline};
}

// Round trips to the server, and of the same requests to the echo.
std::vector<double> TimeRoundTrips(const Plant& plant, std::uint64_t seed, const Client& server,
                                   const Client& echo, bool unary) {
  v1::StepRequest request;
  request.set_session_id(Require(server.CreateSession("", ToProto(plant.config))).session_id());
  const std::unique_ptr<Stream> server_stream = server.OpenStream();
  const std::unique_ptr<Stream> echo_stream = echo.OpenStream();
  Simulation simulation(plant, seed);
  absl::StatusOr<v1::StepResponse> reply;
  std::vector<double> ours;
  std::vector<double> baseline;
  while (simulation.steps() < 4000) {
    for (int i = 0; i < kTurnSteps; ++i) {
      request.set_sequence(request.sequence() + 1);
      request.set_episode_start(simulation.Observe().episode_start);
      Assign(simulation.Observe().state, request.mutable_state());
      ours.push_back(Microseconds(
          [&] { reply = unary ? server.Step(request) : server_stream->Step(request); }));
      if (absl::IsInvalidArgument(reply.status())) return std::vector(4, kFailed);
      simulation.Step(View(Require(reply).action()));
    }
    for (int i = 0; i < kTurnSteps; ++i) {
      baseline.push_back(
          Microseconds([&] { reply = unary ? echo.Step(request) : echo_stream->Step(request); }));
      Require(reply.status());
    }
  }
  Require(server.DeleteSession(request.session_id()));
  const auto ratio = [&](double share) {
    return Quantile(ours, share) / Quantile(baseline, share);
  };
  return {Quantile(ours, 0.5), Quantile(baseline, 0.5), ratio(0.5), ratio(0.99)};
}

}  // namespace

void StepTime(Bench& bench, Backend& /*backend*/) {
  for (const std::string name : {"random-1x1", "random-4x2", "random-12x6", "random-32x16"}) {
    if (!bench.Selected(name)) continue;
    const Plant plant = Named(name, bench.options().first_seed);
    bench.MeasureAlone(
        name, 3,
        {{"mean step, µs"}, {"least squares + Riccati, µs"}, {"ratio", {Aim(MedianAtMost(0.5))}}},
        [&](std::uint64_t seed) { return TimeLibrary(plant, seed); });
  }
}

void RoundTrip(Bench& bench, Backend& /*backend*/) {
  ServerProcess server;
  ServerProcess echo({}, "wary-echo");
  Require(server.Start());
  Require(echo.Start());
  for (const std::string name : {"random-4x2", "random-12x6", "pendulum"}) {
    for (const bool unary : {false, true}) {
      bench.MeasureAlone(name + (unary ? ", unary" : ", stream"), 3,
                         {{"p50, µs"},
                          {"echo p50, µs"},
                          {"p50 / echo's", {Aim(MedianAtMost(1.15))}},
                          {"p99 / echo's", {Aim(MedianAtMost(1.5))}}},
                         [&](std::uint64_t seed) {
                           return TimeRoundTrips(Named(name, bench.options().first_seed), seed,
                                                 server.Connect(), echo.Connect(), unary);
                         });
    }
  }
}

}  // namespace wary::bench
