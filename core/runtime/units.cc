#include "core/runtime/units.h"

#include <algorithm>
#include <cmath>

#include "core/base/clamp.h"
#include "core/problem/risk.h"

namespace wary {
namespace {

// Any finite reading is answered, but as if it were at most this many scales out.
constexpr double kFarthestReading = 1e60;

double RestOf(const Signal& signal) {
  if (signal.target) return *signal.target;
  const double min = signal.min.value_or(-HUGE_VAL);
  const double max = signal.max.value_or(HUGE_VAL);
  if (min < 0 && 0 < max) return 0;
  return signal.min && signal.max ? (min + max) / 2 : Clamp(0.0, min, max);
}

template <typename Field>
Vector Gather(const std::vector<Signal>& signals, Field field) {
  Vector values(signals.size());
  std::ranges::transform(signals, values.begin(), field);
  return values;
}

Axes AxesOf(const std::vector<Signal>& signals) {
  return {.origin = Gather(signals, RestOf),
          .scale = Gather(signals, [](const Signal& s) { return s.scale.value_or(1); })};
}

// Sets one optional field of each signal, in Problem's coordinates.
void Place(const std::vector<Signal>& signals, const Axes& axes,
           std::optional<double> Signal::* field, double unset, Vector& values) {
  values.resize(axes.scale.size());
  for (Index i = 0; i < values.size(); ++i) {
    values(i) = ((signals[i].*field).value_or(unset) - axes.origin(i)) / axes.scale(i);
  }
}

// The weights in Problem's coordinates, as an expression.
auto CostOf(const std::vector<Signal>& signals, const std::vector<double>& full, const Axes& axes) {
  const Index size = axes.scale.size();
  return Matrix::NullaryExpr(size, size, [&, size](Index i, Index j) {
    const double own = i == j ? signals[i].weight.value_or(0) : 0;
    const double weight = full.empty() ? own : (full[i * size + j] + full[j * size + i]) / 2;
    return axes.scale(i) * axes.scale(j) * weight;
  });
}

}  // namespace

double Axes::ToProblem(Index i, double value) const {
  return Clamp((value - origin(i)) / scale(i), -kFarthestReading, kFarthestReading);
}

void Axes::ToProblem(std::span<const double> values, Vector& scaled) const {
  for (Index i = 0; i < scale.size(); ++i) scaled(i) = ToProblem(i, values[i]);
}

void Axes::ToUser(VectorView scaled, std::vector<double>& values) const {
  for (Index i = 0; i < scale.size(); ++i) values[i] = ToUser(i, scaled(i));
}

void Axes::CovarianceToUser(const Matrix& scaled, std::vector<double>& values) const {
  auto value = values.begin();
  for (Index i = 0; i < scale.size(); ++i) {
    for (Index j = 0; j < scale.size(); ++j) *value++ = Finite(scale(i) * scale(j) * scaled(j, i));
  }
}

void MapToProblem(std::span<const double> values, const Axes& to, const Axes& from,
                  Eigen::Ref<Matrix> scaled) {
  const Eigen::Map<const RowMajorMatrix> map(values.data(), to.scale.size(), from.scale.size());
  scaled.noalias() = to.scale.cwiseInverse().asDiagonal() * map * from.scale.asDiagonal();
}

std::vector<double> MapToUser(MatrixView scaled, const Axes& to, const Axes& from) {
  std::vector<double> values(scaled.size());
  Eigen::Map<RowMajorMatrix>(values.data(), scaled.rows(), scaled.cols()) =
      to.scale.asDiagonal() * scaled * from.scale.cwiseInverse().asDiagonal();
  return values;
}

Units::Units(const Config& resolved)
    : states(AxesOf(resolved.states)),
      actions(AxesOf(resolved.actions)),
      disturbances(AxesOf(resolved.disturbances)),
      rest(Vector::Zero(actions.scale.size())) {}

void Units::Pose(const Config& resolved, Problem& problem) {
  const Index n = states.scale.size();
  const Index m = actions.scale.size();
  if (problem.period.size() == 0) {
    problem.period = Gather(resolved.states, [](const Signal& s) {
      return s.periodic ? (s.max.value_or(0) - s.min.value_or(0)) / s.scale.value_or(1) : 0;
    });
    problem.cost = Cost(Matrix::Zero(n, n), Matrix::Zero(m, m), problem.period);
    problem.action_rate.resize(m);
    problem.disturbance = Vector::Zero(disturbances.scale.size());
  }
  const auto state_cost = CostOf(resolved.states, resolved.state_cost, states);
  const auto action_cost = CostOf(resolved.actions, resolved.action_cost, actions);
  cost_unit = std::max(state_cost.maxCoeff(), action_cost.maxCoeff());
  problem.cost.Reweigh(state_cost / cost_unit, action_cost / cost_unit);
  problem.discount = resolved.discount.value_or(1);
  problem.delay = resolved.delay_steps;
  problem.method = resolved.method;
  problem.risk = resolved.risk.value_or(kUsualRisk);

  Place(resolved.states, states, &Signal::target, 0, problem.cost.setpoint);
  Place(resolved.states, states, &Signal::min, -HUGE_VAL, problem.state_min);
  Place(resolved.states, states, &Signal::max, HUGE_VAL, problem.state_max);
  Place(resolved.states, states, &Signal::limit_min, -HUGE_VAL, problem.limit_min);
  Place(resolved.states, states, &Signal::limit_max, HUGE_VAL, problem.limit_max);
  Place(resolved.states, states, &Signal::band_min, -HUGE_VAL, problem.cost.band_min);
  Place(resolved.states, states, &Signal::band_max, HUGE_VAL, problem.cost.band_max);

  Place(resolved.actions, actions, &Signal::min, -HUGE_VAL, problem.action_min);
  Place(resolved.actions, actions, &Signal::max, HUGE_VAL, problem.action_max);
  problem.cost.idle_action = (-actions.origin.cwiseQuotient(actions.scale))
                                 .cwiseMax(problem.action_min)
                                 .cwiseMin(problem.action_max);
  Place(resolved.actions, actions, &Signal::target, 0, problem.cost.free_action);
  for (Index j = 0; j < m; ++j) {
    problem.action_rate(j) = resolved.actions[j].max_rate.value_or(HUGE_VAL) / actions.scale(j);
    if (const auto weight = resolved.actions[j].move_weight) {
      problem.cost.move_weights[j] = *weight * actions.scale(j) * actions.scale(j) / cost_unit;
    }
    problem.cost.price(j) = resolved.actions[j].price.value_or(0) * actions.scale(j) / cost_unit;
    problem.cost.learn_free_action[j] = !resolved.actions[j].target;
    if (problem.cost.learn_free_action[j]) problem.cost.free_action(j) = rest(j);
  }
}

RecordUnits Units::OfRecord() const {
  const Index size = states.scale.size() + disturbances.scale.size() + actions.scale.size();
  RecordUnits units{states.scale.size(), Vector(size), Vector(size), cost_unit,
                    disturbances.scale.size()};
  units.origin << states.origin, disturbances.origin, actions.origin;
  units.scale << states.scale, disturbances.scale, actions.scale;
  return units;
}

}  // namespace wary
