// Whole runs from nothing, on plants with hidden states, dead time, curves and real sensors.

#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/plants/process_loops.h"
#include "tests/benchmarks/rigs.h"
#include "tests/benchmarks/suites.h"
#include "tests/benchmarks/trial.h"

namespace wary::bench {
namespace {

using SensorFault = Sensor::Fault;

// A figure's label is the name of its score.
using Figures = std::vector<Figure>;

Figure Alarms() { return {"alarms", {MedianAtMost(0.03)}}; }

Recording RunSession(Backend& backend, const Plant& plant, std::uint64_t seed) {
  Config config = plant.config;
  config.seed = seed;
  return Require(Play(plant, seed, *backend.Open(config)));
}

std::vector<double> Score(Backend& backend, const Rig& rig, std::uint64_t seed,
                          const Figures& figures) {
  const Scores scores = Judge(rig, seed, RunSession(backend, rig.plant, seed));
  std::vector<double> values;
  for (const Figure& figure : figures) values.push_back(scores.at(figure.label));
  return values;
}

void MeasureRig(Bench& bench, Backend& backend, const std::string& name, const Figures& figures,
                int seeds = 10) {
  bench.Measure(name, seeds, figures, [&](std::uint64_t seed) {
    return Score(backend, NamedRig(name, seed), seed, figures);
  });
}

// Loops that are judged together.
class LoopPool {
 public:
  LoopPool(Bench& bench, Backend& backend) : bench_(bench), backend_(backend) {}

  // Each loop's row shows its cost and error. With --only, every figure has one.
  void Add(const plants::ProcessLoop& loop, const std::string& subject, int seeds) {
    if (!bench_.Selected(subject)) return;
    const Rig rig = LoopRig(loop);
    const auto samples = bench_.Collect(subject, seeds, figures_.size(), [&](std::uint64_t seed) {
      return Score(backend_, rig, seed, figures_);
    });
    for (std::size_t i = 0; i < figures_.size(); ++i) {
      if (i < 2 || !bench_.options().only.empty()) {
        bench_.Print(subject, {figures_[i].label}, samples[i]);
      }
    }
    Keep(samples);
  }

  // A new loop for each seed.
  void AddDraws(const std::string& subject, int seeds) {
    const auto samples = bench_.Collect(subject, seeds, figures_.size(), [&](std::uint64_t seed) {
      return Score(backend_, LoopRig(plants::DrawLoop(seed)), seed, figures_);
    });
    for (std::size_t run = 0; run < samples[0].size() && bench_.options().every_seed; ++run) {
      for (std::size_t i = 0; i < figures_.size(); ++i) {
        bench_.Print(plants::DrawLoop(samples[i][run].seed).name, {figures_[i].label},
                     {samples[i][run]});
      }
    }
    Keep(samples);
  }

  void Print(const std::string& subject) {
    if (pooled_[0].empty()) return;
    const std::vector<std::vector<Target>> of_means = {{AllAtMost(1.06)},
                                                       {AllAtMost(0.55), Aim(AllAtMost(0.45))},
                                                       {AllAtMost(1.75), Aim(AllAtMost(1.2))}};
    for (std::size_t i = 0; i < figures_.size(); ++i) {
      bench_.Print(subject, figures_[i], pooled_[i]);
      if (i >= of_means.size()) continue;
      bench_.Print(subject, {figures_[i].label + ", geometric mean", of_means[i]},
                   {{0, GeometricMean(pooled_[i])}});
    }
  }

 private:
  void Keep(const std::vector<std::vector<Sample>>& samples) {
    for (std::size_t i = 0; i < samples.size(); ++i) {
      pooled_[i].insert(pooled_[i].end(), samples[i].begin(), samples[i].end());
    }
  }

  Bench& bench_;
  Backend& backend_;
  Figures figures_ = {{"cost / LQG's", {AllAtMost(1.3)}},
                      {"error / PID's", {AllAtMost(1.15)}},
                      {"first error / PID's"},
                      {"peak", {AllAtMost(2.5)}},
                      {"travel at rest / allowed", {MedianAtMost(1)}},
                      Alarms()};
  std::vector<std::vector<Sample>> pooled_{figures_.size()};
};

void MeasureHandovers(Bench& bench, Backend& backend) {
  constexpr double kTrip = 3;
  bench.Measure("random-reactor", 200,
                {{"not nominal at the handover", {ShareAtMost(0.9, 0)}},
                 {"overshoot if it was, K", {AllAtMost(kTrip)}},
                 {"overshoot, K"},
                 {"the PID's overshoot, K"}},
                [&](std::uint64_t seed) {
                  const Rig rig = NamedRig("random-reactor", seed);
                  const Recording run = RunSession(backend, rig.plant, seed);
                  const bool nominal = run.nominal(rig.plant.handover->step - 1) > 0;
                  const double overshoot = rig.score(run).at("overshoot");
                  return std::vector{nominal ? 0.0 : 1.0, nominal ? overshoot : 0, overshoot,
                                     rig.score(PlayBaseline(rig.plant, seed)).at("overshoot")};
                });
}

// The baseline's own run as a log, and then a step in watch mode.
bool NominalAfterLog(const Plant& plant, std::uint64_t seed) {
  const auto controller = Require(Controller::Create(plant.config));
  Simulation simulation(plant, seed);
  while (simulation.steps() < plant.steps) {
    const std::vector<double> reading = Flatten(simulation.reading());
    simulation.Step({});
    Require(controller->LearnRow({.state = reading, .action = Flatten(simulation.applied())}));
  }
  controller->Converge();
  if (controller->MakeReport().condition == Condition::kNominal) return true;
  Require(controller->Step(simulation.Observe()));
  return controller->answer().condition == Condition::kNominal;
}

// The baseline holds one setpoint with no dither, so the actions tell nothing of the plant.
void MeasureBlindWatches(Bench& bench, Backend& backend) {
  for (const char* name : {"random-reactor", "quiet-then-step", "column"}) {
    bench.Measure(
        absl::StrCat(name, ", without excitation"), 10,
        {{"nominal steps in a watch", {AllAtMost(0)}}, {"nominal after a log", {AllAtMost(0)}}},
        [&](std::uint64_t seed) {
          Plant plant = Named(name, seed);
          plant.config.mode = Mode::kWatch;
          plant.steps = 3000;
          plant.handover = {.step = plant.steps + 1};
          plant.setpoint = nullptr;
          if (!plant.initial_action) {
            plant.initial_action = Vector::Zero(std::ssize(plant.config.actions));
          }
          return std::vector{RunSession(backend, plant, seed).nominal.sum(),
                             NominalAfterLog(plant, seed) ? 1.0 : 0.0};
        });
  }
}

// After its scenario, the plant stays at one setpoint and load, away from 0, for kRestSteps.
constexpr int kRestSteps = 1000;
Plant ThenResting(Plant plant, std::int64_t like_step) {
  for (auto* schedule : {&plant.setpoint, &plant.load}) {
    if (!*schedule) continue;
    *schedule = [=, given = *schedule, end = plant.steps](std::int64_t step) {
      return given(step < end ? step : like_step);
    };
  }
  plant.steps += kRestSteps;
  return plant;
}

// The fault comes half way through the rest.
void MeasureDeadParts(Bench& bench, Backend& backend, const Plant& resting) {
  constexpr int kJudged = kRestSteps / 2;
  const std::int64_t step = resting.steps - kJudged;
  const auto measure = [&](const char* fault, const Plant& plant, const Figure& figure) {
    bench.Measure(absl::StrCat(plant.name, ", ", fault), 10, {figure, {"worst error meanwhile"}},
                  [&](std::uint64_t seed) {
                    const Recording run = RunSession(backend, plant, seed);
                    return std::vector{run.nominal.tail(kJudged).mean(),
                                       run.error.rightCols(kJudged).abs().maxCoeff()};
                  });
  };
  measure("healthy at rest", resting, {"nominal", {{"all ≥ 0.8", 0.2, 1}}, 1});
  const Figure seldom = {"nominal", {AllAtMost(0.05)}};
  for (const auto& [fault, kind] : {std::pair{"sensor reads 0", SensorFault::Kind::kZero},
                                    {"sensor stuck", SensorFault::Kind::kStuck},
                                    {"sensor gone", SensorFault::Kind::kMissing}}) {
    Plant plant = resting;
    plant.sensor.faults = {{.kind = kind, .reading = 0, .first_step = step}};
    measure(fault, plant, seldom);
  }
  Plant plant = resting;
  plant.fault = {.step = step, .action_factor = 0};
  measure("actuator dead", plant, seldom);
}

void MeasureMissingReadings(Bench& bench, Backend& backend) {
  const Rig whole = NamedRig("column");
  const auto ratio = [&](std::uint64_t seed, std::int64_t away_at) {
    Plant patchy = whole.plant;
    patchy.sensor.faults = {{.chance = 0.2}, {.reading = 1, .first_step = away_at, .steps = 40}};
    const auto error = [&](const Plant& plant) {
      return whole.score(RunSession(backend, plant, seed)).at("error");
    };
    return error(patchy) / error(whole.plant);
  };
  // The second half is scored, and the feed changes at step 1,200.
  bench.Measure("column, with missing readings", 10,
                {{"error / that with all of them", {AllAtMost(1.25)}},
                 {"the same, away as the feed changes"}},
                [&](std::uint64_t seed) {
                  std::mt19937_64 random(seed);
                  const auto away_at = static_cast<std::int64_t>(900 + random() % 860);
                  return std::vector{ratio(seed, away_at), ratio(seed, 1190)};
                });
}

}  // namespace

void Outputs(Bench& bench, Backend& backend) {
  LoopPool pool(bench, backend);
  for (const int rate : plants::kLoopRates) {
    for (const auto& loop : plants::TextbookLoops(rate)) pool.Add(loop, loop.name, 10);
  }
  pool.Print("all these loops");

  for (const auto& [name, figures] : std::vector<std::pair<std::string, Figures>>{
           {"heater-board",
            {{"error / PID's", {MedianAtMost(0.95), AllAtMost(1.1)}},
             {"first error / PID's", {AllAtMost(2)}},
             {"travel / PID's", {AllAtMost(1)}},
             Alarms()}},
           {"hotend",
            {{"overshoot", {AllAtMost(1.5)}},
             {"worst error once hot / PID's", {AllAtMost(0.6)}},
             Alarms()}},
           {"kiln",
            {{"drop / PID's", {AllAtMost(1.03)}}, {"steps to recover / PID's", {AllAtMost(1.15)}}}},
           {"quiet-then-step",
            {{"overshoot", {AllAtMost(1.5)}},
             {"error / PID's", {AllAtMost(0.8)}},
             {"worst error at rest", {AllAtMost(8)}},
             Alarms()}},
           {"servo",
            {{"error / PID's", {AllAtMost(0.4)}},
             {"settled error, counts", {MedianAtMost(3)}},
             {"travel / PID's", {AllAtMost(4)}},
             Alarms()}},
           {"column",
            {{"error / PID's", {AllAtMost(0.4)}},
             {"first error / PID's", {AllAtMost(1.5)}},
             Alarms()}},
           {"reactor-handover",
            {{"overshoot", {AllAtMost(2.5)}}, {"error / PID's", {MedianAtMost(2)}}, Alarms()}}}) {
    MeasureRig(bench, backend, name, figures);
  }
}

void NonlinearRigs(Bench& bench, Backend& backend) {
  MeasureRig(bench, backend, "neutraliser",
             {{"error / informed control's", {MedianAtMost(1.05), AllAtMost(1.5)}},
              {"error / PID's"},
              Alarms()});
  MeasureRig(bench, backend, "blind-cart-pole",
             {{"seconds to swing up", {MedianAtMost(15), Aim(MedianAtMost(9))}}});
  MeasureRig(bench, backend, "arm",
             {{"error / informed control's", {MedianAtMost(0.85), AllAtMost(1)}}});
  MeasureRig(bench, backend, "acrobot",
             {{"late return", {{"median ≥ 300", 700}, Aim({"median ≥ 550", 450})}, 1000}});
}

void OutputDraws(Bench& bench, Backend& backend) {
  LoopPool pool(bench, backend);
  pool.AddDraws("random-loop", 60);
  pool.Print("random-loop");

  for (const char* name : {"transmission-unloaded", "transmission-loaded", "rohrs"}) {
    MeasureRig(bench, backend, name,
               {{"peak", {AllAtMost(2.5)}}, {"cost / LQG's"}, {"error / PID's"}, {"alarms"}});
  }
  for (const char* name : {"fractionator", "fractionator-2x3", "fractionator-3x2"}) {
    MeasureRig(bench, backend, name,
               {{"error / PID's", {AllAtMost(1)}}, {"first error / PID's"}, Alarms()});
  }
  // A runaway grows by orders of magnitude. Left alone, the cart drifts a few metres in 100 steps.
  MeasureRig(bench, backend, "late-cart", {{"worst error", {AllAtMost(50)}}, {"error"}}, 100);
}

void OutputStatus(Bench& bench, Backend& backend) {
  MeasureHandovers(bench, backend);
  MeasureBlindWatches(bench, backend);
  for (const auto& [name, like_step] :
       {std::pair{"hotend", 899}, {"kiln", 0}, {"loop-balanced-40", 0}, {"column", 150}}) {
    MeasureDeadParts(bench, backend, ThenResting(Named(name), like_step));
  }
  MeasureMissingReadings(bench, backend);
}

}  // namespace wary::bench
