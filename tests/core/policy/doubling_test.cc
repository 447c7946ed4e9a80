// The doubling critic against the recursions that it shortens.

#include "core/policy/doubling.h"

#include <Eigen/LU>
#include <cmath>
#include <random>

#include "gtest/gtest.h"

namespace wary {
namespace {

// An unstable plant of five states and two actions, whose cost has cross terms.
class Doubling : public testing::Test {
 protected:
  Doubling() {
    std::mt19937_64 random(7);
    for (Matrix* matrix : {&jacobian_, &hessian_}) {
      for (double& value : matrix->reshaped()) value = 0.3 * std::normal_distribution()(random);
    }
    jacobian_.leftCols(5).diagonal().array() += 0.9;
    hessian_ = hessian_ * hessian_.transpose() + 0.1 * Matrix::Identity(7, 7);
  }

  // One step of the Riccati equation. Returns the step's gain.
  Matrix StepBack(double discount, Matrix& slope) const {
    const Matrix whole = hessian_ + discount * jacobian_.transpose() * slope * jacobian_;
    Matrix gain = -whole.bottomRightCorner(2, 2).inverse() * whole.bottomLeftCorner(2, 5);
    const Matrix next = whole.topLeftCorner(5, 5) + whole.topRightCorner(5, 2) * gain;
    slope = (next + next.transpose()) / 2;
    return gain;
  }

  Matrix jacobian_{5, 7};
  Matrix hessian_{7, 7};
  Doubler doubler_{5, 2};
};

TEST_F(Doubling, GivesTheCriticOfTwiceAsManyRiccatiStepsEachTime) {
  for (const double discount : {1.0, 0.9}) {
    Matrix slope = Matrix::Zero(5, 5);
    for (int doublings = 0, steps = 0; doublings <= 7; ++doublings) {
      for (; steps < 1 << doublings; ++steps) StepBack(discount, slope);
      EXPECT_TRUE(doubler_.Critic(jacobian_, hessian_, discount, doublings).isApprox(slope, 1e-9))
          << discount << ", " << doublings;
    }
  }
}

TEST_F(Doubling, GivesTheCostOfAFixedGainSummedAlongItsPaths) {
  Matrix slope = Matrix::Zero(5, 5);
  for (int step = 0; step < 3; ++step) StepBack(1, slope);
  const Matrix gain = StepBack(1, slope);
  Matrix paths = Matrix::Identity(7, 5);
  Matrix cost = Matrix::Zero(5, 5);
  for (int doublings = 0, steps = 0; doublings <= 6; ++doublings) {
    for (; steps < 1 << doublings; ++steps) {
      paths.bottomRows(2) = gain * paths.topRows(5);
      cost += paths.transpose() * hessian_ * paths;
      paths.topRows(5) = jacobian_ * paths;
    }
    EXPECT_TRUE(doubler_.Cost(jacobian_, hessian_, gain, doublings).isApprox(cost, 1e-9))
        << doublings;
  }
}

// For x' = x + b u at a cost of x² + u², the slope solves b² H² = 1 + b² H.
TEST(DoublingOnASlowIntegrator, ReachesTheClosedForm) {
  constexpr double kEffect = 1e-3;
  Doubler doubler(1, 1);
  EXPECT_NEAR(doubler.Critic(Matrix{{1, kEffect}}, Matrix::Identity(2, 2), 1, 15)(0, 0),
              0.5 + std::sqrt(0.25 + 1 / (kEffect * kEffect)), 1e-6);
}

}  // namespace
}  // namespace wary
