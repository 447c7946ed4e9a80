#include "tests/benchmarks/value_iteration.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <memory>
#include <numbers>

namespace wary {
namespace {

// Near enough to 1 not to change the policy, and it keeps the values bounded.
constexpr double kDiscount = 0.999;
constexpr int kPlanningActions = 21;
constexpr int kActingActions = 201;
constexpr int kMaxImprovements = 200;
constexpr int kSweepsPerImprovement = 10;

// One action in one state: its cost, and the next state's mean and Cholesky factor in grid cells.
struct Outcome {
  float cost, row, column, row_spread, shared_spread, column_spread;
};

class ValueTable {
 public:
  ValueTable(const Plant& plant, const ValueIterationOptions& options)
      : plant_(plant),
        options_(options),
        cost_(plant.config),
        setpoint_(TargetsOf(plant.config)),
        size_(options.grid_points),
        values_(Vector::Zero(Index{size_} * size_)) {
    for (int i = 0; i < 2; ++i) {
      const Signal& state = plant.config.states[i];
      axes_[i] = {*state.min, (*state.max - *state.min) / (size_ - 1), state.periodic};
    }
    Solve();
  }

  Vector Act(const Vector& state) const {
    Vector best;
    double least = std::numeric_limits<double>::infinity();
    for (int k = 0; k < kActingActions; ++k) {
      const Vector action = Action(k, kActingActions);
      const double value = Value(Try(state, action));
      if (value < least) {
        least = value;
        best = action;
      }
    }
    return best;
  }

 private:
  struct Axis {
    double min, cell;
    bool periodic;
  };

  // Closer together near the middle of the range, where a regulator spends its time.
  Vector Action(int index, int count) const {
    const Signal& action = plant_.config.actions[0];
    const double even = 2.0 * index / (count - 1) - 1;
    const double share = even * (0.25 + 0.75 * std::abs(even));
    return Vector::Constant(1, std::lerp(*action.min, *action.max, (1 + share) / 2));
  }

  Outcome Try(const Vector& state, const Vector& action) const {
    const Vector mean = plant_.mean(state, action);
    Outcome outcome = {.cost = static_cast<float>(cost_(state, action, setpoint_)),
                       .row = static_cast<float>((mean(0) - axes_[0].min) / axes_[0].cell),
                       .column = static_cast<float>((mean(1) - axes_[1].min) / axes_[1].cell)};
    if (options_.noise_blind) return outcome;
    Matrix factor = plant_.noise(state, action);
    for (int i = 0; i < 2; ++i) factor.row(i) /= axes_[i].cell;
    const double row = factor.row(0).norm();
    const double shared = row > 0 ? factor.row(0).dot(factor.row(1)) / row : 0;
    outcome.row_spread = static_cast<float>(row);
    outcome.shared_spread = static_cast<float>(shared);
    outcome.column_spread =
        static_cast<float>(std::sqrt(std::max(0.0, factor.row(1).squaredNorm() - shared * shared)));
    return outcome;
  }

  // Bilinear. Beyond a range that does not wrap, the value at its edge.
  double Interpolate(double row, double column) const {
    const double last = size_ - 1;
    const auto place = [last](double& at, const Axis& axis) {
      if (axis.periodic && (at < 0 || at > last)) at -= last * std::floor(at / last);
      at = std::clamp(at, 0.0, last - 1e-9);
      const auto cell = static_cast<Index>(at);
      at -= static_cast<double>(cell);
      return cell;
    };
    const double* low = &values_(place(row, axes_[0]) * size_ + place(column, axes_[1]));
    const double* high = low + size_;
    return (1 - row) * (low[0] + column * (low[1] - low[0])) +
           row * (high[0] + column * (high[1] - high[0]));
  }

  // The expectation uses five points, with a Gaussian's moments up to the fourth along each axis.
  double Value(const Outcome& o) const {
    double next = Interpolate(o.row, o.column);
    if (o.row_spread > 0 || o.column_spread > 0) {
      next /= 3;
      for (const double z : {-std::numbers::sqrt3, std::numbers::sqrt3}) {
        next += (Interpolate(o.row + z * o.row_spread, o.column + z * o.shared_spread) +
                 Interpolate(o.row, o.column + z * o.column_spread)) /
                6;
      }
    }
    return o.cost + kDiscount * next;
  }

  // Modified policy iteration. A constant in the values changes no action, so it stops once a sweep
  // moves them all alike.
  void Solve() {
    std::vector<std::array<Outcome, kPlanningActions>> outcomes(values_.size());
    for (Index node = 0; node < values_.size(); ++node) {
      const Index row = node / size_;
      const Vector state{{axes_[0].min + axes_[0].cell * static_cast<double>(row),
                          axes_[1].min + axes_[1].cell * static_cast<double>(node % size_)}};
      for (int k = 0; k < kPlanningActions; ++k) {
        outcomes[node][k] = Try(state, Action(k, kPlanningActions));
      }
    }
    std::vector<Outcome> chosen(values_.size());
    Vector next(values_.size());
    for (int round = 0; round < kMaxImprovements; ++round) {
      next.setConstant(std::numeric_limits<double>::infinity());
      for (Index node = 0; node < values_.size(); ++node) {
        for (const Outcome& outcome : outcomes[node]) {
          if (const double value = Value(outcome); value < next(node)) {
            next(node) = value;
            chosen[node] = outcome;
          }
        }
      }
      const Vector change = next - values_;
      if (change.maxCoeff() - change.minCoeff() < 1e-6 * values_.maxCoeff()) return;
      for (int sweep = 0; sweep < kSweepsPerImprovement; ++sweep) {
        values_.swap(next);
        for (Index node = 0; node < values_.size(); ++node) next(node) = Value(chosen[node]);
      }
      values_.swap(next);
    }
  }

  Plant plant_;
  ValueIterationOptions options_;
  StageCost cost_;
  Vector setpoint_;
  int size_;
  std::array<Axis, 2> axes_{};
  Vector values_;
};

}  // namespace

ControlLaw SolveByValueIteration(const Plant& plant, const ValueIterationOptions& options) {
  return [table = std::make_shared<const ValueTable>(plant, options)](std::vector<Vector> states) {
    for (Vector& state : states) state = table->Act(state);
    return states;
  };
}

std::vector<Vector> GymnasiumPendulumStarts() {
  const std::vector<Eigen::Vector2d> starts = {
      {0.13437055462810665, 0.20768369401265918}, {0.7074548008536503, -0.968599064359337},
      {-0.7488227396623852, -0.2856213246581061}, {-1.961878315969609, -0.4865883795623558},
      {-3.1360606058656666, -0.7396973757447372}, {-2.6249943534011475, 0.8611240847772073},
      {-1.0246528524911396, 0.20171388759930964}, {-2.6940731730307705, 0.6319606903558865},
      {-2.090712638144418, 0.6261014954575583},   {-2.7865897805667657, -0.34616882465427645},
      {-2.5447385369901965, 0.07161146247368722}, {-1.3563836312951842, 0.12664707101879102},
      {-1.216924293815564, 0.5612933687559847},   {1.8503535585203217, -0.8420410568514878},
      {-0.4051146456693586, 0.17140461060082912}, {-0.880255818916353, 0.2141356572147306},
      {-1.7090792029673763, -0.1146120178113772}, {2.628581595915131, 0.6426637472676293},
      {0.5904651615779741, -0.09008184860978252}, {-1.7786010028602335, -0.20800990421255405},
  };
  return {starts.begin(), starts.end()};
}

}  // namespace wary
