// The core alone: its step against its age, its size and the usual alternatives, and its Riccati
// solver.

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/riccati.h"
#include "tests/benchmarks/timing.h"
#include "tests/benchmarks/trial.h"

namespace wary::bench {
namespace {

constexpr int kTurnSteps = 20;
constexpr int kYoungSteps = 2000;
constexpr const char* kBaseline = "C++ least squares + Riccati";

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

  void Learn(const Vector& state, const Vector& action, const Vector& next) {
    input_ << state, action;
    spread_.noalias() = covariance_ * input_;
    step_ = spread_ / (1 + input_.dot(spread_));
    error_.noalias() = next - weights_ * input_;
    weights_.noalias() += error_ * step_.transpose();
    covariance_.noalias() -= spread_ * step_.transpose();
  }

  void Act(const Vector& state) {
    model_.a = weights_.leftCols(n_);
    model_.b = weights_.rightCols(m_);
    if (const auto solution = SolveRiccati(model_, cost_); solution.ok()) {
      action_.noalias() = solution->gain * state;
    }
  }

 private:
  QuadraticCost cost_;
  Index n_, m_;
  Matrix weights_, covariance_;
  Vector input_, spread_, step_, error_, action_;
  LinearPlant model_;
};

struct Run {
  const char* plant;
  int steps;
  int mature;  // The step by which the store of steps is full.
  int stride;  // The baseline learns from every turn, but acts and is timed in one of this many.
  bool judged;
};

// Takes a step of the loop, and returns the controller's time, with its CatchUp().
double TimeStep(Controller& controller, Simulation& simulation) {
  const Observation observation = simulation.Observe();
  const double time = Microseconds([&] {
    Require(controller.Step(observation));
    controller.CatchUp();
  });
  simulation.Step(controller.answer().action);
  return time;
}

// Each step's time. The baseline's is NaN where it was not timed.
Race TimeSteps(const Plant& plant, const Run& run) {
  const std::unique_ptr<Controller> controller = Require(Controller::Create(plant.config));
  LeastSquaresRegulator regulator(plant.config);
  Simulation simulation(plant, 1);
  Race race;
  std::vector<Vector> states(kTurnSteps + 1);
  std::vector<Vector> actions(kTurnSteps);
  for (int turn = 0; turn < run.steps / kTurnSteps; ++turn) {
    states[0] = simulation.state();
    for (int i = 0; i < kTurnSteps; ++i) {
      race.ours.push_back(TimeStep(*controller, simulation));
      actions[i] = ToVector(controller->answer().action);
      states[i + 1] = simulation.state();
    }
    // Never the first turns, in which a large model is too poor to solve quickly.
    const bool timed = (turn + 1) % run.stride == 0;
    for (int i = 0; i < kTurnSteps; ++i) {
      const double time = Microseconds([&] {
        regulator.Learn(states[i], actions[i], states[i + 1]);
        if (timed) regulator.Act(states[i + 1]);
      });
      race.baseline.push_back(timed ? time : NAN);
    }
  }
  return race;
}

Race Between(const Race& race, int first, int last) {
  Race part = {{race.ours.begin() + first, race.ours.begin() + last},
               {race.baseline.begin() + first, race.baseline.begin() + last}};
  std::erase_if(part.baseline, [](double time) { return std::isnan(time); });
  return part;
}

std::string StepsLabel(const std::string& subject, int first, int last) {
  return absl::StrFormat("%s, steps %d–%d", subject, first + 1, last);
}

void CompareAges(Bench& bench, const std::string& subject, const Run& run, const Race& race) {
  for (const int last : {kYoungSteps, run.mature, run.steps}) {
    bench.Compare(StepsLabel(subject, 0, last), kBaseline, Between(race, 0, last));
  }
  std::vector<Bound> bounds;
  if (run.judged) bounds.push_back({Statistic::kMean, 0.5});
  bench.Compare(StepsLabel(subject, run.mature, run.steps), kBaseline,
                Between(race, run.mature, run.steps), bounds);
}

// What is asked of the 4×2 step alone.
void CompareFourByTwo(Bench& bench, const std::string& subject, const Run& run, const Race& race) {
  const int span = run.steps / 10;
  bench.Compare(StepsLabel(subject, run.steps - span, run.steps),
                StepsLabel("Itself", run.mature, run.mature + span),
                {Between(race, run.steps - span, run.steps).ours,
                 Between(race, run.mature, run.mature + span).ours},
                {{Statistic::kMean, 1.1}});
  bench.Compare(StepsLabel(subject, 0, run.steps), "The aim", {{Mean(race.ours)}, {2}},
                {{Statistic::kMean, 1, /*aim=*/true}});
  const auto lines = RunPython(bench, subject + ", against SciPy", {"scipy"});
  if (lines.empty()) return;
  const std::string scipy = "NumPy least squares + SciPy Riccati";
  bench.Compare(StepsLabel(subject, 0, kYoungSteps), scipy,
                {Between(race, 0, kYoungSteps).ours, lines[0]});
  bench.Compare(StepsLabel(subject, 0, run.steps), scipy, {race.ours, lines[0]},
                {{Statistic::kMean, 1.0 / 50}});
}

void TimeLinear(Bench& bench) {
  struct Smaller {
    const char* plant = nullptr;
    double states = 0, young = 0, mature = 0;
  } smaller;
  for (const Run& run : {Run{"random-1x1", 200'000, 11'000, 5, false},
                         {"random-4x2", 1'000'000, kMatureSteps, 10, true},
                         {"random-12x6", 200'000, kMatureSteps, 20, true},
                         {"random-32x16", 40'000, kMatureSteps, 20, true},
                         {"random-64x32", 8000, 6400, 20, false}}) {
    const std::string subject = absl::StrCat("Library, ", run.plant);
    if (!bench.Selected(subject)) continue;
    const Plant plant = TimedPlant(bench, run.plant);
    const Race race = TimeSteps(plant, run);
    CompareAges(bench, subject, run, race);
    const Smaller now = {run.plant, static_cast<double>(plant.config.states.size()),
                         Mean(Between(race, 0, kYoungSteps).ours),
                         Mean(Between(race, run.mature, run.steps).ours)};
    if (now.states == 4) CompareFourByTwo(bench, subject, run, race);
    if (smaller.plant != nullptr) {
      const double cube = std::pow(now.states / smaller.states, 3);
      const std::string baseline = absl::StrFormat("%s × %.3g, the cube", smaller.plant, cube);
      bench.Compare(subject + ", young", baseline, {{now.young}, {cube * smaller.young}});
      bench.Compare(subject + ", mature", baseline, {{now.mature}, {cube * smaller.mature}},
                    {{Statistic::kMean, 1}});
    }
    smaller = now;
  }
}

void TimeMemory(Bench& bench) {
  constexpr int kSteps = 25'000;
  const std::string subject =
      StepsLabel(absl::StrCat("Library, ", kMemoryPlant), kMatureSteps, kSteps);
  if (!bench.Selected(subject)) return;
  const Plant plant = TimedPlant(bench, kMemoryPlant);
  const std::unique_ptr<Controller> controller = Require(Controller::Create(plant.config));
  Simulation simulation(plant, 1);
  std::vector<double> times;
  while (simulation.steps() < kSteps) {
    const double time = TimeStep(*controller, simulation);
    if (simulation.steps() > kMatureSteps) times.push_back(time);
  }
  if (controller->MakeReport().model_kind != ModelKind::kMemory) {
    return bench.Skip(subject, "the session took up no memory");
  }
  bench.Compare(subject, "The bound", {times, {20}}, {{Statistic::kMean, 1}});
}

}  // namespace

void TimeLibrary(Bench& bench) {
  TimeLinear(bench);
  TimeMemory(bench);
  for (const char* name : {"pendulum", "cart-pole-swing-up", "three-pendulums"}) {
    const std::string subject = absl::StrCat("Library, RBF, ", name);
    if (!bench.Selected(subject)) continue;
    const Race race = TimeSteps(TimedPlant(bench, name), {name, kYoungSteps, 0, 5, false});
    bench.Compare(StepsLabel(subject, 0, kYoungSteps), kBaseline, Between(race, 0, kYoungSteps));
  }
}

void TimeRiccati(Bench& bench) {
  for (const std::string name : {"random-4x2", "random-12x6", "random-32x16"}) {
    const std::string subject = "Riccati solve, noise-free " + name;
    if (!bench.Selected(subject)) continue;
    const Plant plant = TimedPlant(bench, name);
    const LinearPlant linear = {plant.linear->a, plant.linear->b, {}, {}};
    const QuadraticCost cost = CostOf(plant.config);
    std::vector<double> ours(1000);
    RiccatiSolution solution;
    for (double& time : ours) {
      time = Microseconds([&] { solution = Require(SolveRiccati(linear, cost)); });
    }
    const auto lines = RunPythonOn(bench, subject, "slicot",
                                   {linear.a, linear.b, cost.state, cost.action, solution.gain});
    if (lines.empty()) continue;
    const std::vector<Bound> bounds = {{Statistic::kP50, 1}, {Statistic::kP50, 0.5, /*aim=*/true}};
    bench.Compare(subject, "python-control dlqr on SLICOT", {ours, lines[0]}, bounds);
    bench.Compare(subject, "SLICOT SB02OD alone", {ours, lines[1]}, bounds);
  }
}

}  // namespace wary::bench
