// The PI and PID of `wary sessions pid`, designed on a learned model and judged on the true plant.

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <string>
#include <vector>

#include "client/cli/design/pid_design.h"
#include "client/plants/pid.h"
#include "client/plants/process_loops.h"
#include "tests/benchmarks/rigs.h"
#include "tests/benchmarks/suites.h"

namespace wary::bench {
namespace {

// The reading's answer to one false reading is the sensitivity's impulse response. So this shares
// nothing with the design but the Pid. Infinite unless the answer dies away.
double TrueSensitivityPeak(const plants::ProcessLoop& loop, const PidTuning& tuning) {
  const auto& [a, b, c, dead_steps] = loop.channel;
  const int steps = 200 * loop.rate;
  Pid pid({tuning}, {Signal()});
  const Vector zero = Vector::Zero(1);
  pid.Step(zero, zero);
  Vector state = Vector::Zero(b.size());
  std::vector<double> readings;
  std::vector<double> actions(dead_steps, 0);
  for (int step = 0; step < steps; ++step) {
    readings.push_back(c.dot(state) + (step == 0 ? 1 : 0));
    actions.push_back(pid.Step(Vector::Constant(1, readings.back()), zero)(0));
    state = (a.lazyProduct(state) + b * actions[step]).eval();
  }
  if (!(ToVector(readings).tail(steps / 10).lpNorm<1>() < 1e-3)) return kFailed;
  double peak = 0;
  for (int k = 0; k < 800; ++k) {
    const std::complex<double> turn = std::polar(1.0, std::numbers::pi * std::pow(0.99, k));
    std::complex<double> sum = 0;
    for (const double reading : readings) sum = sum * turn + reading;
    peak = std::max(peak, std::abs(sum));
  }
  return peak;
}

// After a session has run the plant's scenario once. With no gains if it is refused.
cli::PidDesign DesignAfterRun(Backend& backend, const Plant& plant, std::uint64_t seed,
                              double max_peak = cli::kDefaultMaxPeak) {
  Config config = plant.config;
  config.seed = seed;
  const auto session = backend.Open(config);
  Require(Play(plant, seed, *session));
  return cli::DesignPid(Require(Resolve(config)), Require(session->MakeReport()), plant.steps,
                        max_peak)
      .value_or(cli::PidDesign());
}

// The error and the travel of these gains over the baseline's, on noise that the session never met.
std::vector<double> OverBaseline(const Rig& rig, PidTuning tuning, std::uint64_t seed) {
  Plant baseline = rig.plant;
  baseline.handover.reset();
  Plant tuned = baseline;
  tuning.rest = baseline.baseline[0].rest;
  tuned.baseline = {tuning};
  const Scores ours = rig.score(PlayBaseline(tuned, ~seed));
  const Scores theirs = rig.score(PlayBaseline(baseline, ~seed));
  return {ours.at("error") / theirs.at("error"), ours.at("travel") / theirs.at("travel")};
}

// For the PID and then the PI: the true peak, and the error and the travel over SIMC PI's.
std::vector<double> JudgeDesign(Backend& backend, const plants::ProcessLoop& loop,
                                std::uint64_t seed) {
  const Rig rig = LoopRig(loop);
  const cli::PidDesign design = DesignAfterRun(backend, rig.plant, seed);
  std::vector<double> values;
  for (const auto& choice : {design.pid, design.pi}) {
    if (!choice) {
      values.insert(values.end(), 3, kFailed);
      continue;
    }
    values.push_back(TrueSensitivityPeak(loop, choice->tuning));
    for (const double ratio : OverBaseline(rig, choice->tuning, seed)) values.push_back(ratio);
  }
  return values;
}

// Loops that are judged together.
class DesignPool {
 public:
  DesignPool(Bench& bench, Backend& backend) : bench_(bench), backend_(backend) {}

  void Add(const std::string& name, int seeds) {
    const auto samples = bench_.Collect(name, seeds, figures_.size(), [&](std::uint64_t seed) {
      return JudgeDesign(backend_, plants::FindLoop(name, seed).value(), seed);
    });
    for (std::size_t i = 0; i < samples.size(); ++i) {
      if (i < 2) bench_.Print(name, {figures_[i].label}, samples[i]);
      pooled_[i].insert(pooled_[i].end(), samples[i].begin(), samples[i].end());
    }
  }

  void Print(const std::string& subject, const std::vector<Target>& of_pid_error) {
    if (pooled_[0].empty()) return;
    for (std::size_t i = 0; i < figures_.size(); ++i) {
      bench_.Print(subject, figures_[i], pooled_[i]);
      if (i % 3 != 1) continue;
      bench_.Print(
          subject,
          {figures_[i].label + ", geometric mean", i == 1 ? of_pid_error : std::vector<Target>()},
          {{0, GeometricMean(pooled_[i])}});
    }
  }

 private:
  Bench& bench_;
  Backend& backend_;
  std::vector<Figure> figures_ = {{"PID: sensitivity peak", {AllAtMost(2)}},
                                  {"PID: error / SIMC PI's"},
                                  {"PID: travel / SIMC PI's"},
                                  {"PI: sensitivity peak", {AllAtMost(2)}},
                                  {"PI: error / SIMC PI's"},
                                  {"PI: travel / SIMC PI's"}};
  std::vector<std::vector<Sample>> pooled_{figures_.size()};
};

}  // namespace

void ExportedPid(Bench& bench, Backend& backend) {
  DesignPool textbook(bench, backend);
  for (const int rate : plants::kLoopRates) {
    for (const auto& loop : plants::TextbookLoops(rate)) textbook.Add(loop.name, 10);
  }
  textbook.Print("all these loops", {AllAtMost(0.8)});

  DesignPool draws(bench, backend);
  draws.Add("random-loop", 60);
  draws.Print("random-loop", {AllAtMost(0.8)});

  DesignPool hard(bench, backend);
  for (const char* name : {"transmission-unloaded", "transmission-loaded", "rohrs"}) {
    hard.Add(name, 10);
  }
  hard.Print("these hard plants", {});

  // These have limits that bind, or are not linear. No PID holds the unstable reactor to 1.6.
  for (const char* name : {"hotend", "kiln", "quiet-then-step", "servo", "reactor-handover"}) {
    const Rig rig = NamedRig(name);
    const double max_peak = rig.plant.handover ? 2 : cli::kDefaultMaxPeak;
    bench.Measure(name, 10, {{"PID: error / its own PID's"}, {"PID: travel / its own PID's"}},
                  [&](std::uint64_t seed) {
                    const auto pid = DesignAfterRun(backend, rig.plant, seed, max_peak).pid;
                    return pid ? OverBaseline(rig, pid->tuning, seed) : std::vector(2, kFailed);
                  });
  }
}

}  // namespace wary::bench
