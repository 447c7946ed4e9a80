#include "tests/benchmarks/rigs.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "client/plants/catalogue.h"
#include "client/plants/library_session.h"
#include "tests/benchmarks/informed_control.h"
#include "tests/benchmarks/lqg.h"

namespace wary::bench {
namespace {

using Eigen::ArrayXXd;

// The steps from `first` on.
ArrayXXd From(Index first, const ArrayXXd& values) {
  return values.rightCols(values.cols() - first);
}

ArrayXXd SecondHalf(const ArrayXXd& values) { return From(values.cols() / 2, values); }

// The last `count` steps of every `period`, side by side.
ArrayXXd EndsOf(Index period, Index count, const ArrayXXd& values) {
  const ArrayXXd periods = values.reshaped(period * values.rows(), values.cols() / period);
  const ArrayXXd ends = periods.bottomRows(count * values.rows());
  return ends.reshaped(values.rows(), ends.size() / values.rows());
}

// Each step's change from the one before.
ArrayXXd Moves(const ArrayXXd& action) {
  ArrayXXd moves = ArrayXXd::Zero(action.rows(), action.cols());
  moves.rightCols(action.cols() - 1) = From(1, action) - action.leftCols(action.cols() - 1);
  return moves.abs();
}

Scores CommonScores(const Recording& run) {
  return {{"error", SecondHalf(run.error).abs().mean()},
          {"first error", run.error.leftCols(run.error.cols() / 2).abs().mean()},
          {"travel", From(1, Moves(SecondHalf(run.action))).mean()},
          {"worst error", run.next_error.abs().maxCoeff()}};
}

// The plant time before the first of three trials in a row whose last second is upright.
double SecondsToSwingUp(const Plant& plant, const Recording& run) {
  const double period = plant.config.period_seconds.value_or(1);
  const Index second = std::lround(1 / period);
  const ArrayXXd ends = EndsOf(plant.episode_steps, second, run.error).abs();
  for (Index trial = 0; (trial + 3) * second <= ends.cols(); ++trial) {
    const ArrayXXd three = ends.middleCols(trial * second, 3 * second);
    if ((three.row(0) < 1 && three.row(1) < 0.2).all()) {
      return period * static_cast<double>(trial * plant.episode_steps);
    }
  }
  return HUGE_VAL;
}

// The mean of the last ten episodes, out of 1,000. As in DeepMind Control, a step pays in full
// within 0.2 m of the tip's highest point, and a tenth at 1 m beyond that.
double AcrobotReturn(const Plant& plant, const Recording& run) {
  const ArrayXXd late = run.error.rightCols(Index{10} * plant.episode_steps);
  if (!late.isFinite().all()) return -HUGE_VAL;
  const ArrayXXd inner = late.row(0);
  const ArrayXXd outer = inner + late.row(1);
  const ArrayXXd distance =
      ((inner.sin() + outer.sin()).square() + (inner.cos() + outer.cos() - 2).square()).sqrt();
  return 1000 * (std::log(0.1) * (distance - 0.2).max(0).square()).exp().mean();
}

Scores OwnScores(std::string_view name, const Plant& plant, const Recording& run) {
  const ArrayXXd& error = run.next_error;
  if (name == "hotend") {
    return {{"overshoot", error.maxCoeff()},
            {"worst error once hot", From(300, error).abs().maxCoeff()}};
  }
  if (name == "kiln") {
    const ArrayXXd after = From(800, error);
    Index last = after.cols() - 1;
    while (last > 0 && std::abs(after(0, last)) <= 10) --last;
    return {{"drop", -after.minCoeff()}, {"steps to recover", static_cast<double>(last)}};
  }
  if (name == "quiet-then-step") {
    return {{"overshoot", From(1000, error).maxCoeff()},
            {"error", From(1000, error).abs().mean()},
            {"worst error at rest", error.leftCols(1000).abs().maxCoeff()}};
  }
  if (name == "servo") {
    return {{"error", SecondHalf(error).abs().mean()},
            {"settled error, counts",
             EndsOf(100, 30, SecondHalf(error)).abs().mean() / plant.sensor.resolution}};
  }
  if (name == "neutraliser") return {{"error", SecondHalf(error).abs().mean()}};
  if (name == "arm") return {{"error", From(2000, error).topRows(2).abs().mean()}};
  if (name == "blind-cart-pole") return {{"seconds to swing up", SecondsToSwingUp(plant, run)}};
  if (name == "acrobot") return {{"late return", AcrobotReturn(plant, run)}};
  if (plant.handover) return {{"overshoot", From(plant.handover->step, error).maxCoeff()}};
  return {};
}

// Of the second half. The action is charged for its distance from the one that would hold the
// setpoint against the load.
double LoopCost(const plants::ProcessLoop& loop, const Plant& plant, const Recording& run) {
  const QuadraticCost weights = CostOf(plant.config);
  double cost = 0;
  for (Index step = plant.steps / 2; step < plant.steps; ++step) {
    const double steady = loop.steady_action * plant.setpoint(step)(0) - plant.load(step)(0);
    cost += weights.state(0, 0) * std::pow(run.error(0, step), 2) +
            weights.action(0, 0) * std::pow(run.action(0, step) - steady, 2);
  }
  return cost;
}

}  // namespace

Rig LoopRig(const plants::ProcessLoop& loop) {
  const Plant plant = plants::LoopPlant(loop);
  double least_cost = HUGE_VAL;
  for (const double drift : {0.003, 0.01, 0.03}) {
    const Recording run = Play(plant, 0, TrueModelLqg(loop, drift));
    least_cost = std::min(least_cost, LoopCost(loop, plant, run));
  }
  const auto score = [=](const Recording& run) {
    double peak = 0;
    for (Index step = 0; step < plant.steps; ++step) {
      peak = std::max(peak, std::abs(run.error(0, step) + plant.setpoint(step)(0)));
    }
    const Index phase = plant.steps / plants::kLoopPhases;
    Scores scores = {
        {"cost / LQG's", LoopCost(loop, plant, run) / least_cost},
        {"peak", peak},
        {"travel at rest", EndsOf(phase, loop.rate - 1, Moves(SecondHalf(run.action))).mean()}};
    scores.merge(CommonScores(run));
    return scores;
  };
  return {plant, score};
}

Rig NamedRig(std::string_view name, std::uint64_t seed) {
  if (const auto loop = plants::FindLoop(name, seed)) return LoopRig(*loop);
  const Plant plant = MakePlant(name, seed).value();
  return {plant, [plant](const Recording& run) {
            Scores scores = OwnScores(plant.name, plant, run);
            scores.merge(CommonScores(run));
            return scores;
          }};
}

Scores Judge(const Rig& rig, std::uint64_t seed, const Recording& recording) {
  Scores scores = rig.score(recording);
  if (!rig.plant.baseline.empty()) {
    const Scores baseline = rig.score(PlayBaseline(rig.plant, seed));
    for (const auto& [name, value] : baseline) scores[name + " / PID's"] = scores[name] / value;
    if (const auto rest = baseline.find("travel at rest"); rest != baseline.end()) {
      // A PI with next to no gain hardly moves, so there is a floor: a tenth of the action's scale.
      scores["travel at rest / allowed"] = scores[rest->first] / std::max(0.05, 2 * rest->second);
    }
  }
  if (const Driver informed = InformedControl(rig.plant)) {
    scores["error / informed control's"] =
        scores["error"] / rig.score(Play(rig.plant, seed, informed)).at("error");
  }
  const Index half = rig.plant.steps - rig.plant.steps / 2;
  scores["alarms"] = recording.alarm.tail(half).mean();
  scores["nominal"] = recording.nominal.tail(half).mean();
  return scores;
}

Scores JudgeInProcess(const Rig& rig, std::uint64_t seed) {
  Config config = rig.plant.config;
  config.seed = seed;
  plants::LibrarySession session(Controller::Create(config).value());
  return Judge(rig, seed, Play(rig.plant, seed, session).value());
}

}  // namespace wary::bench
