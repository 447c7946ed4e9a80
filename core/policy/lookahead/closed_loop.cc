#include "core/policy/lookahead/closed_loop.h"

#include <algorithm>
#include <cmath>

#include "core/linalg/product.h"
#include "core/policy/guards.h"
#include "core/policy/lookahead/tuning.h"

namespace wary {
namespace {

// Enough for any critic that converges. It stops sooner once it has.
constexpr int kOwnDoublings = 14;
// The share of its weight that a state keeps inside its band, so that the law stabilises it.
constexpr double kWeightInBand = 1e-9;

}  // namespace

ClosedLoop::ClosedLoop(const Problem& problem, const Outlook& outlook, Index most_steps)
    : problem_(problem),
      outlook_(outlook),
      design_(outlook.size(), problem.actions()),
      gain_(outlook.gain),
      loop_(outlook.size(), outlook.size()),
      inverse_root_(outlook.curvature),
      cholesky_(problem.actions()),
      state_hessian_(problem.cost.state_hessian()),
      action_offset_(outlook.action_offset),
      disturbance_costate_(outlook.by_disturbance),
      drift_costate_(outlook.input),
      by_setpoint_(problem.actions(), problem.states()),
      by_disturbance_(problem.actions(), problem.disturbances()),
      lu_(outlook.size()),
      action_lu_(problem.actions()),
      departures_(problem.actions(), most_steps),
      path_(problem.states() + problem.actions(), most_steps),
      stage_(outlook.jacobian.cols(), outlook.jacobian.cols()),
      scratch_(stage_.rows(), problem.actions()),
      square_(outlook.size(), outlook.size()),
      response_(outlook.size(), problem.actions()),
      spare_(response_),
      sources_(outlook.size(), problem.actions() + problem.disturbances()),
      steady_(sources_),
      weighted_(problem.actions(), problem.states()),
      normal_(outlook.curvature),
      choices_(problem.actions(), sources_.cols()),
      chosen_(weighted_),
      gradient_(stage_.rows()),
      costate_(outlook.size()),
      next_(outlook.size()),
      point_(stage_.rows()),
      setpoint_(problem.states()),
      turns_(problem.states()),
      error_(problem.states()),
      level_(problem.disturbances()),
      push_(problem.disturbances()),
      action_(problem.actions()),
      slope_(problem.actions()) {}

void ClosedLoop::Close(const Matrix& gain) {
  loop_ = outlook_.jacobian.leftCols(outlook_.size());
  AddProduct(outlook_.jacobian.rightCols(problem_.actions()), gain, loop_);
}

bool ClosedLoop::Design() {
  mapped_ = factored_ = false;
  state_hessian_ = problem_.cost.state_hessian();
  action_offset_ = outlook_.action_offset;
  Close(outlook_.gain);
  settling_ = MeasureSettling();
  if (outlook_.own_law) {
    if (!DesignOwnLaw()) return false;
  } else {
    gain_ = outlook_.gain;
    disturbance_costate_ = outlook_.disturbance_costate;
    cholesky_.compute(outlook_.curvature);
  }
  inverse_root_.setIdentity();
  cholesky_.matrixU().solveInPlace(inverse_root_);
  return cholesky_.info() == Eigen::Success && inverse_root_.allFinite() && loop_.allFinite();
}

bool ClosedLoop::DesignOwnLaw() {
  const Index n = problem_.states();
  const Index m = problem_.actions();
  for (Index i = 0; i < n; ++i) {
    if (problem_.cost.HasBand(i)) state_hessian_(i, i) *= kWeightInBand;
  }
  for (Index j = 0; j < m; ++j) {
    if (problem_.cost.learn_free_action[j]) continue;
    action_offset_.row(j).setZero();
    action_offset_(j, outlook_.action_at() + j) = action_offset_(j, outlook_.size() + j) = 1;
  }
  stage_ = outlook_.caution;
  stage_.block(outlook_.filters, outlook_.filters, n, n) += state_hessian_;
  AddForm(action_offset_, problem_.cost.action_hessian(), scratch_, stage_);
  design_.Critic(outlook_.jacobian, stage_, outlook_.discount, kOwnDoublings);
  if (!design_.Finish(stage_)) return false;

  gain_ = design_.gain();
  cholesky_.compute(design_.curvature());
  SetProduct(design_.slope(), outlook_.by_disturbance, disturbance_costate_);
  SetProduct(design_.slope(), outlook_.input, drift_costate_);
  Close(gain_);
  // Inside a band the plant takes its own time, and what an action stores in it must still count.
  settling_ = std::max(settling_, std::min(MeasureSettling(), kLongestStorage));
  return true;
}

// The readings and the actions must both have stayed quiet for a quarter as long as they were not.
// A young policy's loop may not settle at all, and is followed only while it means something.
Index ClosedLoop::MeasureSettling() {
  const Index m = problem_.actions();
  response_ = outlook_.jacobian.rightCols(m);
  Eigen::Array2d peaks = Eigen::Array2d::Zero();
  Index restless = 0;
  for (Index k = 0; k < departures_.cols() && k < restless + restless / 4 + 2; ++k) {
    Eigen::Array2d squares(0, response_.bottomRows(m).squaredNorm());
    for (Index i = 0; i < problem_.states(); ++i) {
      if (problem_.cost.Weighs(i)) squares(0) += response_.row(outlook_.filters + i).squaredNorm();
    }
    if (!(squares(1) * kSettledResponse * kSettledResponse < static_cast<double>(m))) break;
    peaks = peaks.max(squares);
    if (peaks(0) == 0 || (squares > kSettledResponse * kSettledResponse * peaks).any())
      restless = k + 1;
    NextResponse();
  }
  return restless;
}

void ClosedLoop::ToPlan(const Vector& departure, Vector& plan) const {
  for (Index j = 0; j < plan.size(); ++j) {
    const Index rest = plan.size() - j;
    plan(j) = cholesky_.matrixLLT().col(j).tail(rest).dot(departure.tail(rest));
  }
}

void ClosedLoop::FromPlan(VectorView plan, Vector& departure) const {
  SetProduct(inverse_root_, plan, departure);
}

const Matrix& ClosedLoop::FirstResponse() {
  SetProduct(outlook_.jacobian.rightCols(problem_.actions()), inverse_root_, response_);
  return response_;
}

const Matrix& ClosedLoop::NextResponse() {
  SetProduct(loop_, response_, spare_);
  response_.swap(spare_);
  return response_;
}

// Of the states at which some lasting v holds the loop, the one nearest to the setpoint.
void ClosedLoop::MapSteadyActions() {
  const Index m = problem_.actions();
  const Index d = problem_.disturbances();
  square_ = -loop_;
  square_.diagonal().array() += 1 + 1 / kDiverged;
  lu_.compute(square_);
  factored_ = false;
  sources_ << outlook_.jacobian.rightCols(m), outlook_.by_disturbance;
  if (outlook_.filters > 0) sources_.rightCols(d).setZero();
  steady_ = lu_.solve(sources_);

  const auto readings = steady_.middleRows(outlook_.filters, problem_.states());
  SetProduct(readings.leftCols(m).transpose(), problem_.cost.state_hessian(), weighted_);
  SetProduct(weighted_, readings.leftCols(m), normal_);
  normal_.diagonal().array() += kRoundOff * normal_.trace() + kTiny;
  action_lu_.compute(normal_);
  chosen_ = action_lu_.solve(weighted_);
  SetProduct(action_offset_.leftCols(outlook_.size()), steady_, choices_);
  for (Index j = 0; j < m; ++j) {
    if (!problem_.cost.learn_free_action[j]) choices_.row(j).setZero();
  }
  SetProduct(choices_.leftCols(m), chosen_, by_setpoint_);
  by_disturbance_ = choices_.rightCols(d) - by_setpoint_.lazyProduct(readings.rightCols(d));
  mapped_ = true;
}

void ClosedLoop::Disturb(const Prospect& prospect, Index step) {
  prospect.Disturbance(step + outlook_.delay, level_);
  if (outlook_.filters > 0) {
    prospect.Disturbance(step + 1, push_);
    push_ -= level_;
  } else {
    level_ += problem_.disturbance - outlook_.disturbance;
    push_ = level_;
  }
}

void ClosedLoop::CountTurns(const Prospect& prospect) {
  prospect.Setpoint(outlook_.delay, turns_);
  for (Index i = 0; i < turns_.size(); ++i) {
    const double state = outlook_.state(outlook_.filters + i) +
                         problem_.Wrapped(i, outlook_.origin(i) - problem_.cost.setpoint(i));
    const double gap = turns_(i) - state;
    turns_(i) = problem_.Wrapped(i, gap) - gap;
  }
}

void ClosedLoop::Force(const Prospect& prospect, Index step) {
  const Index n = problem_.states();
  const Index m = problem_.actions();
  const Cost& cost = problem_.cost;
  prospect.Setpoint(step + outlook_.delay, setpoint_);
  setpoint_ += turns_;
  Disturb(prospect, step);
  error_ = -setpoint_;
  action_.noalias() = -by_setpoint_.lazyProduct(setpoint_);
  next_.setZero();
  for (Index k = 0; k < level_.size(); ++k) {
    action_ -= level_(k) * by_disturbance_.col(k);
    next_ += push_(k) * disturbance_costate_.col(k);
  }
  // The policy's own law already answers all that stays as it is.
  if (outlook_.own_law) {
    for (Index i = 0; i < n; ++i)
      error_(i) += problem_.Wrapped(i, outlook_.origin(i) - cost.setpoint(i));
    for (Index j = 0; j < m; ++j) {
      if (!cost.learn_free_action[j]) action_(j) = outlook_.origin(n + j) - cost.free_action(j);
    }
    AddProduct(drift_costate_, outlook_.drift, next_);
  }

  SetProduct(cost.action_hessian(), action_, slope_);
  SetProduct(action_offset_.transpose(), slope_, gradient_);
  gradient_.segment(outlook_.filters, n).noalias() += state_hessian_.lazyProduct(error_);
  prospect.Price(step, slope_);
  gradient_.segment(outlook_.action_at(), m) += slope_;
  gradient_.tail(m) += slope_;
}

bool ClosedLoop::Anticipate(const Prospect& prospect, Index steps) {
  const Index size = outlook_.size();
  const Index m = problem_.actions();
  const auto depart = [&](VectorView slope, auto&& departure) {
    action_.noalias() = inverse_root_.transpose().lazyProduct(slope);
    departure.noalias() -= inverse_root_.lazyProduct(action_);
  };
  departures_.col(0).setZero();
  if (!outlook_.own_law) depart(outlook_.pressure, departures_.col(0));
  for (Index k = 1; k < steps; ++k) departures_.col(k) = departures_.col(0);
  const bool disturbed = prospect.moves_disturbance() ||
                         (outlook_.filters == 0 && problem_.disturbance != outlook_.disturbance);
  if (!outlook_.own_law && !disturbed && !prospect.moves_setpoint() && !prospect.priced())
    return false;

  if (!mapped_) MapSteadyActions();
  CountTurns(prospect);
  if (!factored_) {
    square_ = -outlook_.discount * loop_.transpose();
    square_.diagonal().array() += 1 + kRoundOff;
    lu_.compute(square_);
    factored_ = true;
  }
  // From `last` on nothing changes, so λ is its own target there.
  const Index last = prospect.glides() ? std::max(2 * settling_, prospect.rows()) : prospect.rows();
  const auto step_back = [&] {
    next_ = outlook_.discount * (next_ + costate_);
    point_.noalias() = outlook_.jacobian.transpose().lazyProduct(next_);
    point_ += gradient_;
    costate_.noalias() = point_.head(size) + gain_.transpose().lazyProduct(point_.tail(m));
  };
  Force(prospect, last);
  costate_.setZero();
  step_back();
  next_ = costate_;
  costate_ = lu_.solve(next_);
  for (Index k = last; k >= 0; --k) {
    Force(prospect, k);
    step_back();
    if (k < steps) depart(point_.tail(m), departures_.col(k));
    for (Index later = k + 1; k == last && later < steps; ++later) {
      departures_.col(later) = departures_.col(k);
    }
  }
  return true;
}

void ClosedLoop::BridgeDelay(const Prospect& prospect) {
  costate_.setZero();
  for (Index k = 0; k < outlook_.delay; ++k) {
    prospect.Disturbance(k, push_);
    SetProduct(outlook_.jacobian.leftCols(outlook_.size()), costate_, next_);
    costate_.noalias() = next_ + outlook_.by_disturbance.lazyProduct(push_);
  }
  point_.head(outlook_.size()) += costate_;
}

const Matrix& ClosedLoop::Follow(const Prospect& prospect, Index steps, const Vector& surprise) {
  auto state = point_.head(outlook_.size());
  auto move = point_.tail(problem_.actions());
  state = outlook_.state;
  if (prospect.moves_disturbance()) BridgeDelay(prospect);
  SetProduct(outlook_.input, outlook_.drift, costate_);
  for (Index k = 0; k < steps; ++k) {
    SetProduct(gain_, state, move);
    move += departures_.col(k);
    SetProduct(outlook_.jacobian, point_, next_);
    state = next_ + costate_;
    if (k == 0) AddProduct(outlook_.input, surprise, state);
    if (push_.size() > 0) {
      Disturb(prospect, k);
      AddProduct(outlook_.by_disturbance, push_, state);
    }
    path_.col(k) = state.tail(path_.rows());
  }
  return path_;
}

}  // namespace wary
