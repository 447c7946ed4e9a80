#include "core/policy/memory/realisation.h"

#include "core/linalg/product.h"
#include "core/policy/memory/tuning.h"

namespace wary {
namespace {

// The share of its weight that a move to rest pays, only to choose among rests that cost the same.
constexpr double kRestTieBreak = 1e-9;

}  // namespace

Realisation::Realisation(const BankShape& shape)
    : jacobian(shape.size() + shape.states + shape.actions,
               shape.size() + shape.states + 2 * shape.actions),
      input(jacobian.rows(), shape.states),
      by_disturbance(Matrix::Zero(jacobian.rows(), shape.disturbances)),
      regressors(shape.size(), jacobian.cols()),
      reading_offset(shape.states, jacobian.cols()),
      action_offset(shape.actions, jacobian.cols()),

      spare(Matrix::Zero(shape.actions, shape.actions)),
      shape_(shape),
      work_(shape, 1),
      zero_reading_(Vector::Zero(shape.states)),
      zero_disturbance_(Vector::Zero(shape.disturbances)),
      zero_action_(Vector::Zero(shape.actions)),
      lag_(shape.states, shape.states),
      gain_(shape.states, shape.actions),
      pending_(shape.states, jacobian.cols()),
      doubt_(shape.actions, shape.actions),
      filter_(shape.size(), shape.size()),
      from_action_(shape.size(), shape.actions),
      total_(shape.size(), shape.size()),
      summed_(shape.states, shape.size()),
      steps_(shape.size(), shape.actions),
      weighted_(shape.size(), shape.actions),
      normal_(shape.actions, shape.actions),
      sources_(shape.actions, jacobian.cols()),
      conditions_(2 * shape.states + shape.actions, 2 * shape.states + shape.actions),
      demands_(conditions_.rows(), jacobian.cols() + shape.actions),
      rest_(demands_.rows(), demands_.cols()),
      whitened_(shape.states, shape.actions),
      spread_(shape.states, jacobian.cols()),
      rest_lu_(conditions_.rows()),
      noise_lu_(shape.states),
      action_lu_(shape.actions) {
  for (Index k = 0; k < shape.disturbances; ++k) by_disturbance(shape.reading_size() + k, k) = 1;
}

void Realisation::Build(const MemoryFit& fit, const Past& past) {
  const Index n = shape_.states;
  const Index m = shape_.actions;
  const Index k = shape_.size();
  const Index first_action = shape_.action_at();
  work_ = past;
  work_.Rest(zero_reading_, zero_action_);
  work_.disturbance() = zero_disturbance_;
  for (Index c = 0; c < k; ++c) {
    work_.filters() = Vector::Unit(k, c);
    work_.See(zero_reading_);
    work_.Sense(zero_disturbance_);
    work_.Act(zero_action_);
    filter_.col(c) = work_.filters();
  }
  from_action_.setZero();
  from_action_.middleRows(first_action, m).setIdentity();
  input.setZero();
  input.topRows(n).setIdentity();
  input.middleRows(error_at(), n).setIdentity();

  jacobian.setZero();
  jacobian.topLeftCorner(k, k) = filter_;
  jacobian.topRightCorner(k, m) = from_action_;
  jacobian.block(k, k, n + m, n + m).setIdentity();
  jacobian.bottomRightCorner(m, m).setIdentity();
  regressors = jacobian.topRows(k);
  regressors.topRows(first_action).setIdentity();
  SetProduct(fit.weights.rightCols(k), regressors, spread_);
  spread_.middleCols(k, n + m) += fit.weights.middleCols(1, n + m);
  spread_.rightCols(m) += fit.weights.middleCols(1 + n, m);
  AddProduct(input, spread_, jacobian);
}

// Sums the regression over all the steps to come.
void Realisation::SumOverFuture(const MemoryFit& fit) {
  const Index k = shape_.size();
  total_.setIdentity();  // Becomes (I − filter)⁻¹, which is lower triangular.
  for (Index c = 0; c < k; ++c) {
    for (Index r = c; r < k; ++r) {
      total_(r, c) /= 1 - filter_(r, r);
      total_.col(c).tail(k - r - 1) += total_(r, c) * filter_.col(r).tail(k - r - 1);
    }
  }
  SetProduct(fit.weights.rightCols(k), total_, summed_);
  lag_ = -summed_.leftCols(shape_.states);
  lag_.diagonal().array() += 1;
  SetProduct(summed_, from_action_, gain_);
  SetProduct(summed_, regressors, pending_);
  SetProduct(total_, from_action_, steps_);
  SetProduct(fit.covariance.bottomRightCorner(k, k), steps_, weighted_);
  SetProduct(steps_.transpose(), weighted_, doubt_);
}

// Minimises the cost at rest over (d, δ), with a multiplier for each reading. The last columns ask
// instead for the δ that comes nearest to a given one.
void Realisation::ChooseRest(const Cost& cost) {
  const Index n = shape_.states;
  const Index m = shape_.actions;
  const Index columns = jacobian.cols();
  conditions_.setZero();
  demands_.setZero();
  conditions_.topLeftCorner(n, n) = cost.state_hessian();
  demands_.block(0, error_at(), n, n) = -cost.state_hessian();
  for (Index j = 0; j < m; ++j) {
    const double tie_break = kRestTieBreak * cost.action_hessian()(j, j);
    conditions_(n + j, n + j) = demands_(n + j, columns + j) = tie_break;
    for (Index l = 0; l < m; ++l) {
      if (cost.learn_free_action[j] || cost.learn_free_action[l]) continue;
      conditions_(n + j, n + l) += cost.action_hessian()(j, l);
      demands_(n + j, action_at() + l) = demands_(n + j, size() + l) = -cost.action_hessian()(j, l);
    }
  }
  conditions_.diagonal().head(n).array() += kRestTieBreak * kRestTieBreak;
  conditions_.bottomLeftCorner(n, n + m) << lag_, -gain_;
  conditions_.topRightCorner(n + m, n) = conditions_.bottomLeftCorner(n, n + m).transpose();
  conditions_.diagonal().tail(n).setConstant(-kRestTieBreak * kRestTieBreak);
  demands_.bottomLeftCorner(n, columns) = pending_;
  rest_lu_.compute(conditions_);
  rest_ = rest_lu_.solve(demands_);
  reading_offset = -rest_.topLeftCorner(n, columns);
  spare = rest_.block(n, columns, m, m);
}

void Realisation::FindRest(const MemoryFit& fit, const Cost& cost) {
  SumOverFuture(fit);
  ChooseRest(cost);
  noise_lu_.compute(fit.noise);
  whitened_ = noise_lu_.solve(gain_);
  SetProduct(gain_.transpose(), whitened_, normal_);

  normal_ += kMemoryCaution * doubt_;
  spread_ = pending_;
  AddProduct(lag_, reading_offset, spread_);
  SetProduct(whitened_.transpose(), spread_, sources_);
  action_lu_.compute(normal_);
  action_offset = action_lu_.solve(sources_);
}

}  // namespace wary
