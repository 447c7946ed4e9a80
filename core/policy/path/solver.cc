#include "core/policy/path/solver.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/clamp.h"
#include "core/policy/guards.h"
#include "core/policy/path/tuning.h"

namespace wary {

PathSolver::PathSolver(const World& world, CriticNetwork& network)
    : world_(world),
      problem_(world.problem),
      network_(network),
      backup_(problem_, world.model, world.near_rest.free_action()),
      swept_(problem_.states(), problem_.actions()),
      trial_(swept_),
      critic_(problem_.states()),
      miss_(problem_.actions(), problem_.states() + 1),
      noise_slope_(problem_.states(), problem_.states()),
      course_(problem_.states(), Path::kLongest + 1),
      first_lower_(problem_.action_min),
      first_upper_(problem_.action_max),
      deviation_(problem_.states()),
      relative_(problem_.states()),
      action_(problem_.actions()),
      costate_(problem_.states()) {
  Pose(problem_.action_min, problem_.action_max, course_.leftCols(0));
}

Index PathSolver::Horizon() const {
  const double speed = world_.model.motion().cwiseQuotient(world_.region.state_radii()).maxCoeff();
  const double steps = kTravel / (speed + kTiny);
  // Beyond a course's end the setpoint rests, and the regulator's critic is about right.
  const auto most = static_cast<double>(course_length_ > 0 ? course_length_ - 1
                                        : regulates_       ? Path::kLongest
                                                           : kUnguidedHorizon);
  return std::max<Index>(static_cast<Index>(std::fmin(steps, most)), kShortestHorizon);
}

double PathSolver::TypicalCost() const { return world_.region.TypicalCost(problem_.cost) + kTiny; }

void PathSolver::Pose(VectorView lower, VectorView upper, MatrixView course) {
  regulates_ = world_.near_rest.credible();
  if (regulates_) {
    noise_slope_ = world_.near_rest.terminal_slope();
  } else {
    noise_slope_ = kStaySteps * problem_.cost.state_hessian();
  }
  first_lower_ = lower;
  first_upper_ = upper;
  course_length_ = std::min(course.cols(), course_.cols());
  course_.leftCols(course_length_) = course.leftCols(course_length_);
}

const Vector& PathSolver::Relative(VectorView state, Index step) {
  relative_ = state;
  if (course_length_ > 0) relative_ -= course_.col(std::min(step, course_length_ - 1));
  return relative_;
}

double PathSolver::ReserveCost(VectorView action, Index step) {
  const double weight =
      kReserveCost * typical_cost_ * std::min(static_cast<double>(step) / kReserveSteps, 1.0);
  double cost = 0;
  for (Index j = 0; j < action.size(); ++j) {
    const double free = world_.near_rest.free_action()(j);
    const double room = (action(j) > free ? problem_.action_max(j) : problem_.action_min(j)) - free;
    const double inverse = std::abs(room) > kSlight ? 1 / room : 0;
    const double used = std::min((action(j) - free) * inverse, 1.0);
    const double power = weight * used * used;
    cost += power * used * used;
    backup_.action_slopes(j) = 4 * power * used * inverse;
    backup_.action_curvatures(j) = 12 * power * inverse * inverse;
  }
  return cost;
}

double PathSolver::ErrorCost() {
  const Matrix& slope = noise_slope_;
  double twice = slope.cwiseProduct(world_.model.Noise()).sum();
  const Vector* const doubt = world_.model.Doubt();
  if (doubt != nullptr) twice += kCaution * slope.diagonal().dot(doubt->cwiseAbs2());
  return twice / 2;
}

double PathSolver::RegionPenalty(VectorView state, LocalCritic* critic) const {
  double cost = 0;
  for (Index i = 0; i < state.size(); ++i) {
    const double beyond =
        state(i) - std::min(std::max(state(i), problem_.state_min(i)), problem_.state_max(i));
    if (beyond == 0 || problem_.period(i) > 0) continue;
    const double weight = kUntrustedCost * typical_cost_ / std::pow(world_.region.radius(i), 2);
    cost += weight * beyond * beyond;
    if (critic == nullptr) continue;
    critic->costate(i) += 2 * weight * beyond;
    critic->slope(i, i) += 2 * weight;
  }
  return cost;
}

void PathSolver::Regulate(VectorView state, Index step) {
  if (world_.terminals.Contains(state)) {
    world_.terminals.Critic(state, critic_);
    return;
  }
  if (regulates_) {
    world_.near_rest.Critic(Relative(state, step), critic_, /*whole=*/true);
  } else {
    deviation_ = Relative(state, step) - problem_.cost.setpoint;
    problem_.Wrap(deviation_);
    critic_.slope = noise_slope_;
    critic_.costate.noalias() = critic_.slope.lazyProduct(deviation_);
    critic_.value = critic_.costate.dot(deviation_) / 2;
  }
  const double largest = kEndCost * typical_cost_;
  const double excess = critic_.value / largest;
  if (excess <= 1) return;
  critic_.value = largest * (1 + std::log(excess));
  critic_.costate /= excess;
  critic_.slope /= excess;
}

bool PathSolver::End(VectorView state, Index step) {
  Regulate(state, step);
  return course_length_ == 0 && !world_.terminals.Contains(state) && network_.Lower(state, critic_);
}

void PathSolver::Follow(VectorView state, const Path& guide, Index first, Path& path) {
  Run(state, guide, first, guide, 1, path);
  path.damping = std::min(guide.damping, kMostInheritedDamping);
}

void PathSolver::Run(VectorView state, const Path& guide, Index first, const Path& own,
                     double share, Path& path) {
  const Index n = problem_.states();
  const Index horizon = Horizon();
  typical_cost_ = TypicalCost();
  const Regulator& regulator = world_.near_rest.regulator();
  // Paths differ in length, so only noise beyond what the plant has at rest is charged.
  const bool price_noise = problem_.method != Method::kConventional;
  const double resting_noise = regulates_ ? world_.near_rest.NoiseCost() : 0;

  path.centres.col(0) = state;
  path.cost = 0;
  path.arrives = false;
  double weight = 1;
  for (path.length = 0; path.length < horizon && !(path.arrives && regulates_);) {
    const Index t = path.length++;
    const auto centre = path.centres.col(t);
    auto next = path.centres.col(t + 1);
    auto law = path.law(t);
    if (const Index k = first + t; k < guide.length) {
      deviation_ = centre - guide.centres.col(k);
      problem_.Wrap(deviation_);
      law = guide.law(k);
      action_.noalias() = share * law.col(0) + (1 - share) * own.law(k).col(0) +
                          law.rightCols(n).lazyProduct(deviation_);
    } else if (!regulates_) {
      action_ = world_.near_rest.free_action();
      law.rightCols(n).setZero();
    } else {
      world_.near_rest.Act(Relative(centre, t), action_);
      law.rightCols(n) = regulator.gain();
    }
    law.col(0) = action_.cwiseMax(t == 0 ? first_lower_ : problem_.action_min)
                     .cwiseMin(t == 0 ? first_upper_ : problem_.action_max);

    world_.model.Step(centre, law.col(0), next);
    const double later =
        RegionPenalty(next, nullptr) + (price_noise ? ErrorCost() - resting_noise : 0);
    path.costs(t) = weight * (backup_.StageCost(Relative(centre, t), law.col(0)) +
                              ReserveCost(law.col(0), t) + problem_.discount * later);
    path.cost += path.costs(t);
    weight *= problem_.discount;
    Regulate(next, t + 1);
    path.arrives = t + 1 >= std::min(course_length_, horizon) &&
                   weight * critic_.value < kNegligibleCost * path.cost;
    if (world_.terminals.Contains(next)) break;
  }
  path.arrives = End(path.centres.col(path.length), path.length) || path.arrives;
  path.cost += path.costs(path.length) = weight * critic_.value;
  if (!(path.cost < kHuge)) path.cost = kHuge;
  work_ += path.length;
}

void PathSolver::Sweep(const Path& path, PathCritics* critics) {
  swept_.length = path.length;
  swept_.centres.leftCols(path.length + 1) = path.centres.leftCols(path.length + 1);
  End(path.centres.col(path.length), path.length);
  double to_go = path.costs(path.length);
  for (Index t = path.length - 1; t >= 0; --t) {
    backup_.Linearise(path.centres.col(t), path.law(t).col(0));
    backup_.PriceAt(Relative(path.centres.col(t), t));
    LocalCritic& next = backup_.next();
    next = critic_;
    RegionPenalty(path.centres.col(t + 1), &next);
    ReserveCost(path.law(t).col(0), t);
    for (Index j = 0; j < problem_.actions(); ++j) {
      backup_.action_curvatures(j) +=
          path.damping * typical_cost_ / std::pow(world_.region.radius(problem_.states() + j), 2);
    }
    backup_.ActorTarget(t == 0 ? first_lower_ : problem_.action_min,
                        t == 0 ? first_upper_ : problem_.action_max, noise_slope_);
    swept_.law(t) = path.law(t);
    backup_.UpdateLaw(swept_.law(t), miss_);
    critic_ = backup_.CriticTarget();
    if (critics == nullptr) continue;
    to_go += path.costs(t);
    critics->value(t) = to_go / std::pow(problem_.discount, static_cast<double>(t));
    critics->costate(t) = critic_.costate;
    critics->slope(t) = critic_.slope;
  }
  if (critics != nullptr) critics->length = path.length;
  costate_ = critic_.costate;
  work_ += 2 * path.length;
}

bool PathSolver::Improve(Path& path) {
  typical_cost_ = TypicalCost();
  Sweep(path, nullptr);
  const double damping = path.damping;
  double share = 1;
  double next_damping = damping / kDampingFactor;
  for (int step = 0; step < kLineSearchSteps; ++step) {
    Run(path.centres.col(0), swept_, 0, path, share, trial_);
    const double gain = path.cost - trial_.cost;
    // A step that changes nothing has either arrived or is damped too much.
    const bool slight = std::abs(gain) < kSettledChange * std::abs(path.cost);
    if (gain > 0) std::swap(path, trial_);
    if (gain > 0 || (slight && step > 0)) {
      path.damping = Clamp(slight ? damping / kDampingFactor : next_damping, kSlight, kMostDamping);
      return !slight || damping > kFirstDamping;
    }
    share /= kDampingFactor;
    next_damping *= kDampingFactor;
  }
  path.damping = Clamp(next_damping, kFirstDamping, kMostDamping);
  return damping < kMostDamping;
}

}  // namespace wary
