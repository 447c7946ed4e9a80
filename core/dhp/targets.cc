#include "core/dhp/targets.h"

#include <type_traits>

#include "core/base/clamp.h"
#include "core/linalg/product.h"

namespace wary {
namespace {

// Calls kernel<n, m>() with the numbers of states and actions, or with Eigen::Dynamic. Small loops
// cost more than the arithmetic inside them unless they are unrolled. Each size takes seconds to
// compile, so only the commonest are here.
template <typename Kernel>
void WithDimensions(const Problem& problem, const Kernel& kernel) {
  const auto is = [&](Index n, Index m) { return problem.states() == n && problem.actions() == m; };
  if (is(2, 1)) return kernel.template operator()<2, 1>();
  if (is(4, 1)) return kernel.template operator()<4, 1>();
  if (is(4, 2)) return kernel.template operator()<4, 2>();
  kernel.template operator()<Eigen::Dynamic, Eigen::Dynamic>();
}

constexpr int Joined(int n, int m) { return n == Eigen::Dynamic ? n : n + m; }

// The whole of a matrix or vector, with these sizes at compile time.
template <int kRows, int kColumns = 1, typename Dense>
auto Fixed(Dense& dense) {
  using Plain = Eigen::Matrix<double, kRows, kColumns>;
  using Mapped = std::conditional_t<std::is_const_v<Dense>, const Plain, Plain>;
  return Eigen::Map<Mapped>(dense.data(), dense.rows(), dense.cols());
}

// Sets `cost` to γ E[½ εᵀ slope ε] for the error ε. `scratch` has the size of one Jacobian.
template <int kOutputs, int kInputs, typename Slope>
[[gnu::flatten]] void ExpandError(const LocalError& error, const Slope& slope, double discount,
                                  Matrix& scratch, Expansion& cost) {
  const Index outputs = error.factors.rows();
  const Index inputs = error.jacobians.cols();
  Eigen::Map<Eigen::Matrix<double, kInputs, kOutputs>> weighted(scratch.data(), inputs, outputs);
  auto gradient = Fixed<kInputs>(cost.gradient);
  auto hessian = Fixed<kInputs, kInputs>(cost.hessian);
  cost.value = 0;
  gradient.setZero();
  hessian.setZero();
  for (Index k = 0; k < error.terms(); ++k) {
    const auto factor = error.factors.block<kOutputs, 1>(0, k, outputs, 1);
    const auto jacobian = error.jacobians.block<kOutputs, kInputs>(k * outputs, 0, outputs, inputs);
    Eigen::Map<Eigen::Matrix<double, kOutputs, 1>> priced(scratch.data(), outputs);
    SetProduct(slope, factor, priced);
    cost.value += discount / 2 * factor.dot(priced);
    SetProduct(jacobian.transpose(), slope, weighted);
    AddProduct(weighted, factor, gradient);
    AddProduct(weighted, jacobian, hessian);
  }
  gradient *= discount;
  hessian *= discount;
}

}  // namespace

Targets::Targets(const Problem& problem)
    : problem_(problem),
      cost_(problem.states() + problem.actions()),
      noise_cost_(cost_),
      ignorance_cost_(cost_),
      actor_error_cost_(problem.states()),
      action_(problem.actions()),
      move_(problem.actions()),
      lower_(problem.actions()),
      upper_(problem.actions()),
      action_slope_(problem.actions()),
      weighted_(problem.states() + problem.actions(), problem.states()),
      weighted_gain_(problem.actions(), problem.states()),
      independent_slope_(Matrix::Zero(problem.states(), problem.states())),
      box_(problem.actions()) {}

void Targets::Expand(const LocalModel& model, VectorView free_action, const LocalCritic& next,
                     MatrixView noise_slope) {
  WithDimensions(problem_, [&]<int kN, int kM> {
    ExpandSized<kN, kM>(model, free_action, next, noise_slope);
  });
}

template <int kN, int kM>
void Targets::ExpandSized(const LocalModel& model, VectorView free_action, const LocalCritic& next,
                          MatrixView noise_slope) {
  constexpr int kZ = Joined(kN, kM);
  const Index n = problem_.states();
  const Index m = problem_.actions();
  const double discount = problem_.discount;
  const auto jacobian = Fixed<kN, kZ>(model.jacobian);
  auto weighted = Fixed<kZ, kN>(weighted_);
  auto gradient = Fixed<kZ>(cost_.gradient);
  auto hessian = Fixed<kZ, kZ>(cost_.hessian);

  Fixed<kM>(action_) = model.point.segment<kM>(n, m);
  SetProduct(jacobian.transpose(), Fixed<kN, kN>(next.slope), weighted);
  weighted *= discount;
  SetProduct(weighted, jacobian, hessian);
  problem_.cost.Expand(model.point, free_action, cost_);
  cost_.value += discount * next.value;
  gradient.noalias() += discount * jacobian.transpose().lazyProduct(Fixed<kN>(next.costate));
  if (problem_.method == Method::kConventional) return;

  const auto slope = noise_slope.topLeftCorner<kN, kN>(n, n);
  auto independent_slope = Fixed<kN, kN>(independent_slope_);
  ExpandError<kN, kZ>(model.noise, slope, discount, weighted_, noise_cost_);
  noise_cost_.value +=
      discount / 2 * slope.cwiseProduct(Fixed<kN, kN>(model.additive_covariance)).sum();
  independent_slope = slope.cwiseProduct(Fixed<kN, kN>(model.ignorance_correlation));
  ExpandError<kN, kZ>(model.ignorance, independent_slope, discount, weighted_, ignorance_cost_);
  cost_.value += noise_cost_.value + ignorance_cost_.value;
  gradient += Fixed<kZ>(noise_cost_.gradient) + Fixed<kZ>(ignorance_cost_.gradient);
  hessian += Fixed<kZ, kZ>(noise_cost_.hessian) + Fixed<kZ, kZ>(ignorance_cost_.hessian);
}

void Targets::ActorTarget(VectorView lower, VectorView upper, LocalActor& actor) {
  const Index n = problem_.states();
  const Index m = problem_.actions();
  for (Index j = 0; j < m; ++j) {
    lower_(j) = lower(j) - action_(j);
    upper_(j) = upper(j) - action_(j);
  }
  const Vector& move =
      box_.Solve(cost_.hessian.bottomRightCorner(m, m), cost_.gradient.tail(m), lower_, upper_);
  for (Index j = 0; j < m; ++j) {
    actor.action(j) = Clamp(action_(j) + move(j), lower(j), upper(j));
    for (Index i = 0; i < n; ++i) actor.gain(j, i) = cost_.hessian(n + j, i);
  }
  box_.Sensitivity(actor.gain);
}

void Targets::CriticTarget(const LocalActor& actor, LocalCritic& target) {
  WithDimensions(problem_, [&]<int kN, int kM> { CriticTargetSized<kN, kM>(actor, target); });
}

template <int kN, int kM>
void Targets::CriticTargetSized(const LocalActor& actor, LocalCritic& target) {
  const Index n = problem_.states();
  const Index m = problem_.actions();
  const auto cross = cost_.hessian.bottomLeftCorner<kM, kN>(m, n);
  const auto curvature = cost_.hessian.bottomRightCorner<kM, kM>(m, m);
  const auto in_action = cost_.gradient.segment<kM>(n, m);
  const auto gain = Fixed<kM, kN>(actor.gain);
  auto move = Fixed<kM>(move_);
  auto action_slope = Fixed<kM>(action_slope_);
  auto weighted_gain = Fixed<kM, kN>(weighted_gain_);
  auto costate = Fixed<kN>(target.costate);
  auto slope = Fixed<kN, kN>(target.slope);

  move = Fixed<kM>(actor.action) - Fixed<kM>(action_);
  action_slope.noalias() = in_action + curvature.lazyProduct(move);
  target.value = cost_.value + move.dot(in_action + action_slope) / 2;
  costate.noalias() = cost_.gradient.head<kN>(n) + cross.transpose().lazyProduct(move) +
                      gain.transpose().lazyProduct(action_slope);
  weighted_gain = cross;
  AddProduct(curvature, gain, weighted_gain);
  slope = cost_.hessian.topLeftCorner<kN, kN>(n, n);
  AddProduct(cross.transpose(), gain, slope);
  AddProduct(gain.transpose(), weighted_gain, slope);

  if (problem_.method == Method::kProbabilistic) {
    // e enters wherever u does, in η too, so the curvature in u prices all of its paths.
    ExpandError<kM, kN>(actor.error, curvature, 1, weighted_gain_, actor_error_cost_);
    target.value += actor_error_cost_.value;
    costate += Fixed<kN>(actor_error_cost_.gradient);
    slope += Fixed<kN, kN>(actor_error_cost_.hessian);
  }
  slope.template triangularView<Eigen::StrictlyUpper>() = slope.transpose();
}

}  // namespace wary
