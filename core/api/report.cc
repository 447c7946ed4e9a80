#include "core/api/report.h"

#include <algorithm>

#include "core/api/state_space.h"
#include "core/riccati.h"

namespace wary {
namespace {

// The map whose value at `point` is `value`, both in Problem's coordinates, plus `origin`.
AffineMap ToAffineMap(MatrixView jacobian, VectorView value, const Vector& point,
                      const Vector& origin, const Units& units) {
  const Index n = jacobian.rows();
  Vector user_zero(point.size());
  user_zero << -units.states.origin.cwiseQuotient(units.states.scale),
      -units.actions.origin.cwiseQuotient(units.actions.scale);
  const Vector offset =
      origin + units.states.scale.cwiseProduct(value + jacobian.lazyProduct(user_zero - point));
  return {MapToUser(jacobian.leftCols(n), units.states, units.states),
          MapToUser(jacobian.rightCols(point.size() - n), units.states, units.actions),
          {offset.begin(), offset.end()}};
}

// Each filter is in the units of its signal.
Memory DescribeMemory(const MemoryLearner& learner, const StateSpace& plant, const Units& units) {
  const BankShape& shape = learner.model().past().shape();
  const Index size = shape.size();
  const Index m = shape.actions;
  Axes filters = {Vector::Zero(size), Vector(size)};
  filters.scale << units.states.scale.replicate(shape.reading_filters, 1),
      units.disturbances.scale.replicate(shape.reading_filters, 1),
      units.actions.scale.replicate(shape.action_filters, 1);
  const Realisation& known = learner.policy().plant();
  return {.filter = {.size = static_cast<int>(size),
                     .transition = MapToUser(known.filter(), filters, filters),
                     .from_reading = MapToUser(plant.input.topRows(size), filters, units.states),
                     .from_action = MapToUser(known.from_action(), filters, units.actions)},
          .effect = MapToUser(plant.readings(plant.a).leftCols(size), units.states, filters),
          .last_action_effect =
              MapToUser(plant.readings(plant.a).rightCols(m), units.states, units.actions),
          .memory_gain = MapToUser(plant.gain.leftCols(size), units.actions, filters),
          .last_action_gain = MapToUser(plant.gain.rightCols(m), units.actions, units.actions)};
}

// To the `causes`, whose first effect is `move`.
std::vector<Response> Responses(const StateSpace& plant, const Matrix& move, int delay,
                                const Axes& states, const Axes& causes) {
  std::vector<Response> responses = StepResponses(plant, move);
  const Index m = move.cols();
  for (Index k = 0; k < std::ssize(responses); ++k) {
    Response& response = responses[k];
    response.dead_steps += delay;
    if (!response.gain) continue;
    response.gain = states.SpreadToUser(k / m, *response.gain / causes.scale(k % m));
    *response.settling_steps += delay;
  }
  return responses;
}

// The model in charge at its steady state, where one without memory is `model`, under `gain`.
StateSpace Linearised(const Learner& learner, const LocalModel& model, const Matrix& gain) {
  if (learner.curved_leads())
    return ToStateSpace(*learner.curved(), learner.curved()->lifted_tangent().model);
  return learner.remembers() ? ToStateSpace(*learner.memory(), false) : ToStateSpace(model, gain);
}

}  // namespace

void Describe(const Learner& learner, const Matrix& gain, int delay, const Units& units,
              Report& report) {
  const Tangent learned = learner.tangent();
  const Vector& steady_point = learned.steady_point;
  const Index n = gain.cols();
  const Index m = gain.rows();
  LocalModel model = learned.model;
  if (learner.affine_leads()) {
    // The regulator's own view leaves out what does not bear on the cost.
    model = LocalModel(n, m, model.noise.terms(), 0, model.disturbance.size());
    model.point = learned.model.point;
    learner.model().Linearise(model);
  }
  LinearPlant plant;
  plant.a = model.jacobian.leftCols(n);
  plant.b = model.jacobian.rightCols(m);
  report.model = ToAffineMap(model.jacobian, model.mean, model.point, units.states.origin, units);
  for (Index k = 0; k < model.noise.terms(); ++k) {
    const auto jacobian = model.noise.jacobian(k);
    plant.noise_terms.push_back({jacobian.leftCols(n), jacobian.rightCols(m)});
    report.noise_terms.push_back(
        ToAffineMap(jacobian, model.noise.factors.col(k), model.point, Vector::Zero(n), units));
  }
  report.additive_covariance.resize(n * n);
  units.states.CovarianceToUser(model.additive_covariance, report.additive_covariance);

  report.gain = MapToUser(gain, units.actions, units.states);
  report.steady_state.resize(n);
  units.states.ToUser(steady_point.head(n), report.steady_state);
  report.steady_action.resize(m);
  units.actions.ToUser(steady_point.tail(m), report.steady_action);
  const auto per_scale = units.actions.scale.cwiseInverse().asDiagonal();
  const Matrix curvature = per_scale * learned.curvature * per_scale;
  report.action_curvature.assign(curvature.data(), curvature.data() + curvature.size());

  const bool remembers = learner.remembers();
  const StateSpace space = Linearised(learner, model, gain);
  report.responses = Responses(space, space.b, remembers ? 0 : delay, units.states, units.actions);
  report.disturbance_responses =
      Responses(space, space.by_disturbance, 0, units.states, units.disturbances);
  if (learner.memory_answers()) report.memory = DescribeMemory(*learner.memory(), space, units);
  report.stability_margin =
      1 - std::fmin(remembers ? MotionGrowth(space) : SecondMomentGrowth(plant, gain), 1e300);
}

}  // namespace wary
