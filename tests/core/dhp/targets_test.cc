// The paper's own check (section 4.2), on random plants with non-zero D, E and Q.

#include "core/dhp/targets.h"

#include <cmath>
#include <random>
#include <vector>

#include "core/riccati.h"
#include "gtest/gtest.h"

namespace wary {
namespace {

class Theorems : public testing::TestWithParam<int> {
 protected:
  Theorems() {
    plant_.a = 0.4 * Draw(n_, n_);
    plant_.b = Draw(n_, m_);
    for (int k = 0; k < 3; ++k)
      plant_.noise_terms.push_back({0.1 * Draw(n_, n_), 0.2 * Draw(n_, m_)});
    for (int k = 0; k < 2; ++k) options_.actor_error_terms.emplace_back(0.05 * Draw(m_, n_));
    options_.discount = GetParam() % 2 == 0 ? 1 : 0.9;
    const Matrix o = Draw(n_, n_);
    const Matrix g = Draw(m_, m_);
    cost_ = {o * o.transpose(), g * g.transpose() + 0.1 * Matrix::Identity(m_, m_)};
    optimum_ = SolveRiccati(plant_, cost_, options_).value();
    x_ = Draw(n_, 1);
  }

  Matrix Draw(Index rows, Index columns) {
    return Matrix::NullaryExpr(rows, columns, [&] { return normal_(random_); });
  }

  struct Result {
    LocalActor best;     // Theorem 2.
    LocalCritic critic;  // Theorem 1, for the given gain.
    Vector action_slope;
  };

  // Both theorems with the true models and the correct critic, expanded at (x, u).
  Result Apply(Method method, const Matrix& gain, const Vector& u) const {
    Problem problem;
    problem.period = Vector::Zero(n_);
    problem.cost = Cost(cost_.state, cost_.action, problem.period);
    problem.discount = options_.discount;
    problem.method = method;

    LocalModel model(n_, m_, 3, 0);
    model.point << x_, u;
    model.jacobian << plant_.a, plant_.b;
    model.mean = model.jacobian * model.point;
    for (Index k = 0; k < 3; ++k) {
      model.noise.jacobian(k) << plant_.noise_terms[k].a, plant_.noise_terms[k].b;
      model.noise.factors.col(k) = model.noise.jacobian(k) * model.point;
    }
    LocalCritic next(n_);
    next.slope = 2 * optimum_.cost_to_go;
    next.costate = next.slope * model.mean;
    next.value = next.costate.dot(model.mean) / 2;
    LocalActor actor(n_, m_, 2);
    actor.action = gain * x_;
    actor.gain = gain;
    for (Index k = 0; k < 2; ++k) {
      actor.error.jacobian(k) = options_.actor_error_terms[k];
      actor.error.factors.col(k) = options_.actor_error_terms[k] * x_;
    }

    Targets targets(problem);
    targets.Expand(model, problem.cost.free_action, next, next.slope);
    Result result = {LocalActor(n_, m_, 0), LocalCritic(n_), targets.cost().gradient.tail(m_)};
    targets.ActorTarget(Vector::Constant(m_, -HUGE_VAL), Vector::Constant(m_, HUGE_VAL),
                        result.best);
    targets.CriticTarget(actor, result.critic);
    return result;
  }

  // U + γJ for one draw of every noise, straight from equations 15 to 20.
  double SampleCost(const Vector& x, Vector u, const Vector& draws) const {
    for (Index k = 0; k < 2; ++k) u += draws(k) * options_.actor_error_terms[k] * x;
    Vector next = plant_.a * x + plant_.b * u;
    for (Index k = 0; k < 3; ++k) {
      next += draws(2 + k) * (plant_.noise_terms[k].a * x + plant_.noise_terms[k].b * u);
    }
    return x.dot(cost_.state * x) + u.dot(cost_.action * u) +
           options_.discount * next.dot(optimum_.cost_to_go * next);
  }

  // Checks a directional derivative against central differences on common random numbers.
  void ExpectSlope(double slope, const Vector& u, const Vector& dx, const Vector& du) {
    constexpr int kSamples = 20000;
    Eigen::ArrayXd differences(kSamples);
    for (double& difference : differences) {
      const Vector draws = Draw(5, 1);
      difference = (SampleCost(x_ + dx, u + du, draws) - SampleCost(x_ - dx, u - du, draws)) / 2;
    }
    const double error = std::sqrt((differences - differences.mean()).square().mean() / kSamples);
    EXPECT_NEAR(slope, differences.mean(), 4 * error);
  }

  const Index n_ = 1 + GetParam() % 4;
  const Index m_ = 1 + GetParam() % 3;
  std::mt19937_64 random_{static_cast<std::uint64_t>(GetParam())};
  std::normal_distribution<double> normal_;
  LinearPlant plant_;
  QuadraticCost cost_;
  RiccatiOptions options_;
  RiccatiSolution optimum_;
  Vector x_;
};

INSTANTIATE_TEST_SUITE_P(RandomPlants, Theorems, testing::Range(0, 12));

TEST_P(Theorems, ACorrectCriticStaysCorrectAndGivesTheOptimalAction) {
  const Result result = Apply(Method::kProbabilistic, optimum_.gain, Draw(m_, 1));
  EXPECT_LT((result.critic.costate - 2 * optimum_.cost_to_go * x_).norm(), 1e-9);
  EXPECT_LT((result.critic.slope - 2 * optimum_.cost_to_go).norm(), 1e-9);
  EXPECT_NEAR(result.critic.value, x_.dot(optimum_.cost_to_go * x_), 1e-9);
  EXPECT_LT((result.best.action - optimum_.gain * x_).norm(), 1e-9);
  EXPECT_LT((result.best.gain - optimum_.gain).norm(), 1e-9);
}

TEST_P(Theorems, AgreeWithMonteCarloFiniteDifferences) {
  const Matrix gain = optimum_.gain + 0.2 * Draw(m_, n_);
  const Result result = Apply(Method::kProbabilistic, gain, gain * x_);
  const Vector dx = 1e-3 * Draw(n_, 1);
  const Vector du = 1e-3 * Draw(m_, 1);
  ExpectSlope(result.critic.costate.dot(dx), gain * x_, dx, gain * dx);
  ExpectSlope(result.action_slope.dot(du), gain * x_, 0 * dx, du);
  ExpectSlope(0, result.best.action, 0 * dx, du);
}

TEST_P(Theorems, TheOtherMethodsDifferByTheTermsThatTheyDrop) {
  const Matrix gain = optimum_.gain + 0.2 * Draw(m_, n_);
  const Vector u = gain * x_;
  const Matrix m = options_.discount * optimum_.cost_to_go;
  Matrix model_terms = Matrix::Zero(n_, n_);  // ⟨(D + EK)ᵀ M (D + EK)⟩
  Vector model_slope = Vector::Zero(m_);
  Matrix curvature = cost_.action + plant_.b.transpose() * m * plant_.b;
  for (const NoiseTerm& term : plant_.noise_terms) {
    const Matrix closed = term.a + term.b * gain;
    model_terms += closed.transpose() * m * closed;
    model_slope += 2 * term.b.transpose() * m * closed * x_;
    curvature += term.b.transpose() * m * term.b;
  }
  Matrix actor_terms = Matrix::Zero(n_, n_);  // ⟨Qᵀ (G + RᵀMR + EᵀME) Q⟩
  for (const Matrix& q : options_.actor_error_terms) actor_terms += q.transpose() * curvature * q;

  const Result full = Apply(Method::kProbabilistic, gain, u);
  const Result cautious = Apply(Method::kCautious, gain, u);
  const Result conventional = Apply(Method::kConventional, gain, u);
  EXPECT_GT((actor_terms * x_).norm(), 1e-6);
  EXPECT_LT((full.critic.costate - cautious.critic.costate - 2 * actor_terms * x_).norm(), 1e-9);
  EXPECT_LT((cautious.critic.costate - conventional.critic.costate - 2 * model_terms * x_).norm(),
            1e-9);
  EXPECT_LT((full.action_slope - cautious.action_slope).norm(), 1e-9);
  EXPECT_LT((cautious.action_slope - conventional.action_slope - model_slope).norm(), 1e-9);
}

}  // namespace
}  // namespace wary
