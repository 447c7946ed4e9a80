#include "core/runtime/units.h"

#include <algorithm>
#include <cmath>

#include "core/base/clamp.h"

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

// One optional field of each signal, in Problem's coordinates.
Vector Position(const std::vector<Signal>& signals, const Axes& axes,
                std::optional<double> Signal::* field, double unset) {
  const Vector values =
      Gather(signals, [&](const Signal& s) { return (s.*field).value_or(unset); });
  return (values - axes.origin).cwiseQuotient(axes.scale);
}

Matrix CostOf(const std::vector<Signal>& signals, const std::vector<double>& full,
              const Axes& axes) {
  const Index size = axes.scale.size();
  Matrix cost = Gather(signals, [](const Signal& s) { return s.weight.value_or(0); }).asDiagonal();
  if (!full.empty()) cost = Eigen::Map<const RowMajorMatrix>(full.data(), size, size);
  return axes.scale.asDiagonal() * (cost + cost.transpose()) * axes.scale.asDiagonal() / 2;
}

}  // namespace

void Axes::ToProblem(std::span<const double> values, Vector& scaled) const {
  for (Index i = 0; i < scale.size(); ++i) {
    scaled(i) = Clamp((values[i] - origin(i)) / scale(i), -kFarthestReading, kFarthestReading);
  }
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

Matrix MapToProblem(std::span<const double> values, const Axes& to, const Axes& from) {
  const Eigen::Map<const RowMajorMatrix> map(values.data(), to.scale.size(), from.scale.size());
  return to.scale.cwiseInverse().asDiagonal() * map * from.scale.asDiagonal();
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
      rest(Vector::Zero(actions.scale.size())) {}

void Units::Pose(const Config& resolved, Problem& problem) {
  problem.period = Gather(resolved.states, [](const Signal& s) {
    return s.periodic ? (s.max.value_or(0) - s.min.value_or(0)) / s.scale.value_or(1) : 0;
  });
  const Matrix state_cost = CostOf(resolved.states, resolved.state_cost, states);
  const Matrix action_cost = CostOf(resolved.actions, resolved.action_cost, actions);
  cost_unit = std::max(state_cost.maxCoeff(), action_cost.maxCoeff());
  problem.cost = Cost(state_cost / cost_unit, action_cost / cost_unit, problem.period);
  problem.discount = resolved.discount.value_or(1);
  problem.delay = resolved.delay_steps;
  problem.method = resolved.method;

  problem.cost.setpoint = Position(resolved.states, states, &Signal::target, 0);
  problem.state_min = Position(resolved.states, states, &Signal::min, -HUGE_VAL);
  problem.state_max = Position(resolved.states, states, &Signal::max, HUGE_VAL);

  problem.action_min = Position(resolved.actions, actions, &Signal::min, -HUGE_VAL);
  problem.action_max = Position(resolved.actions, actions, &Signal::max, HUGE_VAL);
  problem.cost.idle_action = (-actions.origin.cwiseQuotient(actions.scale))
                                 .cwiseMax(problem.action_min)
                                 .cwiseMin(problem.action_max);
  problem.action_rate = Gather(resolved.actions, [](const Signal& s) {
    return s.max_rate.value_or(HUGE_VAL) / s.scale.value_or(1);
  });
  problem.cost.free_action = Position(resolved.actions, actions, &Signal::target, 0);
  for (Index j = 0; j < problem.actions(); ++j) {
    if (const auto weight = resolved.actions[j].move_weight) {
      problem.cost.move_weights[j] = *weight * actions.scale(j) * actions.scale(j) / cost_unit;
    }
    problem.cost.learn_free_action[j] = !resolved.actions[j].target;
    if (problem.cost.learn_free_action[j]) problem.cost.free_action(j) = rest(j);
  }
}

RecordUnits Units::OfRecord() const {
  const Index size = states.scale.size() + actions.scale.size();
  RecordUnits units{states.scale.size(), Vector(size), Vector(size), cost_unit};
  units.origin << states.origin, actions.origin;
  units.scale << states.scale, actions.scale;
  return units;
}

}  // namespace wary
