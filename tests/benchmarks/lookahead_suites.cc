// Limits, bands, prices, disturbances and previews.

#include <Eigen/LU>
#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "tests/benchmarks/lookahead_rigs.h"
#include "tests/benchmarks/suites.h"
#include "tests/benchmarks/trial.h"

namespace wary::bench {
namespace {

constexpr int kLookaheadSeeds = 10;

// A session's scores. Where there is a baseline, each score X also has "X / baseline's".
Scores ScoreSession(Backend& backend, const LookaheadRig& rig, std::uint64_t seed) {
  Config config = rig.config;
  config.seed = seed;
  const auto session = backend.Open(config);
  Scores scores = rig.play(ControlBy(*session), seed).scores;
  if (!rig.baseline) return scores;
  for (const auto& [name, value] : rig.play(rig.baseline(), seed).scores)
    scores[name + " / baseline's"] = scores.at(name) / value;
  return scores;
}

// Each figure's label is the name of a score.
void MeasureScores(Bench& bench, const std::string& subject, const std::vector<Figure>& figures,
                   const std::function<Scores(std::uint64_t seed)>& score) {
  const auto samples =
      bench.Collect(subject, kLookaheadSeeds, figures.size(), [&](std::uint64_t seed) {
        const Scores scores = score(seed);
        std::vector<double> values(figures.size());
        std::ranges::transform(figures, values.begin(),
                               [&](const Figure& figure) { return scores.at(figure.label); });
        return values;
      });
  for (std::size_t i = 0; i < figures.size(); ++i) {
    bench.Print(subject, figures[i], samples[i]);
    if (figures[i].label != "crossings" || samples[i].empty()) continue;
    double sum = 0;
    for (const Sample& sample : samples[i]) sum += sample.value;
    bench.Print(subject, {"crossings, mean of the runs", {AllAtMost(0.2)}},
                {{0, sum / static_cast<double>(samples[i].size())}});
  }
}

void MeasureBuildings(Bench& bench, Backend& backend) {
  MeasureScores(bench, "building",
                {{"bill / least", {AllAtMost(1.1), Aim(AllAtMost(1.06))}},
                 {"bill / baseline's"},
                 {"discomfort", {AllAtMost(3)}},
                 {"first discomfort / baseline's", {AllAtMost(3)}}},
                [&](std::uint64_t seed) {
                  Scores scores = ScoreSession(backend, Building(), seed);
                  scores["bill / least"] = scores.at("bill") / LeastBill(seed);
                  return scores;
                });
  MeasureScores(bench, "building, forecast off by 2 K",
                {{"bill / with a true forecast", {AllAtMost(1.05)}},
                 {"discomfort / baseline's", {AllAtMost(1)}}},
                [&](std::uint64_t seed) {
                  Scores scores = ScoreSession(backend, Building(/*forecast_error=*/2), seed);
                  scores["bill / with a true forecast"] =
                      scores.at("bill") / ScoreSession(backend, Building(), seed).at("bill");
                  return scores;
                });
}

struct Pressing {
  const char* label;
  NoiseShape shape;
  double side;          // 1 for a maximum, and −1 for a minimum.
  double action_noise;  // The share of each action that is noise.
};

// A stable plant of 1 to 4 states whose setpoint is a steady state at twice the first one's limit.
Plant PressedPlant(const Pressing& pressing, double risk, std::uint64_t seed) {
  const auto n = static_cast<Index>(1 + seed % 4);
  const Index m = n > 1 && seed / 4 % 2 == 1 ? 2 : 1;
  PlantRandom random = PrivateStream(seed, "pressed");
  const auto draw = [&](Index rows, Index columns) -> Matrix {
    return Matrix::NullaryExpr(rows, columns, [&] { return std::normal_distribution()(random); });
  };
  Matrix a, b, steady;
  do {
    a = draw(n, n);
    b = draw(n, m);
    const double radius = std::sqrt(SecondMomentGrowth({.a = a, .b = b}, Matrix::Zero(m, n)));
    a *= std::uniform_real_distribution(0.5, 0.95)(random) / radius;
    steady = (Matrix::Identity(n, n) - a).partialPivLu().solve(b);
  } while (std::abs(b(0, 0)) < 0.3 || std::abs(steady(0, 0)) < steady.col(0).norm() / 3);

  const double trim = 2 * pressing.side / steady(0, 0);
  Plant plant;
  for (Index i = 0; i < n; ++i)
    plant.config.states.push_back({.scale = i == 0 ? 0.2 : 0.5, .target = trim * steady(i, 0)});
  (pressing.side > 0 ? plant.config.states[0].limit_max : plant.config.states[0].limit_min) =
      pressing.side;
  const double reach = 5 + 2 * std::abs(trim);
  plant.config.actions.assign(m, {.scale = 0.3, .min = -reach, .max = reach});
  plant.config.risk = risk;
  plant.start = [n](PlantRandom&) -> Vector { return Vector::Zero(n); };
  plant.mean = [=](const Vector& state, const Vector& action) -> Vector {
    return a * state + b * action;
  };
  plant.noise = [=](const Vector& /*state*/, const Vector& action) {
    Matrix factors(n, n + m);
    factors << 0.03 * Matrix::Identity(n, n), pressing.action_noise * b * action.asDiagonal();
    return factors;
  };
  return plant;
}

// Once learned, and over enough steps to expect 50 crossings or more.
double CrossingsOverRisk(Backend& backend, const Pressing& pressing, double risk,
                         std::uint64_t seed) {
  constexpr int kLearningSteps = 3000;
  const double steps = std::max(std::round(50 / risk), 10'000.0);
  Trial trial(backend, PressedPlant(pressing, risk, seed), seed, pressing.shape);
  trial.RunTo(kLearningSteps);
  double crossings = 0;
  trial.RunTo(kLearningSteps + static_cast<std::int64_t>(steps),
              [&] { crossings += pressing.side * trial.simulation().state()(0) > 1 ? 1 : 0; });
  return trial.failed() ? kFailed : crossings / steps / risk;
}

}  // namespace

void LookingAhead(Bench& bench, Backend& backend) {
  const auto measure = [&](const std::string& subject, const LookaheadRig& rig,
                           const std::vector<Figure>& figures) {
    MeasureScores(bench, subject, figures,
                  [&](std::uint64_t seed) { return ScoreSession(backend, rig, seed); });
  };
  measure("room", Room(), {{"error", {AllAtMost(0.06)}}, {"error / baseline's"}});
  measure("room, outdoors as a state", Room(Outdoor::kState),
          {{"error / baseline's", {AllAtMost(1.25)}}});
  MeasureBuildings(bench, backend);
  measure("capped-reactor", CappedReactor(),
          {{"crossings"}, {"worst excess", {AllAtMost(0.2)}}, {"gap", {AllAtMost(0.2)}}});
  measure("capped-cart", CappedCart(), {{"crossings"}, {"error / baseline's", {AllAtMost(0.95)}}});
  measure("quadrotor", Quadrotor(),
          {{"error / baseline's", {MedianAtMost(1.05)}}, {"crashes", {AllAtMost(1)}}});
  measure("ramp", Ramp(), {{"lag", {AllAtMost(0.1)}}});
}

void Risk(Bench& bench, Backend& backend) {
  constexpr auto kPressings = std::to_array<Pressing>({
      {"Gaussian", NoiseShape::kGaussian, 1, 0},
      {"long tail toward the limit", NoiseShape::kSkewed, 1, 0},
      {"short tail toward the limit", NoiseShape::kSkewed, -1, 0},
      {"noise that grows with the action", NoiseShape::kGaussian, 1, 0.1},
  });
  const Figure figure = {"crossings / risk", {{"all from 0.25 to 1.5", 0.625, 1}}, 0.875};
  for (const Pressing& pressing : kPressings) {
    for (const double risk : {0.001, 0.01, 0.05}) {
      bench.Measure(absl::StrFormat("%s, risk %g", pressing.label, risk), 16, {figure},
                    [&](std::uint64_t seed) {
                      return std::vector{CrossingsOverRisk(backend, pressing, risk, seed)};
                    });
    }
  }
}

}  // namespace wary::bench
