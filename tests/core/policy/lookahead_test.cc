// The lookahead on known plants without noise, against an interior-point solver. That works on the
// open loop's states and actions, and finds its terminal cost by plain value iteration.

#include "core/policy/lookahead/lookahead.h"

#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include "client/plants/plant.h"
#include "core/riccati.h"
#include "gtest/gtest.h"
#include "tests/benchmarks/quadratic_program.h"

namespace wary {
namespace {

using bench::QuadraticProgram;

// x' = a x + b u + e d + offset, which rests at the Problem's setpoint and free action if d is 0.
class KnownProblem final : public Predictor {
 public:
  // `tightness` is the chance of each bound, cost and preview.
  KnownProblem(std::uint64_t seed, double tightness)
      : random_(PrivateStream(seed)), tightness_(tightness) {
    n_ = 1 + static_cast<Index>(seed % 4);
    m_ = std::min(n_, 1 + static_cast<Index>(seed / 4 % 3));
    DrawPlantAndCost();
    DrawBounds();
    const Index rows = 1 + static_cast<Index>(random_() % 20);
    if (Maybe()) setpoints_ = Draw(n_, rows).colwise() + problem.cost.setpoint;
    if (Maybe()) prices_ = Draw(m_, rows / 2 + 1);
    if (Maybe()) {
      band_mins_ = (Draw(n_, rows) / 4).colwise() + problem.cost.setpoint;
      band_maxes_ = band_mins_.array() + 0.5;
      band_mins_.array() -= 0.5;
    }
    disturbances_ = Draw(2, Maybe() ? rows : 1) / 2;
    problem.disturbance = disturbances_.col(0);
    state = problem.cost.setpoint + Draw(n_, 1);
    last_action = problem.cost.free_action + Draw(m_, 1);
    last_action = last_action.cwiseMax(problem.action_min).cwiseMin(problem.action_max);
  }

  void Predict(VectorView now, VectorView action, Prediction& prediction) override {
    prediction.mean = a_ * now + b_ * action + Push(0);
  }

  void Describe(Outlook& outlook) const {
    const auto [cost_to_go, gain] = SolveRiccati({.a = a_, .b = b_}, weights_).value();
    const Matrix identity = Matrix::Identity(m_, m_);
    outlook.action_offset.rightCols(2 * m_) << identity, identity;
    outlook.jacobian << a_, b_, b_, outlook.action_offset;
    outlook.input.setIdentity();
    outlook.by_disturbance.topRows(n_) = e_;
    outlook.gain << gain, -identity;
    outlook.curvature = 2 * (weights_.action + b_.transpose() * cost_to_go * b_);
    outlook.disturbance_costate.topRows(n_) = 2 * cost_to_go * e_;
    outlook.caution.setZero();
    outlook.caution.diagonal().tail(m_) = 2 * move_weights_;
    outlook.own_law = !move_weights_.isZero() || problem.cost.HasBand(0);
    outlook.origin << problem.cost.setpoint, problem.cost.free_action;
    outlook.disturbance.setZero();
  }

  // Plans from the present state.
  bool Plan(Lookahead& lookahead, Course& course) {
    const auto rows = [](const Matrix& values) { return std::span(values.data(), values.size()); };
    Prospect prospect(problem);
    prospect.Show(
        {rows(setpoints_), rows(disturbances_), rows(band_mins_), rows(band_maxes_), rows(prices_)},
        now_);
    Outlook& outlook = lookahead.outlook();
    outlook.state << state, last_action;
    outlook.state -= outlook.origin;
    const Vector lower = problem.action_min.cwiseMax(last_action - problem.action_rate);
    const Vector upper = problem.action_max.cwiseMin(last_action + problem.action_rate);
    const Eigen::ArrayX2d margins = Eigen::ArrayX2d::Constant(n_, 2, 3);
    return lookahead.Plan(
        {state, last_action, lower, upper, prospect, *this, margins, Vector::Ones(margins.rows())},
        course);
  }

  void Apply(const Vector& action) {
    state = a_ * state + b_ * action + Push(0);
    last_action = action;
    ++now_;
    problem.disturbance = Ahead(disturbances_, 0, {});
  }

  // The best first action, if the limits can be kept.
  Vector BestAction(Index steps) const {
    QuadraticProgram program = Motion(steps);
    for (Index k = 0; k < steps; ++k) {
      program.AddForm(Variables(k, n_ + 2 * m_), Stage(k));
      const Vector band_min = Ahead(band_mins_, k + 1, problem.cost.band_min);
      const Vector band_max = Ahead(band_maxes_, k + 1, problem.cost.band_max);
      if (problem.cost.HasBand(0))
        program.AddBand({{StateAt(k + 1)}}, band_min(0), band_max(0), weights_.state(0, 0));
      for (Index i = 0; i < n_; ++i)
        program.Constrain({{StateAt(k + 1) + i}}, problem.limit_min(i), problem.limit_max(i));
    }
    program.AddForm(Variables(steps, n_ + m_), CostToGoFrom(steps));
    return Solved(program).segment(ActionAt(0), m_);
  }

  // The least sum of squared excesses over the limits, given the first action unless it is empty.
  double LeastExcess(Index steps, const Vector& first = {}) const {
    QuadraticProgram program = Motion(steps);
    for (Index j = 0; j < first.size(); ++j)
      program.Constrain({{ActionAt(0) + j}}, first(j), first(j));
    for (Index k = 1; k <= steps; ++k) {
      // Of the plans that are as good, one must be best.
      for (Index j = 0; j < m_; ++j)
        program.AddForm({ActionAt(k - 1) + j}, Matrix{{1e-8, 0}, {0, 0}});
      for (Index i = 0; i < n_; ++i) {
        if (!problem.HasLimit(i)) continue;
        program.AddBand({{StateAt(k) + i}}, problem.limit_min(i), problem.limit_max(i), 1);
      }
    }
    const Vector solution = Solved(program);
    return solution.tail(solution.size() - StateAt(steps + 1)).squaredNorm();
  }

  Problem problem;
  Vector state, last_action;

 private:
  bool Maybe() { return std::bernoulli_distribution(tightness_)(random_); }
  double Between(double min, double max) {
    return std::uniform_real_distribution(min, max)(random_);
  }
  Matrix Draw(Index rows, Index columns) {
    return Matrix::NullaryExpr(rows, columns, [&] { return Between(-1.5, 1.5); });
  }

  void DrawPlantAndCost() {
    const bool banded = Maybe() && Maybe();
    a_ = Draw(n_, n_);
    b_ = Draw(n_, m_) / 2 + Matrix::Identity(n_, m_);
    e_ = Draw(n_, 2) / 2;
    a_ *= Between(0.4, banded ? 0.95 : 1.05) /
          std::sqrt(SecondMomentGrowth({.a = a_, .b = b_}, Matrix::Zero(m_, n_)));
    const Matrix coupling = Draw(m_, m_) / 3;
    weights_ = {Matrix((Draw(n_, 1).array().abs() + 0.1).matrix().asDiagonal()),
                coupling * coupling.transpose() + Between(0.05, 1) * Matrix::Identity(m_, m_)};
    problem.period = Vector::Zero(n_);
    Cost& cost = problem.cost = Cost(weights_.state, weights_.action, problem.period);
    cost.setpoint = Draw(n_, 1);
    cost.free_action = Draw(m_, 1);
    cost.learn_free_action.assign(m_, Maybe());
    offset_ = cost.setpoint - a_ * cost.setpoint - b_ * cost.free_action;
    move_weights_ = Maybe() ? Vector(Draw(m_, 1).cwiseAbs()) : Vector::Zero(m_);
    if (Maybe()) cost.price = Draw(m_, 1);
    if (!banded) return;
    cost.band_min(0) = cost.setpoint(0) - Between(0, 0.5);
    cost.band_max(0) = cost.setpoint(0) + Between(0, 0.5);
  }

  void DrawBounds() {
    const auto reach = [&](Index size, double least, double most) -> Vector {
      return Vector::NullaryExpr(size, [&] { return Maybe() ? Between(least, most) : HUGE_VAL; });
    };
    problem.action_min = problem.cost.free_action - reach(m_, 0.3, 1.5);
    problem.action_max = problem.cost.free_action + reach(m_, 0.3, 1.5);
    problem.action_rate = reach(m_, 0.2, 1);
    // With more limited states than actions, few problems would be feasible.
    problem.limit_min = problem.cost.setpoint - reach(n_, 0.2, 1.5);
    problem.limit_max = problem.cost.setpoint + reach(n_, -0.1, 1);
    problem.limit_min.tail(n_ - m_).setConstant(-HUGE_VAL);
    problem.limit_max.tail(n_ - m_).setConstant(HUGE_VAL);
  }

  Vector Ahead(const Matrix& preview, Index step, const Vector& otherwise) const {
    return preview.size() == 0 ? otherwise : preview.col(std::min(now_ + step, preview.cols() - 1));
  }
  Vector Push(Index step) const { return e_ * Ahead(disturbances_, step, {}) + offset_; }

  // Each step's variables are the state and the action before it. After the last come excesses.
  Index StateAt(Index step) const { return step * (n_ + m_); }
  Index ActionAt(Index step) const { return StateAt(step + 1) + n_; }
  // (x, last u), and then u.
  std::vector<Index> Variables(Index step, Index count) const {
    std::vector<Index> variables(count);
    std::iota(variables.begin(), variables.end(), StateAt(step));
    for (Index& variable : std::span(variables).subspan(n_ + m_)) variable += n_;
    return variables;
  }

  // The plant's equations, and the actions' bounds and rates.
  QuadraticProgram Motion(Index steps) const {
    QuadraticProgram program;
    program.AddVariables(StateAt(steps + 1));
    for (Index i = 0; i < n_; ++i) program.Constrain({{i}}, state(i), state(i));
    for (Index j = 0; j < m_; ++j) program.Constrain({{n_ + j}}, last_action(j), last_action(j));
    for (Index k = 0; k < steps; ++k) {
      const Vector push = Push(k);
      for (Index i = 0; i < n_; ++i) {
        QuadraticProgram::Sum sum = QuadraticProgram::Product(a_, i, StateAt(k));
        for (const auto& term : QuadraticProgram::Product(b_, i, ActionAt(k))) sum.push_back(term);
        sum.push_back({StateAt(k + 1) + i, -1});
        program.Constrain(sum, -push(i), -push(i));
      }
      for (Index j = 0; j < m_; ++j) {
        program.Constrain({{ActionAt(k) + j}}, problem.action_min(j), problem.action_max(j));
        program.Constrain({{ActionAt(k) + j}, {ActionAt(k - 1) + j, -1}}, -problem.action_rate(j),
                          problem.action_rate(j));
      }
    }
    return program;
  }

  // A step's cost, bands apart, as a form in (x, last u, u, 1).
  Matrix Stage(Index step) const {
    const Cost& cost = problem.cost;
    Vector setpoint = Ahead(setpoints_, step, cost.setpoint);
    if (cost.HasBand(0)) setpoint(0) = cost.setpoint(0);
    Vector free = cost.free_action;
    if (cost.learn_free_action[0]) {  // The action whose steady state is nearest to the setpoint.
      const Matrix settle = (Matrix::Identity(n_, n_) - a_).inverse();
      const Matrix pull = (settle * b_).transpose() * weights_.state;
      free = (pull * settle * b_).inverse() * pull * (setpoint - settle * Push(step));
    }
    Matrix state_weights = weights_.state;
    if (cost.HasBand(0)) state_weights(0, 0) = 0;

    const Matrix z = Matrix::Identity(n_ + 2 * m_ + 1, n_ + 2 * m_ + 1);
    const Matrix one = z.bottomRows(1);
    const Matrix action = z.middleRows(n_ + m_, m_);
    const Matrix error = z.topRows(n_) - setpoint * one;
    const Matrix effort = action - free * one;
    const Matrix move = action - z.middleRows(n_, m_);
    const Matrix bill = action.transpose() * Ahead(prices_, step, cost.price) * one;
    return error.transpose() * state_weights * error +
           effort.transpose() * weights_.action * effort +
           move.transpose() * move_weights_.asDiagonal() * move + (bill + bill.transpose()) / 2;
  }

  // Without bounds, while this step's values hold for ever: a form in (x, last u, 1).
  Matrix CostToGoFrom(Index step) const {
    const Index size = n_ + m_;
    const Matrix stage = Stage(step);
    Matrix next = Matrix::Zero(size + 1, size + m_ + 1);
    next.topRows(n_) << a_, Matrix::Zero(n_, m_), b_, Push(step);
    next.bottomRightCorner(m_ + 1, m_ + 1).setIdentity();
    Matrix kept = Matrix::Identity(size + m_ + 1, size + 1);
    kept.col(size) = Vector::Unit(size + m_ + 1, size + m_);
    Matrix form = Matrix::Zero(size + 1, size + 1);
    for (double change = 1; change > 1e-13 * (1 + form.norm());) {
      const Matrix whole = stage + next.transpose() * form * next;
      const Matrix cross = whole.middleRows(size, m_) * kept;
      Matrix better = kept.transpose() * whole * kept -
                      cross.transpose() * whole.block(size, size, m_, m_).inverse() * cross;
      better(size, size) = 0;
      change = (better - form).norm();
      form = (better + better.transpose()) / 2;
    }
    return form;
  }

  static Vector Solved(const QuadraticProgram& program) {
    const std::optional<Vector> solution = program.Solve();
    EXPECT_TRUE(solution.has_value()) << "the oracle failed";
    return solution.value_or(Vector::Constant(10'000, NAN));
  }

  PlantRandom random_;
  double tightness_;
  Index n_, m_;
  Index now_ = 0;
  Matrix a_, b_, e_;
  Vector offset_, move_weights_;
  QuadraticCost weights_;
  Matrix setpoints_, disturbances_, band_mins_, band_maxes_, prices_;  // A column for each step.
};

// Each problem's first step starts cold, and the later ones from the step before.
TEST(Lookahead, GivesTheActionOfAnIndependentSolver) {
  int compared = 0;
  int limited = 0;
  for (std::uint64_t seed = 1; seed <= 200; ++seed) {
    KnownProblem known(seed, 0.6);
    Lookahead lookahead(known.problem, 0);
    known.Describe(lookahead.outlook());
    Course course;
    for (int step = 0; step < 3; ++step) {
      SCOPED_TRACE(testing::Message() << "seed " << seed << ", step " << step);
      ASSERT_TRUE(known.Plan(lookahead, course));
      if (known.LeastExcess(lookahead.horizon()) < 1e-10) {
        const Vector best = known.BestAction(lookahead.horizon());
        EXPECT_LT((lookahead.action() - best).lpNorm<Eigen::Infinity>(), 1e-6);
        ++compared;
        limited += lookahead.limited() ? 1 : 0;
      }
      known.Apply(lookahead.action());
    }
  }
  EXPECT_GT(compared, 400);
  EXPECT_GT(limited, 150);
}

TEST(Lookahead, MakesTheSquaresOfAnUnavoidableExcessLeast) {
  int infeasible = 0;
  for (std::uint64_t seed = 1; seed <= 100; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    KnownProblem known(seed, 1);
    // Squares of different states have no common unit.
    known.problem.limit_min.tail(known.state.size() - 1).setConstant(-HUGE_VAL);
    known.problem.limit_max.tail(known.state.size() - 1).setConstant(HUGE_VAL);
    known.state *= 3;
    Lookahead lookahead(known.problem, 0);
    known.Describe(lookahead.outlook());
    Course course;
    ASSERT_TRUE(known.Plan(lookahead, course));
    const double least = known.LeastExcess(lookahead.horizon());
    if (least < 1e-4) continue;
    ++infeasible;
    EXPECT_NEAR(known.LeastExcess(lookahead.horizon(), lookahead.action()), least, 1e-3 * least);
    EXPECT_LT(lookahead.clearance().minCoeff(), 0);
  }
  EXPECT_GT(infeasible, 50);
}

}  // namespace
}  // namespace wary
