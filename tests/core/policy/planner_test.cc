// The planners on an affine model, where the answers are known.

#include <cmath>
#include <memory>

#include "core/base/random.h"
#include "core/model/affine/affine_model.h"
#include "core/policy/grid/grid_planner.h"
#include "core/policy/path/path_planner.h"
#include "core/policy/path/solver.h"
#include "core/policy/planner/explorer.h"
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
    planner->Decide(state, spring.problem.action_min, spring.problem.action_max, Matrix(2, 0),
                    decision);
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
  CriticNetwork network(spring.world());
  PathSolver solver(spring.world(), network);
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

TEST(CriticNetwork, LearnsRiccatisCostToGoAlongAPath) {
  LearnedSpring spring(0);
  spring.problem.method = Method::kConventional;
  spring.problem.action_min(0) = -(spring.problem.action_max(0) = 1e3);
  for (int round = 0; round < 300; ++round) spring.near_rest.Rehearse(100);
  const Matrix value =
      SolveRiccati(spring.plant, {Matrix::Identity(2, 2), Matrix{{0.1}}})->cost_to_go;
  CriticNetwork network(spring.world());
  PathSolver solver(spring.world(), network);
  const Vector start{{3, 1}};
  const Index place = network.Admit(start);
  Path& path = network.path(place);
  solver.Follow(start, Path(2, 1), 0, path);
  for (int sweep = 0; sweep < 10; ++sweep) solver.Improve(path);
  ASSERT_TRUE(path.arrives);

  const Vector state = path.centres.col(2) + Vector{{0.01, -0.01}};
  LocalCritic critic(2);
  critic.value = HUGE_VAL;
  EXPECT_FALSE(network.Lower(state, critic)) << "it is not yet trained";
  solver.Train(path, network.critics(place));
  ASSERT_TRUE(network.Lower(state, critic));
  EXPECT_NEAR(critic.value / state.dot(value * state), 1, 0.03);
  EXPECT_LT((critic.costate - 2 * value * state).norm(), 0.1 * critic.costate.norm());

  critic.value = start.dot(value * start);
  EXPECT_FALSE(network.Lower(-start, critic)) << "it knows nothing of the other side";
  network.Distrust();
  critic.value = HUGE_VAL;
  EXPECT_FALSE(network.Lower(state, critic));
}

// A plant that stays at x = (2, 0) as far as the model knows, which doubts the first state's change
// by this much for each unit of action. The second state sums `pull` times the first's move from
// there. Returns how many of 1,000 steps are on an excursion.
int StepsOfExcursions(double doubt, double limit_max = HUGE_VAL, double pull = 0) {
  struct Still final : Model {
    void Step(VectorView state, VectorView action, Eigen::Ref<Vector> next) override {
      next = state;
      next(1) += pull * (state(0) - 2);
      deviations(0) = doubt * std::abs(action(0));
    }
    const Vector* Doubt() override { return &deviations; }
    void Predict(VectorView, VectorView, Prediction&) override {}
    Lesson Learn(VectorView, VectorView, VectorView) override { return Lesson::kLearned; }
    void Refit() override {}
    void Converge() override {}
    bool Forget(std::int64_t) override { return false; }
    void Guess(MatrixView) override {}
    const Matrix& Noise() override { return noise; }
    void Linearise(LocalModel& local) override { local.jacobian << 1, 0, 0, pull, 1, 0; }
    Index noise_terms() const override { return 0; }
    std::int64_t age() const override { return 0; }
    const Vector& residual() const override { return deviations; }
    double novelty() const override { return 0; }
    const Vector& motion() const override { return deviations; }
    std::int64_t TakeUndone() override { return 0; }
    void Save(Record&) override {}
    void Load(const Record&) override {}
    void Transfer(Archive&) override {}

    double doubt = 0, pull = 0;
    Vector deviations = Vector::Zero(2);
    Matrix noise = Matrix::Zero(2, 2);
  } model;
  model.doubt = doubt;
  model.pull = pull;
  Problem problem = LearnedSpring::Pose();
  problem.limit_min = Vector::Constant(2, -HUGE_VAL);
  problem.limit_max = Vector::Constant(2, limit_max);
  const Region region(problem);
  LocalRegulator near_rest(problem, region, model);
  Terminals terminals(problem);
  Explorer explorer({problem, region, model, near_rest, terminals});
  int steps = 0;
  for (int step = 0; step < 1000; ++step) {
    Vector action = Vector::Zero(1);
    if (!explorer.Explore(Vector{{2, 0}}, Standing::kLost, action)) continue;
    ++steps;
    EXPECT_GE(step, 100) << "the planner has its chance first";
    EXPECT_LE(std::abs(action(0)), 10);
  }
  return steps;
}

// Three deviations over 30 steps of a full action come to 900 times the doubt. Halving the cost
// takes 0.6, and the range ends 2 away.
TEST(Explorer, GoesOnlyWhereIgnoranceCouldPayAndIsSafe) {
  EXPECT_GT(StepsOfExcursions(2e-3), 100);
  EXPECT_EQ(StepsOfExcursions(5e-4), 0);
  EXPECT_EQ(StepsOfExcursions(2e-3, /*limit_max=*/2.3), 0);
  EXPECT_EQ(StepsOfExcursions(10), 0);
}

// An error of 0.6 that builds up over 30 steps sums to about 18 at a pull of 2, and the range ends
// 4 away.
TEST(Explorer, HeedsTheRangeOfAStateThatSumsTheDoubtfulOne) {
  EXPECT_EQ(StepsOfExcursions(2e-3, HUGE_VAL, /*pull=*/-2), 0);
  EXPECT_GT(StepsOfExcursions(2e-3, HUGE_VAL, /*pull=*/-1e-3), 100);
}

}  // namespace
}  // namespace wary
