#include "client/cli/design/loop_spectrum.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "client/plants/plant.h"

namespace wary::cli {
namespace {

constexpr double kHalfTurn = std::numbers::pi;

// In radians per step. The grid starts far below the slowest response that a report follows. Its
// widest spacing resolves a dead time of 250 steps to a quarter of a turn.
constexpr double kLowestFrequency = 1e-6;
constexpr double kRelativeSpacing = 0.03;
constexpr double kWidestSpacing = kHalfTurn / 512;
// A filter's impulse response is followed until it is this share of its start.
constexpr double kForgotten = 1e-10;
constexpr int kLongestMemory = 100'000;
// A final error above this share of the largest is an offset.
constexpr double kOffset = 0.01;

// The impulse response of   out (I − x transition)⁻¹ in.
std::vector<double> Impulses(const Matrix& out, const Matrix& transition, const Matrix& in) {
  std::vector<double> terms;
  for (Vector memory = in; memory.norm() > kForgotten * in.norm() && terms.size() < kLongestMemory;
       memory = transition.lazyProduct(memory).eval()) {
    terms.push_back(out.row(0).dot(memory));
  }
  return terms;
}

std::complex<double> Series(const std::vector<double>& terms, std::complex<double> x) {
  return std::accumulate(terms.rbegin(), terms.rend(), std::complex<double>(),
                         [x](std::complex<double> sum, double term) { return sum * x + term; });
}

// A map of the learned model, as a filter on the readings and one on the actions.
class Filters {
 public:
  Filters(const LearnedModel& model, const LearnedModel::Map& map)
      : reading_(map.reading(0, 0)),
        last_action_(map.last_action(0, 0)),
        of_readings_(Impulses(map.memory, model.transition, model.from_reading)),
        of_actions_(Impulses(map.memory, model.transition, model.from_action)) {}

  std::complex<double> OnReadings(std::complex<double> x) const {
    return reading_ + (1.0 - x) * Series(of_readings_, x);
  }
  std::complex<double> OnActions(std::complex<double> x) const {
    return x * (last_action_ + (1.0 - x) * Series(of_actions_, x));
  }

 private:
  double reading_, last_action_;
  std::vector<double> of_readings_, of_actions_;
};

// Sums the squares of a signal's distance from its final value after a step, by Parseval's theorem.
class StepEnergy {
 public:
  // From the lowest frequency up. `weight` is the point's share of the circle, over |1 − x|².
  void Add(std::complex<double> response, double weight) {
    if (std::isnan(final_)) final_ = response.real();
    largest_ = std::max(largest_, std::norm(response));
    sum_ += weight * std::norm(response - final_);
  }
  double sum() const { return sum_; }
  double SumFromZero() const {
    return final_ * final_ > kOffset * kOffset * largest_ ? HUGE_VAL : sum_;
  }

 private:
  double final_ = NAN, largest_ = 0, sum_ = 0;
};

}  // namespace

LoopSpectrum::LoopSpectrum(const Config& config, const LearnedModel& model) {
  const QuadraticCost cost = CostOf(config);
  const Signal& action = config.actions[0];
  const bool remembers = model.transition.size() > 0;
  error_weight_ = cost.state(0, 0);
  action_weight_ = cost.action(0, 0);
  // As in the session: a move of max_rate costs at least what one of a scale otherwise would.
  const double slowness =
      std::max(action.scale.value_or(1) / action.max_rate.value_or(HUGE_VAL), 1.0);
  move_weight_ = action.move_weight.value_or(
      remembers || action.max_rate ? action_weight_ * slowness * slowness : 0);

  const Filters plant(model, model.plant);
  const Filters policy(model, model.policy);
  const double pole = model.plant.reading(0, 0);
  const double effect = model.action_effect(0, 0);
  const double gain = model.policy.reading(0, 0);
  // Under a delay, the gain acts on where the pending commands will have taken the reading.
  std::vector<double> pending = {0};
  for (int k = 0; k < model.delay; ++k) pending.push_back(gain * effect * std::pow(pole, k));
  const double carried = std::pow(pole, model.delay);

  for (double frequency = kLowestFrequency; frequency < kHalfTurn;) {
    const double width = std::min(kRelativeSpacing * frequency, kWidestSpacing);
    const Complex x = std::polar(1.0, -frequency);
    // Without memory, a setpoint comes with the steady action that holds it.
    const Law law = {.r = 1.0 - policy.OnActions(x) - Series(pending, x),
                     .s = -carried * policy.OnReadings(x),
                     .t = remembers ? -gain : (1 - pole) / effect - gain};
    points_.push_back({frequency, width / kHalfTurn, x, 1.0 - x * plant.OnReadings(x),
                       std::pow(x, 1 + model.delay) * (effect + plant.OnActions(x)), law});
    frequency += width;
  }
}

// As Pid::Step() has it, multiplied through by 1 − x.
LoopSpectrum::Law LoopSpectrum::PidLaw(const PidTuning& tuning, Complex x) {
  const Complex change = 1.0 - x;
  const Complex on_error = tuning.gain * (change + x / tuning.reset_steps);
  const Complex slope = change / (1.0 + tuning.filter_steps() * change);
  return {change, on_error + tuning.gain * tuning.derivative_steps * slope * change, on_error};
}

template <typename LawAt>
LoopScore LoopSpectrum::ScoreLaw(const LawAt& law_at) const {
  LoopScore score;
  StepEnergy setpoint_error, setpoint_action, load_error, load_action;
  double setpoint_moves = 0, load_moves = 0, noise_errors = 0, noise_moves = 0, turned = 0;
  Complex before = 0;
  for (const Point& point : points_) {
    const auto [r, s, t] = law_at(point);
    const Complex characteristic = point.a * r + point.b * s;
    if (before != 0.0) turned += std::arg(characteristic * std::conj(before));
    before = characteristic;

    const Complex inverse = std::conj(characteristic) / std::norm(characteristic);
    const Complex sensitivity = point.a * r * inverse;
    const double change = std::norm(1.0 - point.x);
    score.sensitivity_peak = std::max(score.sensitivity_peak, std::norm(sensitivity));
    score.complementary_peak = std::max(score.complementary_peak, std::norm(1.0 - sensitivity));
    setpoint_error.Add(point.b * t * inverse - 1.0, point.width / change);
    setpoint_action.Add(point.a * t * inverse, point.width / change);
    setpoint_moves += point.width * std::norm(point.a * t * inverse);
    load_error.Add(point.b * r * inverse, point.width / change);
    load_action.Add(sensitivity, point.width / change);
    load_moves += point.width * std::norm(1.0 - sensitivity);
    noise_errors += point.width * std::norm(r * inverse);
    noise_moves += point.width * change * std::norm(s * inverse);
  }
  // From 0 to π, each unstable pole turns the characteristic back by π. A model of changes has the
  // factor 1 − x in both a and b, which is no pole of the loop, and turns it back by π / 2.
  score.stable = turned > -0.75 * kHalfTurn;
  score.sensitivity_peak = std::sqrt(score.sensitivity_peak);
  score.complementary_peak = std::sqrt(score.complementary_peak);
  const auto total = [&](const StepEnergy& error, const StepEnergy& action, double moves) {
    return error_weight_ * error.SumFromZero() + action_weight_ * action.sum() +
           move_weight_ * moves;
  };
  score.setpoint_cost = total(setpoint_error, setpoint_action, setpoint_moves);
  score.load_cost = total(load_error, load_action, load_moves);
  score.noise_cost = error_weight_ * noise_errors + move_weight_ * noise_moves;
  score.noise_move = std::sqrt(noise_moves);
  return score;
}

LoopScore LoopSpectrum::Score(const PidTuning& tuning) const {
  return ScoreLaw([&](const Point& point) { return PidLaw(tuning, point.x); });
}

LoopScore LoopSpectrum::ScorePolicy() const {
  return ScoreLaw([](const Point& point) { return point.policy; });
}

double LoopSpectrum::CrossingGain(const PidTuning& tuning, double frequency) const {
  const Point& point = *std::ranges::lower_bound(
      points_, std::min(frequency, points_.back().frequency), {}, &Point::frequency);
  const Law law = PidLaw(tuning, point.x);
  return std::abs(tuning.gain * point.a * law.r / (point.b * law.s));
}

}  // namespace wary::cli
