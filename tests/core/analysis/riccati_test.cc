#include "core/riccati.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numbers>
#include <random>

namespace wary {
namespace {

using ::testing::HasSubstr;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Matrix Scalar(double value) { return Matrix::Constant(1, 1, value); }
Matrix Identity(Index n) { return Matrix::Identity(n, n); }

LinearPlant ScalarPlant(double a, double a_variance, double b_variance) {
  return {Scalar(a),
          Scalar(1),
          {{Scalar(std::sqrt(a_variance)), Scalar(0)}, {Scalar(0), Scalar(std::sqrt(b_variance))}},
          Scalar(0.01)};
}

LinearPlant WithoutNoise(const Matrix& a, const Matrix& b) {
  return {a, b, {}, Identity(a.rows())};
}

class RiccatiTest : public ::testing::Test {
 protected:
  Matrix Gaussian(Index rows, Index columns, double stddev) {
    Matrix result(rows, columns);
    for (double& entry : result.reshaped()) entry = stddev * normal_(random_);
    return result;
  }

  LinearPlant RandomPlant(Index n, Index m, int terms, double noise = 0.15) {
    const double unit = 1 / std::sqrt(n);
    LinearPlant plant = WithoutNoise(Gaussian(n, n, 1.05 * unit), Gaussian(n, m, 1));
    for (int k = 0; k < terms; ++k) {
      plant.noise_terms.push_back({Gaussian(n, n, noise * unit), Gaussian(n, m, noise / 2)});
    }
    return plant;
  }

  std::mt19937_64 random_{7};
  std::normal_distribution<double> normal_;
  const QuadraticCost scalar_cost_ = {Scalar(1), Scalar(0.1)};
};

// Eq. 25 as the paper writes it, and the derivative of its right side in the gain.
void ExpectOptimal(const LinearPlant& plant, const QuadraticCost& cost,
                   const RiccatiOptions& options, double tolerance) {
  const auto solution = SolveRiccati(plant, cost, options);
  ASSERT_TRUE(solution.ok()) << solution.status();
  const Matrix& k = solution->gain;
  const Matrix m = options.discount * solution->cost_to_go;
  Matrix right = cost.state + k.transpose() * cost.action * k;
  Matrix slope = cost.action * k;
  Matrix curvature = cost.action;
  std::vector<NoiseTerm> terms = plant.noise_terms;
  terms.push_back({plant.a, plant.b});
  for (const NoiseTerm& term : terms) {
    const Matrix loop = term.a + term.b * k;
    right += loop.transpose() * m * loop;
    slope += term.b.transpose() * m * loop;
    curvature += term.b.transpose() * m * term.b;
  }
  for (const Matrix& q : options.actor_error_terms) right += q.transpose() * curvature * q;
  EXPECT_LT((right - solution->cost_to_go).norm(), tolerance * right.norm());
  EXPECT_LT(slope.norm(), tolerance * curvature.norm() * k.norm());
  EXPECT_LT(options.discount * SecondMomentGrowth(plant, k), 1);
}

// The growth by brute force: carries E[xxᵀ] forward, averaging two steps so that it cannot cycle.
double GrowthByIteration(const LinearPlant& plant, const Matrix& gain) {
  std::vector<Matrix> loops = {plant.a + plant.b * gain};
  for (const NoiseTerm& term : plant.noise_terms) loops.emplace_back(term.a + term.b * gain);
  Matrix moment = Identity(plant.a.rows());
  double growth = 0;
  for (int step = 0; step < 3000; ++step) {
    Matrix next = moment;
    for (const Matrix& loop : loops) next += loop * moment * loop.transpose();
    growth = next.trace() / moment.trace() - 1;
    moment = next / next.trace();
  }
  return growth;
}

TEST_F(RiccatiTest, ScalarPlantMatchesTheClosedForm) {
  // With α = a² + var a and β = 1 + var b: (β(1 − α) + a²) M² + (0.1 (1 − α) − β) M − 0.1 = 0.
  const double square = 1.64 * (1 - 1.3) + 1.21;
  const double linear = 0.1 * (1 - 1.3) - 1.64;
  const double m = (-linear + std::sqrt(linear * linear + 0.4 * square)) / (2 * square);
  const LinearPlant plant = ScalarPlant(1.1, 0.09, 0.64);
  const auto solution = SolveRiccati(plant, scalar_cost_);
  ASSERT_TRUE(solution.ok()) << solution.status();
  EXPECT_NEAR(solution->cost_to_go(0, 0), m, 1e-13);
  EXPECT_NEAR(solution->gain(0, 0), -1.1 * m / (0.1 + 1.64 * m), 1e-13);
  EXPECT_NEAR(StationaryCost(plant, scalar_cost_, solution->gain), 0.01 * m, 1e-14);
  EXPECT_NEAR(SecondMomentGrowth(plant, Scalar(-0.5)), 0.36 + 0.09 + 0.16, 1e-14);
}

TEST_F(RiccatiTest, SuspensionHasThePublishedGainAndBlindLqrIsUnstable) {
  const LinearPlant blind =
      WithoutNoise(Matrix{{0.26125106, 0.31531277, 0.09329182, -0.0082083215},
                          {-2.9549958, 0.26125106, 0.37316728, -0.032833286},
                          {1.0189641, 0.25474101, -0.8528163, 0.011321823},
                          {-3.1701104, -0.7925276, -4.9023493, -0.14633456}},
                   Matrix{{0.13303142}, {0.53212567}, {0.16133598}, {2.1647325}});
  LinearPlant plant = blind;
  for (Index i = 0; i < 4; ++i) {
    plant.noise_terms.push_back({Matrix::Zero(4, 4), Matrix::Zero(4, 1)});
    plant.noise_terms.back().a.col(i).setConstant(std::sqrt(0.017482461));
  }
  plant.noise_terms.push_back({Matrix::Zero(4, 4), Matrix::Constant(4, 1, std::sqrt(0.034964923))});
  const QuadraticCost cost = {Identity(4), Scalar(1)};
  const Matrix gain = SolveRiccati(plant, cost).value().gain;
  const Matrix published{{1.2803482, -0.17022177, 1.2677357, 0.0437765}};
  EXPECT_LT((gain - published).cwiseAbs().maxCoeff(), 1e-5);
  EXPECT_NEAR(StationaryCost(plant, cost, gain), 1260.048, 2e-3);
  EXPECT_NEAR(SecondMomentGrowth(plant, gain), 0.97936, 1e-5);

  const Matrix blind_gain = SolveRiccati(blind, cost).value().gain;
  EXPECT_NEAR(SecondMomentGrowth(plant, blind_gain), 1.00791, 1e-5);
  EXPECT_EQ(StationaryCost(plant, cost, blind_gain), kInfinity);
}

TEST_F(RiccatiTest, SolvesDarexByDoublingAndByPolicyIteration) {
  struct Example {
    Matrix a, b, q, m;
  };
  const Matrix first{{9, 6}, {6, 4}};
  const Matrix last{{0.0}, {1.0}};
  for (const Example& example : std::vector<Example>{
           {Matrix{{4, 3}, {-4.5, -3.5}}, Matrix{{1.0}, {-1.0}}, first, std::numbers::phi * first},
           {Matrix{{0, 1}, {0, 0}}, last, Matrix{{1, 2}, {2, 4}},
            Matrix{{1, 2}, {2, 2 + std::sqrt(5)}}},
           {Matrix{{0, 1e6}, {0, 0}}, last, Identity(2), Matrix{{1, 0}, {0, 1 + 1e12}}}}) {
    LinearPlant plant = WithoutNoise(example.a, example.b);
    for (const int terms : {0, 1}) {
      plant.noise_terms.resize(terms, {Matrix::Zero(2, 2), Matrix::Zero(2, 1)});
      const Matrix m = SolveRiccati(plant, {example.q, Scalar(1)}).value().cost_to_go;
      EXPECT_TRUE(((m - example.m).array().abs() <= 1e-11 * (1 + example.m.array())).all()) << m;
    }
  }
}

TEST_F(RiccatiTest, SolvesJustBelowTheUncertaintyThresholdAndRefusesJustPastIt) {
  const double b_threshold = 1 / (1.21 - 1);
  for (const double gap : {1e-1, 1e-3, 1e-6}) {
    ExpectOptimal(ScalarPlant(1.1, 1 - gap, 0), scalar_cost_, {}, 1e-11);
    ExpectOptimal(ScalarPlant(1.1, 0, b_threshold - gap), scalar_cost_, {}, 1e-11);
  }
  for (const double gap : {0.0, 1e-6, 1e-3, 10.0}) {
    for (const LinearPlant& plant :
         {ScalarPlant(1.1, 1 + gap, 0), ScalarPlant(1.1, 0, b_threshold + gap)}) {
      const absl::Status status = SolveRiccati(plant, scalar_cost_).status();
      EXPECT_EQ(status.code(), absl::StatusCode::kFailedPrecondition);
      EXPECT_THAT(status.message(), HasSubstr("cannot be stabilised"));
    }
  }
}

TEST_F(RiccatiTest, FindsTheThresholdOfASingleNoisyInput) {
  // Elia (2005): with b ± σb a gain exists iff σ² < 1 / (Π|unstable eigenvalues|² − 1).
  Matrix a = Gaussian(10, 10, 0.1).triangularView<Eigen::Upper>();
  a.diagonal().head(3) << 1.2, -1.1, 1.3;
  const double threshold = 1 / (std::pow(1.2 * 1.1 * 1.3, 2) - 1);
  LinearPlant plant = WithoutNoise(a, Gaussian(10, 1, 1));
  const QuadraticCost cost = {Identity(10), Scalar(1)};
  plant.noise_terms = {{Matrix::Zero(10, 10), std::sqrt(0.999 * threshold) * plant.b}};
  ExpectOptimal(plant, cost, {}, 1e-10);
  plant.noise_terms[0].b = std::sqrt(1.001 * threshold) * plant.b;
  EXPECT_THAT(SolveRiccati(plant, cost).status().message(), HasSubstr("cannot be stabilised"));
}

TEST_F(RiccatiTest, RefusesAnUnstableModeThatNoActionReaches) {
  const LinearPlant plant = WithoutNoise(Matrix{{1.2, 0}, {0, 0.5}}, Matrix{{0.0}, {1.0}});
  const QuadraticCost cost = {Identity(2), Scalar(1)};
  EXPECT_THAT(SolveRiccati(plant, cost).status().message(), HasSubstr("1.44 a step"));
  ExpectOptimal(plant, cost, {.discount = 0.6}, 1e-12);
}

TEST_F(RiccatiTest, StabilisesAModeThatTheCostOverlooks) {
  // The cheapest way to stabilise mirrors the pole in the unit circle.
  const auto solution = SolveRiccati(WithoutNoise(Scalar(2), Scalar(1)), {Scalar(0), Scalar(1)});
  EXPECT_NEAR(2 + solution.value().gain(0, 0), 0.5, 1e-12);
}

TEST_F(RiccatiTest, RandomPlantsSatisfyThePapersEquation) {
  for (int trial = 0; trial < 60; ++trial) {
    SCOPED_TRACE(trial);
    const Index n = 1 + trial % 12;
    const Index m = 1 + n / 2;
    RiccatiOptions options = {.discount = trial % 2 == 0 ? 1 : 0.95};
    if (trial % 5 < 3) options.actor_error_terms = {Gaussian(m, n, 0.02), Gaussian(m, n, 0.02)};
    const Matrix root = Gaussian(n, n, 1);
    ExpectOptimal(RandomPlant(n, m, trial / 12 % 3), {root * root.transpose(), 0.1 * Identity(m)},
                  options, 1e-12);
  }
}

TEST_F(RiccatiTest, SolvesTheLargestSession) {
  ExpectOptimal(RandomPlant(64, 32, 0), {Identity(64), Identity(32)}, {}, 1e-12);
  ExpectOptimal(RandomPlant(64, 32, 2), {Identity(64), Identity(32)}, {}, 1e-12);
}

TEST_F(RiccatiTest, UnitsDoNotMatter) {
  const LinearPlant plant = RandomPlant(4, 2, 2);
  const Matrix to = Vector{{1e-6, 1, 1e6, 1e3}}.asDiagonal();
  const Matrix from = Vector{{1e6, 1, 1e-6, 1e-3}}.asDiagonal();
  LinearPlant scaled = {to * plant.a * from, to * plant.b, {}, to * to};
  for (const NoiseTerm& term : plant.noise_terms) {
    scaled.noise_terms.push_back({to * term.a * from, to * term.b});
  }
  const Matrix gain = SolveRiccati(plant, {Identity(4), Identity(2)}).value().gain;
  const Matrix scaled_gain = SolveRiccati(scaled, {from * from, Identity(2)}).value().gain;
  EXPECT_LT((scaled_gain * to - gain).norm(), 1e-9);
  EXPECT_NEAR(SecondMomentGrowth(scaled, scaled_gain), SecondMomentGrowth(plant, gain), 1e-9);
}

TEST_F(RiccatiTest, StationaryCostMatchesMonteCarlo) {
  const LinearPlant plant = RandomPlant(3, 2, 2);
  const QuadraticCost cost = {Identity(3), Identity(2)};
  const Matrix gain = 0.9 * SolveRiccati(plant, cost).value().gain;
  constexpr int kSteps = 200'000;
  Vector x = Vector::Zero(3);
  double total = 0;
  for (int step = 0; step < kSteps; ++step) {
    const Vector u = gain * x;
    total += x.squaredNorm() + u.squaredNorm();
    Vector next = plant.a * x + plant.b * u + Gaussian(3, 1, 1);
    for (const NoiseTerm& term : plant.noise_terms) {
      next += normal_(random_) * (term.a * x + term.b * u);
    }
    x = next;
  }
  EXPECT_NEAR(total / kSteps / StationaryCost(plant, cost, gain), 1, 0.015);
}

TEST_F(RiccatiTest, GrowthMatchesBruteForceUnderWeakAndStrongNoise) {
  for (const Index n : {2, 5, 8, 20}) {
    for (const double noise : {0.03, 0.5}) {
      const LinearPlant plant = RandomPlant(n, 1, 2, noise);
      const Matrix gain = Gaussian(1, n, 0.05);
      EXPECT_NEAR(SecondMomentGrowth(plant, gain), GrowthByIteration(plant, gain), 1e-6) << n;
    }
  }
}

TEST_F(RiccatiTest, GrowthIsSafeOnAnyInput) {
  const LinearPlant plant = RandomPlant(3, 1, 1);
  EXPECT_EQ(SecondMomentGrowth(plant, Matrix::Zero(2, 2)), kInfinity);
  EXPECT_EQ(SecondMomentGrowth({}, Matrix()), kInfinity);
  EXPECT_EQ(SecondMomentGrowth(plant, Matrix::Constant(1, 3, std::nan(""))), kInfinity);
  for (const double huge : {1e50, 1e100, 1e153, 1e300}) {
    EXPECT_GT(SecondMomentGrowth(plant, Matrix::Constant(1, 3, huge)), 1e90);
  }
  EXPECT_EQ(SecondMomentGrowth(ScalarPlant(0, 0, 1), Scalar(0)), 0);
}

TEST_F(RiccatiTest, RefusalsNameTheCause) {
  const LinearPlant plant = RandomPlant(2, 1, 1);
  const auto refusal = [&](const QuadraticCost& cost, const RiccatiOptions& options = {}) {
    const absl::Status status = SolveRiccati(plant, cost, options).status();
    EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
    return std::string(status.message());
  };
  EXPECT_THAT(refusal({Identity(3), Scalar(1)}), HasSubstr("state cost is 3x3; it must be 2x2"));
  EXPECT_THAT(refusal({Matrix{{1, 2}, {2, 1}}, Scalar(1)}), HasSubstr("positive semidefinite"));
  EXPECT_THAT(refusal({Identity(2), Scalar(0)}), HasSubstr("positive definite"));
  EXPECT_THAT(refusal({Identity(2), Scalar(kInfinity)}), HasSubstr("must be finite"));
  EXPECT_THAT(refusal({Identity(2), Scalar(1)}, {.discount = 1.5}), HasSubstr("discount is 1.5"));
}

}  // namespace
}  // namespace wary
