// The planners on an affine model, where the answers are known.

#include <cmath>
#include <memory>

#include "core/base/random.h"
#include "core/model/affine/affine_model.h"
#include "core/policy/grid/grid_planner.h"
#include "core/policy/path/path.h"
#include "core/policy/path/path_planner.h"
#include "core/policy/planner/planned_policy.h"
#include "core/riccati.h"
#include "gtest/gtest.h"

namespace wary {
namespace {

// A spring whose actuator's gain is 1 ± `gain_noise`, and a model that has seen it.
struct LearnedSpring {
  static Problem Pose() {
    Problem problem;
    problem.period = Vector::Zero(2);
    problem.cost = Cost(Matrix::Identity(2, 2), Matrix{{0.1}}, problem.period);
    problem.state_max = Vector::Constant(2, 4);
    problem.state_min = -problem.state_max;
    problem.action_max = Vector{{10.0}};
    problem.action_min = -problem.action_max;
    problem.action_rate = Vector{{HUGE_VAL}};
    return problem;
  }

  explicit LearnedSpring(double gain_noise) {
    plant.noise_terms = {{Matrix::Zero(2, 2), gain_noise * plant.b}};
    Random random(1000);
    const auto draw = [&](Index size) {
      return Vector(Vector::NullaryExpr(size, [&] { return random.Symmetric(); }));
    };
    for (int step = 0; step < 4000; ++step) {
      const Vector state = draw(2);
      const Vector action = draw(1);
      model.Learn(state, action,
                  plant.a * state + plant.b * action * (1 + gain_noise * random.Symmetric()) +
                      0.05 * draw(2));
      model.Solve();
      model.Refit();
    }
    model.Converge();
  }

  World world() { return {problem, region, model, near_rest, terminals}; }

  LinearPlant plant = {Matrix{{0.95, 0.2}, {-0.1, 0.9}}, Vector{{0.05, 0.5}}};
  Problem problem = Pose();
  Region region{problem};
  AffineModel model{problem};
  LocalRegulator near_rest{problem, region, model};
  Terminals terminals{problem};
};

// Returns the largest error of the action, as a share of the largest action.
double ErrorBesideRiccati(LearnedSpring& spring, MakePlanner make) {
  const std::unique_ptr<Planner> planner = make(spring.world());
  const Matrix gain = SolveRiccati(spring.plant, {Matrix::Identity(2, 2), Matrix{{0.1}}})->gain;
  for (int step = 0; step < 600; ++step) planner->Rehearse(Vector{{1, 1}}, step == 0, 1);
  Decision decision(2, 1);
  double worst = 0;
  for (int k = 0; k < 8; ++k) {
    const Vector state{{1.5 * std::cos(k), 1.5 * std::sin(k)}};
    for (int step = 0; step < 10; ++step) planner->Rehearse(state, false, 1);
    planner->Decide(state, spring.problem.action_min, spring.problem.action_max, decision);
    worst = std::max(worst, (decision.action - gain * state).norm() / (1.5 * gain.norm()));
  }
  return worst;
}

// The regulator has not rehearsed, so it cannot give the answer away.
TEST(Planners, AgreeWithRiccatiOnAnAffineModel) {
  LearnedSpring spring(0);
  EXPECT_LT(ErrorBesideRiccati(spring, MakeGridPlanner), 0.05);  // A cell is a sixth of the state.
  EXPECT_LT(ErrorBesideRiccati(spring, MakePathPlanner), 0.03);
}

// A gain that ignored this noise would be twice too large.
TEST(Planners, AgreeWithRiccatiWhereTheActuatorIsNoisy) {
  LearnedSpring spring(1);
  for (int round = 0; round < 5; ++round) spring.near_rest.Rehearse(100);
  EXPECT_LT(ErrorBesideRiccati(spring, MakeGridPlanner), 0.08);
  EXPECT_LT(ErrorBesideRiccati(spring, MakePathPlanner), 0.08);
}

// With the regulator's critic far from the path's own, two prices of noise would disagree.
TEST(Path, IsSweptAndSearchedOnOneObjective) {
  LearnedSpring spring(1);
  PathSolver solver(spring.world());
  const Path unguided(2, 1);
  const auto best = [&](const Vector& state) {
    Path path(2, 1);
    solver.Follow(state, unguided, 0, path);
    for (int sweep = 0; sweep < 40; ++sweep) solver.Improve(path);
    return path;
  };
  const Vector state{{2, 1}};
  const Path path = best(state);
  const Vector costate = solver.costate();
  for (const double sign : {-1, 1}) {
    Path moved(2, 1);
    Path guide = path;
    guide.law(0)(0, 0) += 0.1 * sign;
    solver.Follow(state, guide, 0, moved);
    EXPECT_GT(moved.cost, path.cost);
  }
  for (Index i = 0; i < 2; ++i) {
    const Vector move = 0.2 * Vector::Unit(2, i);
    EXPECT_NEAR((best(state + move).cost - best(state - move).cost) / 0.4, costate(i),
                0.02 * costate.norm());
  }
}

}  // namespace
}  // namespace wary
