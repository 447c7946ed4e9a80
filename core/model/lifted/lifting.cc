#include "core/model/lifted/lifting.h"

#include <algorithm>
#include <cmath>

#include "core/model/lifted/tuning.h"
#include "core/model/memory/tuning.h"
#include "core/problem/region.h"

namespace wary {
namespace {

// A sweep's work grows with the cube of this.
constexpr Index kMostLiftedStates = 24;
// In its signal's radii: twice the change across a whole range, so that it holds no plan back.
constexpr double kFilterRange = 4;

Index LiftedSize(const BankShape& shape) { return shape.states + shape.size() + shape.actions; }

// A Problem of these sizes with unit weights and no bounds, but for the readings' own.
Problem Widened(const Problem& problem, Index states, Index actions) {
  const auto padded = [&](const Vector& own, double others) {
    Vector values = Vector::Constant(states, others);
    values.head(own.size()) = own;
    return values;
  };
  Problem wide = problem;
  wide.delay = 0;  // The filters hold it.
  wide.period = padded(problem.period, 0);
  wide.cost =
      Cost(Matrix::Identity(states, states), Matrix::Identity(actions, actions), wide.period);
  wide.state_min = padded(problem.state_min, 0);
  wide.state_max = padded(problem.state_max, 0);
  wide.limit_max = Vector::Constant(states, HUGE_VAL);
  wide.limit_min = -wide.limit_max;
  wide.action_max = wide.action_rate = Vector::Constant(actions, HUGE_VAL);
  wide.action_min = -wide.action_max;
  return wide;
}

// Each filter has its signal's.
Vector FilterRadii(const Problem& problem, const BankShape& shape) {
  const Region region(problem);
  Vector radii(shape.size());
  radii << region.state_radii().replicate(shape.reading_filters, 1),
      region.radii().tail(shape.actions).replicate(shape.action_filters, 1);
  return radii;
}

}  // namespace

BankShape LiftedShape(const Problem& problem) {
  BankShape shape = {problem.states(), problem.actions(), kLiftedReadingFilters, kActionFilters};
  while (LiftedSize(shape) > kLiftedStates && shape.action_filters > kFewFilters) {
    --(shape.action_filters > shape.reading_filters ? shape.action_filters : shape.reading_filters);
  }
  return shape;
}

bool CanLift(const Problem& problem) {
  return problem.disturbances() == 0 && LiftedSize(LiftedShape(problem)) <= kMostLiftedStates;
}

Lifting::Lifting(const Problem& problem)
    : problem_(problem),
      past_(LiftedShape(problem), 0),
      planned_(Widened(problem, LiftedSize(past_.shape()), problem.actions())),
      learned_(Widened(problem, problem.states(), past_.shape().size() + problem.actions())),
      known_(planned_.states(), planned_.states() + problem.actions()),
      input_(planned_.states(), problem.states()),
      reads_(problem.states() + learned_.actions(), known_.cols()),
      state_weights_(Matrix::Zero(planned_.states(), planned_.states())),
      action_weights_(problem.actions(), problem.actions()),
      inputs_(learned_.actions()),
      point_(known_.cols()) {
  const Index filters = past_.shape().size();
  const Vector radii = FilterRadii(problem, past_.shape());
  learned_.action_max.head(filters) = radii;
  learned_.action_min.head(filters) = -radii;
  learned_.cost.learn_free_action.assign(learned_.actions(), true);
  planned_.state_max.segment(problem.states(), filters) = kFilterRange * radii;
  planned_.state_min.segment(problem.states(), filters) = -kFilterRange * radii;
  FollowLimits();
  Retime(0);
}

void Lifting::FollowLimits() {
  const Index m = problem_.actions();
  learned_.state_min = planned_.state_min.head(problem_.states()) = problem_.state_min;
  learned_.state_max = planned_.state_max.head(problem_.states()) = problem_.state_max;
  learned_.action_min.tail(m) = planned_.action_min = problem_.action_min;
  learned_.action_max.tail(m) = planned_.action_max = problem_.action_max;
  // An action without limits is given the reach of the widest reading, at a scale per scale.
  const double reach = std::max((problem_.state_max - problem_.state_min).maxCoeff(), 1.0);
  for (Index j = 0; j < m; ++j) {
    const Index last = planned_.states() - m + j;
    const double min = problem_.action_min(j);
    const double max = problem_.action_max(j);
    planned_.state_min(last) = min > -HUGE_VAL ? min : std::min(max, 0.0) - reach;
    planned_.state_max(last) =
        std::max(max < HUGE_VAL ? max : std::max(min, 0.0) + reach, planned_.state_min(last) + 1);
  }
}

void Lifting::FollowProblem() {
  const Index n = problem_.states();
  const Index m = problem_.actions();
  const Cost& cost = problem_.cost;
  learned_.cost.setpoint = planned_.cost.setpoint.head(n) = cost.setpoint;
  learned_.cost.free_action.tail(m) = planned_.cost.free_action = cost.free_action;
  planned_.cost.setpoint.tail(m) = cost.free_action;
  FollowLimits();
  planned_.cost.learn_free_action = cost.learn_free_action;
  planned_.cost.idle_action = cost.idle_action;
  planned_.discount = problem_.discount;

  state_weights_.topLeftCorner(n, n) = cost.state_hessian() / 2;
  action_weights_ = cost.action_hessian() / 2;
  for (Index j = 0; j < m; ++j) {
    // The first filter of an action is its latest move.
    const Index move = n + past_.shape().action_at() + j;
    state_weights_(move, move) = cost.move_weights[j].value_or(action_weights_(j, j));
    if (!cost.learn_free_action[j]) continue;
    action_weights_.row(j) *= std::sqrt(kLevelShare);
    action_weights_.col(j) *= std::sqrt(kLevelShare);
  }
  planned_.cost.Reweigh(state_weights_, action_weights_);
  learned_.cost.Reweigh(state_weights_.topLeftCorner(n, n), learned_.cost.action_hessian() / 2);
}

// All three maps are linear, so each column is the step from a unit vector.
void Lifting::Retime(double time) {
  past_.Retime(time);
  const Index n = problem_.states();
  const Index m = problem_.actions();
  const Index size = planned_.states();
  for (Index k = 0; k < point_.size(); ++k) {
    point_ = Vector::Unit(point_.size(), k);
    reads_.col(k) << point_.head(n), Inputs(point_.head(size), point_.tail(m));
    point_.setZero();
    Finish(point_.head(n), known_.col(k));
  }
  for (Index i = 0; i < n; ++i) {
    Inputs(point_.head(size), point_.tail(m));
    point_(i) = 1;
    Finish(point_.head(n), input_.col(i));
    point_(i) = 0;
  }
}

const Vector& Lifting::Inputs(VectorView state, VectorView action) {
  past_.Rest(state.head(problem_.states()), state.tail(problem_.actions()));
  past_.filters() = state.segment(problem_.states(), past_.shape().size());
  past_.Act(action);
  inputs_ << past_.filters(), action;
  return inputs_;
}

void Lifting::Finish(VectorView readings, Eigen::Ref<Vector> next) {
  past_.See(readings);
  Pack(past_, next);
}

// The filters' ranges come from the actions' limits as they once were.
void Lifting::Transfer(Archive& archive) {
  double time = past_.time();
  archive.Number("time", time);
  archive.Array("min", planned_.state_min);
  archive.Array("max", planned_.state_max);
  Retime(time);
  FollowProblem();
}

}  // namespace wary
