// The parts of an RBF session, each against a closed form or finite differences.

#include <Eigen/Cholesky>
#include <cmath>
#include <functional>
#include <numbers>

#include "core/base/random.h"
#include "core/model/rbf/fit.h"
#include "core/model/rbf/noise_basis.h"
#include "core/model/rbf/rbf_model.h"
#include "core/model/rbf/review.h"
#include "core/policy/grid/grid.h"
#include "core/policy/path/solver.h"
#include "core/policy/planner/backup.h"
#include "core/policy/planner/local_regulator.h"
#include "core/policy/planner/terminals.h"
#include "gtest/gtest.h"

namespace wary {
namespace {

using std::numbers::pi;

// An angle and a speed within ±4, under one action within ±2.
Problem Swing() {
  Problem problem;
  problem.discount = 0.98;
  problem.state_max = Vector{{pi, 4}};
  problem.state_min = -problem.state_max;
  problem.action_max = Vector{{2.0}};
  problem.action_min = -problem.action_max;
  problem.action_rate = Vector{{HUGE_VAL}};
  problem.period = Vector{{2 * pi, 0}};
  problem.cost = Cost(Vector{{1, 0.1}}.asDiagonal(), Matrix{{0.1}}, problem.period);
  return problem;
}

// Not affine in the action.
Vector Swung(const Vector& x, double u) {
  return x + 0.1 * Vector{{x(1), std::sin(x(0)) - 0.2 * x(1) * x(1) + 2 * std::tanh(u)}};
}

// Teaches steps from all over the region, with noise of deviation `noise` × (1 + |u|) on the speed.
void Teach(RbfModel& model, int steps, double noise,
           const std::function<void(Vector&)>& stop = {}) {
  Random random(1);
  const auto within = [&](double bound) { return bound * (2 * random.Uniform() - 1); };
  for (int step = 0; step < steps; ++step) {
    const Vector state{{within(pi), within(4)}};
    const Vector action{{within(2)}};
    Vector next = Swung(state, action(0));
    next(1) += noise * (1 + std::abs(action(0))) * random.Symmetric();
    if (stop) stop(next);
    ASSERT_EQ(model.Learn(state, action, next), Lesson::kLearned);
    model.Refit();
  }
}

Matrix Differences(const std::function<Vector(const Vector&)>& function, const Vector& at,
                   double step = 1e-5) {
  Matrix jacobian(function(at).size(), at.size());
  for (Index j = 0; j < at.size(); ++j) {
    const Vector move = step * Vector::Unit(at.size(), j);
    jacobian.col(j) = (function(at + move) - function(at - move)) / (2 * step);
  }
  return jacobian;
}

Vector Gradient(const std::function<double(const Vector&)>& function, const Vector& at,
                double step = 1e-5) {
  const auto as_vector = [&](const Vector& z) { return Vector{{function(z)}}; };
  return Differences(as_vector, at, step).transpose();
}

testing::AssertionResult Near(const Matrix& actual, const Matrix& expected, double share) {
  if (expected.norm() > 0 && (actual - expected).norm() <= share * expected.norm()) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "\n" << actual << "\nis not\n" << expected;
}

// With a unit on every row, the network is the Gaussian process that it stands for.
class FitOfFewRows : public testing::Test {
 protected:
  static constexpr Index kRows = 14;

  FitOfFewRows() {
    Random random(2);
    for (Index row = 0; row < kRows; ++row) {
      const Vector z = Vector::NullaryExpr(3, [&] { return 1.5 * random.Symmetric(); });
      rows_.row(row) = Embedded(z);
      targets_(row) = std::sin(z(0) * z(2)) + 0.3 * z(1);
      variances_(row) = 1e-3 * (1 + random.Uniform());
    }
    Fit(kRows);
  }

  RbfRows Rows(Index count) const {
    return {rows_.topRows(count), targets_.head(count), variances_.head(count)};
  }

  void Fit(Index count) {
    network_.Reset(prior_mean_.transpose(), Vector::Constant(5, 0.5));
    fit_.Begin(network_, logs_, Vector::Ones(1), 1, kRows);
    while (!fit_.gathered(Rows(count))) fit_.Advance(Rows(count));
    EXPECT_TRUE(fit_.Finish(nullptr, network_));
    EXPECT_EQ(network_.units(), count);
  }

  double Variance(const Vector& inputs) {
    Vector variances(1);
    network_.Variances(inputs, variances);
    return variances(0);
  }

  double Mean(const Vector& inputs) {
    network_.Evaluate(inputs);
    return network_.mean()(0);
  }

  Vector Embedded(const Vector& z) const {
    Vector embedded(4);
    inputs_.Embed(z.head(2), z.tail(1), embedded);
    return embedded;
  }

  static Matrix Kernel(const Matrix& a, const Matrix& b, const Vector& logs) {
    const Vector lengths = Vector{{logs(0), logs(0), logs(1), logs(2)}}.array().exp();
    return Matrix::NullaryExpr(a.rows(), b.rows(), [&](Index i, Index j) {
      const Vector offset = (a.row(i) - b.row(j)).transpose().cwiseQuotient(lengths);
      return 0.25 * (1 + a.row(i).dot(b.row(j))) + std::exp(2 * logs(3) - offset.squaredNorm() / 2);
    });
  }
  Eigen::LLT<Matrix> Covariance(const Vector& logs) const {
    return Eigen::LLT<Matrix>(Kernel(rows_, rows_, logs) + Matrix(variances_.asDiagonal()));
  }
  Vector Unexpected() const { return targets_ - 0.2 * rows_.col(2); }

  Problem problem_ = Swing();
  RbfInputs inputs_{problem_};
  Matrix rows_{kRows, 4};
  Vector targets_ = Vector(kRows);
  Vector variances_ = Vector(kRows);
  Vector logs_{{0.1, -0.5, -0.2, -0.3}};
  Vector prior_mean_{{0, 0, 0, 0.2, 0}};
  RbfNetwork network_{4, 1, kRows};
  RbfFit fit_{inputs_, 1, kRows};
  Vector at_ = Embedded(Vector{{0.4, -1, 0.7}});
};

TEST_F(FitOfFewRows, PredictsAsTheGaussianProcess) {
  const Vector cross = Kernel(rows_, at_.transpose(), logs_);
  const Vector weights = Covariance(logs_).solve(cross);
  EXPECT_NEAR(Mean(at_), 0.2 * at_(2) + weights.dot(Unexpected()), 1e-9);
  EXPECT_NEAR(Variance(at_),
              Kernel(at_.transpose(), at_.transpose(), logs_)(0) - weights.dot(cross), 1e-9);
}

TEST_F(FitOfFewRows, GivesTheGradientOfTheEvidence) {
  const auto evidence = [&](const Vector& logs) {
    const Eigen::LLT<Matrix> covariance = Covariance(logs);
    return -Unexpected().dot(covariance.solve(Unexpected())) / 2 -
           covariance.matrixLLT().diagonal().array().log().sum();
  };
  RbfReview review(inputs_, 1, kRows);
  while (!review.done(network_)) review.Advance(Rows(kRows), network_);
  EXPECT_TRUE(Near(review.evidence_gradient(), Gradient(evidence, logs_), 1e-6));
}

// A second reading at a centre, where the units span the whole process.
TEST_F(FitOfFewRows, RefinesAsTheGaussianProcessWouldBeConditioned) {
  const Vector again = rows_.row(3);
  const auto covariance = [&](const Vector& a, const Vector& b) {
    const Vector cross = Kernel(rows_, b.transpose(), logs_);
    return Kernel(a.transpose(), b.transpose(), logs_)(0) -
           Kernel(rows_, a.transpose(), logs_).col(0).dot(Covariance(logs_).solve(cross));
  };
  const double gain = covariance(at_, again) / (covariance(again, again) + 1e-3);
  const double mean = Mean(at_) + gain * (2 - Mean(again));
  network_.Refine(again, Vector{{2.0}}, 1e-3);
  EXPECT_NEAR(Mean(at_), mean, 1e-8);
  EXPECT_NEAR(Variance(at_), covariance(at_, at_) - gain * covariance(at_, again), 1e-9);
}

TEST_F(FitOfFewRows, GivesTheGradientsOfTheMeanAndOfItsSpread) {
  const Vector of_mean = Gradient([&](const Vector& e) { return Mean(e); }, at_);
  const Vector of_samples = Gradient(
      [&](const Vector& e) {
        network_.Evaluate(e);
        return network_.sampled_variance();
      },
      at_);
  network_.Differentiate(at_);
  EXPECT_TRUE(Near(network_.jacobian().transpose(), of_mean, 1e-7));
  EXPECT_TRUE(Near(network_.sampled_variance_gradient().transpose(), of_samples, 1e-7));

  const auto spread = [&](const Vector& e) -> Vector { return network_.TangentSpread(e).row(0); };
  const Matrix expected = Differences(spread, at_);
  EXPECT_TRUE(Near(network_.TangentSpread(at_).bottomRows(4).transpose(), expected, 1e-7));
}

TEST(RbfNoiseBasis, GivesItsJacobian) {
  const Problem problem = Swing();
  const RbfNoiseBasis basis(problem, RbfInputs(problem));
  const auto features = [&](const Vector& inputs) {
    Vector values(basis.size());
    basis.Features(inputs, values);
    return values;
  };
  const Vector at{{0.6, 0.8, -0.3, 0.05}};
  Matrix jacobian(basis.size(), 4);
  basis.Jacobian(at, features(at), Matrix::Identity(basis.size(), basis.size()), jacobian);
  EXPECT_TRUE(Near(jacobian, Differences(features, at), 1e-7));
}

class TaughtModel : public testing::Test {
 protected:
  TaughtModel() { Teach(model_, 300, 0.003); }

  LocalModel At(const Vector& point) {
    LocalModel local(2, 1, model_.noise_terms(), 1);
    local.point = point;
    model_.Linearise(local);
    return local;
  }

  Problem problem_ = Swing();
  RbfModel model_{problem_};
  Vector point_{{0.7, -1.2, 0.5}};
};

TEST_F(TaughtModel, GivesTheJacobiansOfItsMeanAndItsNoise) {
  const LocalModel local = At(point_);
  EXPECT_TRUE(Near(local.mean, Swung(point_.head(2), point_(2)), 0.01));
  EXPECT_TRUE(
      Near(local.jacobian, Differences([&](const Vector& z) { return At(z).mean; }, point_), 1e-6));
  const auto factors = [&](const Vector& z) -> Vector { return At(z).noise.factors.reshaped(); };
  EXPECT_TRUE(Near(local.noise.jacobians, Differences(factors, point_), 1e-6));
}

TEST_F(TaughtModel, KnowsHowWellItKnowsTheActionsEffect) {
  const LocalModel local = At(point_);
  const double error = local.jacobian(1, 2) - 0.2 / std::pow(std::cosh(point_(2)), 2);
  const double doubt = local.ignorance.jacobians(1, 2);
  EXPECT_LT(std::abs(error), 3 * doubt);
  EXPECT_LT(doubt, 0.02);
}

TEST_F(TaughtModel, WrapsAPeriodicState) {
  const Vector turn{{2 * pi, 0, 0}};
  EXPECT_TRUE(Near(At(point_ + turn).mean - turn.head(2), At(point_).mean, 1e-9));
}

// With a quadratic critic, C has a closed form.
TEST_F(TaughtModel, GivesABackupThatSolvesBothTheorems) {
  const Matrix slope{{30, 8}, {8, 12}};
  Vector next(2);
  Backup backup(problem_, model_, problem_.cost.free_action);
  const auto cost = [&](const Vector& z) {
    model_.Step(z.head(2), z.tail(1), next);
    return backup.StageCost(z.head(2), z.tail(1)) +
           problem_.discount *
               (next.dot(slope * next) + (slope * model_.Noise()).trace() +
                slope.diagonal().dot(model_.Doubt()->cwiseAbs2())) /
               2;
  };
  Vector point{{0.3, -0.3, 0}};
  Matrix law = Matrix::Zero(1, 3);
  Matrix miss = law;
  for (int round = 0; round < 60; ++round) {
    backup.Linearise(point.head(2), point.tail(1));
    backup.next().costate = slope * backup.model().mean;
    backup.next().slope = slope;
    point.tail(1) = backup.ActorTarget(problem_.action_min, problem_.action_max, slope).action;
    backup.UpdateLaw(law, miss);
  }
  const Vector gradient = Gradient(cost, point);
  EXPECT_NEAR(gradient(2), 0, 1e-6);
  EXPECT_TRUE(Near(backup.CriticTarget().costate, gradient.head(2), 1e-6));
  EXPECT_LT(miss.norm(), 1e-6);
}

TEST_F(TaughtModel, GivesAPathWhoseCostateIsTheGradientOfItsCost) {
  problem_.method = Method::kConventional;
  const Region region(problem_);
  LocalRegulator near_rest(problem_, region, model_);
  Terminals terminals(problem_);
  for (int round = 0; round < 5; ++round) near_rest.Rehearse(100);
  const World world = {problem_, region, model_, near_rest, terminals};
  CriticNetwork network(world);
  PathSolver solver(world, network);
  const Path unguided(2, 1);
  const auto cost = [&](const Vector& state) {
    Path path(2, 1);
    solver.Follow(state, unguided, 0, path);
    for (int sweep = 0; sweep < 40; ++sweep) solver.Improve(path);
    return path.cost;
  };
  const Vector state{{1.2, 0.3}};
  // The cost jumps where the path's length changes, so the median of many differences is taken.
  Matrix slopes(21, 2);
  for (int k = 0; k < 21; ++k) slopes.row(k) = Gradient(cost, state, 0.001 * (k + 1));
  for (auto column : slopes.colwise()) std::sort(column.begin(), column.end());
  const Vector expected = slopes.row(10);
  cost(state);
  // A path ends once 0.3% of its cost remains, and leaves that part to the regulator.
  EXPECT_TRUE(Near(solver.costate(), expected, 2e-2));
}

double WorstError(RbfModel& model) {
  Prediction prediction(2);
  double worst = 0;
  for (int k = -10; k <= 10; ++k) {
    const Vector state{{0.3 * k, 2.5 * std::cos(k)}};
    model.Predict(state, Vector{{std::sin(2 * k)}}, prediction);
    worst = std::max(worst, (prediction.mean - Swung(state, std::sin(2 * k))).norm());
  }
  return worst;
}

// The stop takes up to 0.6 off about one step in twenty.
TEST(RbfModel, IsNotBentByAHardStopInsideTheRegion) {
  const Problem problem = Swing();
  RbfModel model(problem);
  Teach(model, 300, 0, [](Vector& next) { next(1) = std::min(next(1), 3.3); });
  EXPECT_LT(WorstError(model), 0.02);
}

TEST(RbfModel, ForeseesAHardStopAtTheEdgeOfTheRegion) {
  const Problem problem = Swing();
  RbfModel model(problem);
  Teach(model, 200, 0, [](Vector& next) { next(1) = std::max(next(1), -4.0); });
  Prediction prediction(2);
  model.Predict(Vector{{-1, -3.9}}, Vector{{-1.0}}, prediction);
  EXPECT_EQ(prediction.mean(1), -4);
  EXPECT_LT(WorstError(model), 0.005);
}

TEST(RbfModel, KeepsWhatItKnowsThroughALongRestAndAFalseAlarm) {
  const Problem problem = Swing();
  RbfModel model(problem);
  Teach(model, 200, 0);
  Random random(3);
  for (int step = 0; step < 2500; ++step) {
    const Vector z = Vector::NullaryExpr(3, [&] { return 0.01 * random.Symmetric(); });
    ASSERT_EQ(model.Learn(z.head(2), z.tail(1), Swung(z.head(2), z(2))), Lesson::kLearned);
  }
  EXPECT_FALSE(model.Forget(5));
  EXPECT_LT(WorstError(model), 0.005);
}

TEST(RbfModel, FindsNoCurveOffsetOrVaryingNoiseInChance) {
  const Problem problem = Swing();
  RbfModel model(problem);
  Random random(4);
  for (int step = 0; step < 300; ++step) {
    const Vector z = Vector::NullaryExpr(3, [&] { return random.Symmetric(); });
    const Vector next{{z(0), 0.9 * z(1) + 0.2 * z(2) + 0.05 * random.Symmetric()}};
    ASSERT_EQ(model.Learn(z.head(2), z.tail(1), next + 0.05 * random.Symmetric() * Vector{{1, 0}}),
              Lesson::kLearned);
  }
  const auto at = [&](double action) {
    Prediction prediction(2);
    model.Predict(Vector::Zero(2), Vector{{action}}, prediction);
    return prediction;
  };
  // Each bound is a small part of its estimate's standard error.
  EXPECT_NEAR(at(0).mean(1), 0, 2e-4);
  EXPECT_NEAR(at(2).mean(1) + at(-2).mean(1), 0, 1e-3);
  EXPECT_NEAR(at(2).noise_covariance(1, 1) / at(0).noise_covariance(1, 1), 1, 0.02);
  EXPECT_NEAR(at(2).mean(1), 0.4, 0.03);
}

// Sets the first number of the error model's gradient to infinity.
class Spoiler : public Archive {
  void Numbers(std::string_view name, std::span<double> values) override {
    if (name == "slope") values[0] = HUGE_VAL;
  }
  void Integer(std::string_view /*name*/, std::int64_t& /*value*/, std::int64_t /*min*/,
               std::int64_t /*max*/) override {}
  void Enter(std::string_view /*name*/) override {}
  void Leave() override {}
};

TEST_F(TaughtModel, CountsAnUndoneNoiseRefitOnce) {
  EXPECT_EQ(model_.TakeUndone(), 0);
  Spoiler spoiler;
  model_.Transfer(spoiler);
  Teach(model_, 50, 0.003);
  EXPECT_EQ(model_.TakeUndone(), 1);
  EXPECT_EQ(model_.TakeUndone(), 0);
  EXPECT_TRUE(At(point_).noise.factors.allFinite());
}

TEST(Grid, ReproducesAQuadraticAndItsDerivativesInsideAndOut) {
  const Grid::Square slope{{3, 1}, {1, 2}};
  Grid grid(Swing());
  for (int pass = 0; pass < 2; ++pass) {
    for (Index unit = 0; unit < grid.size(); ++unit) {
      const Grid::Point centre = grid.Centre(unit);
      grid.Set(unit, 5 + centre.dot(slope * centre) / 2, slope * centre);
    }
  }
  grid.SetTerminalCost(Grid::Point::Zero(), slope);
  const auto critic = [&](const Vector& state) {
    Grid::Critic sum;
    grid.Accumulate(state, 1, sum);
    return sum;
  };
  for (const Vector& state : {Vector{{0.21, -0.37}}, Vector{{-1.9, 2.8}}, Vector{{1.1, 4.7}}}) {
    const Grid::Critic here = critic(state);
    EXPECT_NEAR(here.value, 5 + state.dot(slope * state) / 2, 2e-3);
    EXPECT_TRUE(Near(here.costate, slope * state, 3e-3));
    EXPECT_TRUE(Near(here.slope, slope, 1e-9));
    EXPECT_TRUE(
        Near(here.costate, Gradient([&](const auto& x) { return critic(x).value; }, state), 0.01));
    EXPECT_NEAR(critic(state + Vector{{-4 * pi, 0}}).value, here.value, 1e-9);
  }
}

TEST(Terminals, StayWhereTheyWereWhenARangeMoves) {
  Problem problem = Swing();
  Terminals terminals(problem);
  terminals.Survive(Vector{{0, 1}});
  terminals.Add(Vector{{0, 2}});
  problem.state_max(1) = 12;
  EXPECT_TRUE(terminals.Contains(Vector{{0, 2.1}}));
  EXPECT_FALSE(terminals.Contains(Vector{{0, 1.9}}));
}

TEST(Terminals, FindTheThresholdThatEndedAnEpisode) {
  const Problem problem = Swing();
  Terminals terminals(problem);
  terminals.Survive(Vector{{-1, -1}});
  terminals.Survive(Vector{{0.9, 1}});
  terminals.Add(Vector{{1, 2}});
  EXPECT_TRUE(terminals.Contains(Vector{{1.5, 3}}));
  EXPECT_FALSE(terminals.Contains(Vector{{1.5, 0}}));
  terminals.Survive(Vector{{0, 3}});
  EXPECT_TRUE(terminals.Contains(Vector{{1.5, 0}}));
  EXPECT_FALSE(terminals.Contains(Vector{{0.95, 3}}));

  LocalCritic critic(2);
  const auto value = [&](const Vector& state) {
    terminals.Critic(state, critic);
    return critic.value;
  };
  const Vector state{{1.5, 2}};
  const Vector expected = Gradient(value, state);
  EXPECT_NEAR(value(state), (1.5 * 1.5 + 0.1 * 2 * 2) / (1 - problem.discount), 1e-9);
  EXPECT_TRUE(Near(critic.costate, expected, 1e-8));
}

}  // namespace
}  // namespace wary
