#include "core/linalg/least_distance.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <span>

#include "gtest/gtest.h"

namespace wary {
namespace {

class RandomLeastDistance : public testing::Test {
 protected:
  static constexpr Index kInputs = 2, kOutputs = 3, kSteps = 12;

  void Draw(LeastDistance& solver) {
    for (Index c = 0; c < kOutputs; ++c) {
      solver.softness(c) = std::pow(10, -2 + Uniform());
      for (Index k = 0; k < kSteps; ++k) {
        solver.response(k, c) << Uniform(), Uniform();
        solver.lower(k, c) = 2 * Uniform() - 1;
        solver.upper(k, c) = Uniform() > 0.5 ? HUGE_VAL : solver.lower(k, c) + 1 + Uniform();
      }
    }
  }

  // The cost is smooth and strictly convex, so this is 0 at the solution and nowhere else.
  static double GradientSize(LeastDistance& solver) {
    Matrix gradient(kInputs, kSteps);
    for (Index j = 0; j < kSteps; ++j) gradient.col(j) = solver.plan(j);
    for (Index c = 0; c < kOutputs; ++c) {
      for (Index k = 0; k < kSteps; ++k) {
        double value = 0;
        for (Index j = 0; j <= k; ++j) value += solver.response(k - j, c).dot(solver.plan(j));
        EXPECT_NEAR(solver.values()(k, c), value, 1e-10);
        const double excess = value - std::clamp(value, solver.lower(k, c), solver.upper(k, c));
        for (Index j = 0; j <= k; ++j)
          gradient.col(j) += excess / solver.softness(c) * solver.response(k - j, c);
      }
    }
    return gradient.norm();
  }

  double Uniform() { return std::uniform_real_distribution(-1.0, 1.0)(random_); }

  std::mt19937_64 random_{3};
  LeastDistance solver_{kInputs, kOutputs, kSteps, kOutputs* kSteps};
  ActiveSet guess_{kOutputs * kSteps};
};

// Every other guess is the solution of an unrelated problem.
TEST_F(RandomLeastDistance, MeetsTheConditionsOfOptimalityFromAnyGuess) {
  for (int problem = 0; problem < 200; ++problem) {
    Draw(solver_);
    if (problem % 2 == 0) guess_.count = 0;
    solver_.Start(kSteps, kOutputs, guess_);
    double work = 1e9;
    ASSERT_EQ(solver_.Solve(work), LeastDistance::Outcome::kSolved) << problem;
    ASSERT_LT(GradientSize(solver_), 1e-6) << problem;
    guess_ = solver_.active();
    for (const auto& [k, c, upper, multiplier] : std::span(guess_.bounds).first(guess_.count)) {
      const double value = solver_.values()(k, c);
      const double excess = upper ? value - solver_.upper(k, c) : solver_.lower(k, c) - value;
      ASSERT_GE(multiplier, 0);
      ASSERT_NEAR(excess, multiplier * solver_.softness(c), 1e-9) << problem;
    }
  }
}

TEST_F(RandomLeastDistance, GoesOnAfterRunningOutOfWork) {
  Draw(solver_);
  solver_.Start(kSteps, kOutputs, guess_);
  int calls = 0;
  const auto solve_a_little = [&] {
    double work = 4000;
    return solver_.Solve(work);
  };
  while (solve_a_little() == LeastDistance::Outcome::kOutOfWork)
    ASSERT_LT(++calls, 1000) << "it makes no progress";
  EXPECT_GT(calls, 2);
  EXPECT_LT(GradientSize(solver_), 1e-6);
}

TEST_F(RandomLeastDistance, SaysWhenMoreBoundsBindThanItHasRoomFor) {
  LeastDistance small(kInputs, kOutputs, kSteps, 4);
  Draw(small);
  small.Start(kSteps, kOutputs, guess_);
  double work = 1e9;
  EXPECT_EQ(small.Solve(work), LeastDistance::Outcome::kOutOfRoom);
  EXPECT_EQ(small.active().count, 4);
}

}  // namespace
}  // namespace wary
