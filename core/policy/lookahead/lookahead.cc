#include "core/policy/lookahead/lookahead.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "core/base/clamp.h"
#include "core/linalg/product.h"
#include "core/policy/guards.h"
#include "core/policy/lookahead/tuning.h"

namespace wary {
namespace {

// How far a bound gives way, beside how far a plan of the same force would move its output. An
// action's must hold even where a state's cannot.
constexpr double kLimitSoftness = 1e-9;
constexpr double kActionSoftness = 1e-13;

Index MostOutputs(const Problem& problem) { return 2 * (problem.states() + problem.actions()); }

}  // namespace

Course::Course() : active(kMostActiveBounds), ceiling(kLongestHorizon) {}

bool Course::blank() const {
  return active.count == 0 && stretch == 0 && ceiling == kLongestHorizon;
}

void Course::Transfer(Archive& archive) {
  archive.Part("active", active);
  archive.Count("stretch", stretch, kLongestHorizon);
  archive.Integer("ceiling", ceiling, 1, kLongestHorizon);
}

Lookahead::Lookahead(const Problem& problem, Index filters)
    : problem_(problem),
      most_steps_(
          std::min(kMostResponses / MostOutputs(problem) / problem.actions(), kLongestHorizon)),
      outlook_(problem, filters),
      loop_(problem, outlook_, most_steps_),
      spread_(problem, outlook_),
      solver_(problem.actions(), MostOutputs(problem), most_steps_, kMostActiveBounds),
      prediction_(problem.states()),
      means_(most_steps_, problem.states()),
      deviations_(most_steps_, problem.states()),
      clearance_(problem.states(), 2),
      next_clearance_(problem.states()),
      action_(problem.actions()),
      free_action_(problem.actions()),
      planned_(problem.actions()),
      safest_(problem.actions()),
      surprise_(problem.states()),
      variances_(problem.states()),
      point_(outlook_.jacobian.cols()),
      plan_(problem.actions()),
      reaction_(problem.states()),
      weighted_(problem.states()),
      last_response_(problem.actions(), problem.actions()) {
  outputs_.reserve(MostOutputs(problem));
  first_steps_.resize(problem.states());
}

bool Lookahead::Design() {
  outputs_.clear();
  const auto list = [&](Kind kind, Index signals, auto bounded) {
    for (Index i = 0; i < signals; ++i) {
      if (bounded(i)) outputs_.push_back({kind, i});
    }
  };
  const auto slow = [&](Index j) { return problem_.action_rate(j) < HUGE_VAL; };
  list(Kind::kLimit, problem_.states(), [&](Index i) { return problem_.HasLimit(i); });
  limits_ = outputs();
  list(Kind::kBand, problem_.states(),
       [&](Index i) { return problem_.cost.HasBand(i) && problem_.cost.Weighs(i); });
  list(Kind::kAction, problem_.actions(), [&](Index j) {
    return limits_ > 0 || problem_.action_min(j) > -HUGE_VAL || problem_.action_max(j) < HUGE_VAL;
  });
  list(Kind::kRate, problem_.actions(), slow);
  responded_ = 0;
  return loop_.Design();
}

void Lookahead::Respond() {
  if (responded_ == 0) last_response_.setZero();
  for (; responded_ < steps_; ++responded_) {
    const Matrix& response = responded_ == 0 ? loop_.FirstResponse() : loop_.NextResponse();
    for (Index c = 0; c < outputs(); ++c) {
      const auto [kind, signal] = outputs_[c];
      const Index first = kind < Kind::kAction ? outlook_.filters : outlook_.action_at();
      solver_.response(responded_, c) = response.row(first + signal);
      if (kind == Kind::kRate) solver_.response(responded_, c) -= last_response_.row(signal);
    }
    last_response_ = response.bottomRows(problem_.actions());
  }
  for (Index c = 0; c < outputs(); ++c) {
    const auto [kind, signal] = outputs_[c];
    const double give = kind == Kind::kLimit ? kLimitSoftness : kActionSoftness;
    solver_.softness(c) = give * solver_.Row(steps_ - 1, c).squaredNorm() + kTiny;
    if (kind == Kind::kBand)
      solver_.softness(c) += 1 / problem_.cost.state_hessian()(signal, signal);
  }
}

void Lookahead::BoundBand(const Situation& now, const Matrix& path, Index output) {
  const Index i = outputs_[output].signal;
  const Index first = 1 + outlook_.delay;
  for (Index k = 0; k < steps_; ++k) {
    const double mean = outlook_.origin(i) + path(i, k);
    solver_.lower(k, output) = now.prospect.BandMin(first + k, i) - mean;
    solver_.upper(k, output) = now.prospect.BandMax(first + k, i) - mean;
  }
}

// A plan that needs all of an action later could not answer the errors that come meanwhile.
double Lookahead::Reserve(const Situation& now, Index action, double range) {
  reaction_.noalias() =
      outlook_.input.transpose().lazyProduct(outlook_.gain.row(action).transpose());
  SetProduct(prediction_.noise_covariance, reaction_, weighted_);
  const double variance =
      reaction_.dot(weighted_) + reaction_.cwiseAbs2().dot(prediction_.model_variance);
  return std::fmin(now.margins.maxCoeff() * std::sqrt(variance), kLargestReserve * range);
}

void Lookahead::BoundAction(const Situation& now, const Matrix& path, Index output) {
  const auto [kind, j] = outputs_[output];
  const Index at = problem_.states() + j;
  auto lower = solver_.lower.col(output).head(steps_).array();
  auto upper = solver_.upper.col(output).head(steps_).array();
  const auto actions = outlook_.origin(at) + path.row(at).head(steps_).transpose().array();
  const double rate = problem_.action_rate(j);
  if (kind == Kind::kRate) {
    const double planned = rate - Reserve(now, j, 2 * rate);
    lower(0) = 0;
    lower.tail(steps_ - 1) = actions.tail(steps_ - 1) - actions.head(steps_ - 1);
    upper = planned - lower;
    lower = -planned - lower;
    lower(0) = now.lower(j) - actions(0);
    upper(0) = now.upper(j) - actions(0);
    return;
  }

  const double range = problem_.action_max(j) - problem_.action_min(j);
  const double reserve = limits_ > 0 && std::isfinite(range) ? Reserve(now, j, range) : 0;
  // It may always come to rest, and take the time that its rate needs to get within its bounds.
  const double rest = Clamp(outlook_.origin(at), problem_.action_min(j), problem_.action_max(j));
  double least = now.lower(j);
  double most = now.upper(j);
  for (Index k = 0; k < steps_; ++k) {
    const double held = k == 0 ? 0 : reserve;
    lower(k) = std::min({problem_.action_min(j) + held, rest, most}) - actions(k);
    upper(k) = std::max({problem_.action_max(j) - held, rest, least}) - actions(k);
    least -= rate / 2;
    most += rate / 2;
  }

  // A limit is kept at any cost, so a plan would stake everything on an effect that it hardly
  // knows.
  double doubt = 0;
  for (const Output& limit : std::span(outputs_).first(limits_)) {
    doubt =
        std::max(doubt, now.margins.row(limit.signal).maxCoeff() * spread_.Doubt(limit.signal, j));
  }
  if (!(doubt > 0)) return;
  const double reach = kRiskedMargin / doubt;
  lower = lower.max(
      ((std::min(now.last_action(j), problem_.cost.free_action(j)) - actions).min(0) - reach)
          .min(upper));
  upper = upper.min(
      ((std::max(now.last_action(j), problem_.cost.free_action(j)) - actions).max(0) + reach)
          .max(lower));
}

void Lookahead::Bound(const Situation& now) {
  const Matrix& path = loop_.Follow(now.prospect, steps_, surprise_);
  free_action_ = outlook_.origin.tail(action_.size()) + path.col(0).tail(action_.size());
  for (Index c = 0; c < outputs(); ++c) {
    if (outputs_[c].kind == Kind::kLimit) {
      BoundLimit(now, path, c);
    } else if (outputs_[c].kind == Kind::kBand) {
      BoundBand(now, path, c);
    } else {
      BoundAction(now, path, c);
    }
  }
}

bool Lookahead::Violated() const {
  return (solver_.lower.topLeftCorner(steps_, outputs()).array() > 0 ||
          solver_.upper.topLeftCorner(steps_, outputs()).array() < 0)
      .any();
}

void Lookahead::Solve(const Situation& now, const ActiveSet* guess, Course& course) {
  action_ = free_action_;
  if (guess != nullptr) {
    if (limits_ == 0 && !Violated()) return solver_.Start(0, 0, *guess);
    Respond();
    solver_.Start(steps_, outputs(), *guess);
  }
  while (solver_.Solve(work_) == LeastDistance::Outcome::kOutOfRoom && work_ > 0 && steps_ > 1) {
    course.ceiling = steps_ = steps_ * 3 / 4;
    solver_.Start(steps_, outputs(), solver_.active());
  }
  loop_.FromPlan(solver_.plan(0), action_);
  // An unfinished plan may break bounds that it has not yet come to.
  for (Index c = 0; c < outputs(); ++c) {
    const auto [kind, j] = outputs_[c];
    if (kind == Kind::kAction)
      action_(j) = Clamp(action_(j), solver_.lower(0, c), solver_.upper(0, c));
  }
  action_ = (action_ + free_action_).cwiseMax(now.lower).cwiseMin(now.upper);
}

bool Lookahead::Plan(const Situation& now, Course& course) {
  if (std::exchange(outlook_.changed, false)) usable_ = Design();
  if (!usable_) return false;
  steps_ =
      std::min({std::max({loop_.settling(), now.prospect.rows(), course.stretch, kShortestHorizon}),
                course.ceiling, most_steps_});
  course.ceiling = std::min(course.ceiling + 1, kLongestHorizon);
  work_ = kMostPlanningWork;
  guarded_ = false;
  departs_ = loop_.Anticipate(now.prospect, steps_);

  surprise_.setZero();
  variances_.setZero();
  action_ = now.last_action;
  if (limits_ > 0) {
    Respond();
    spread_.Gauge(now.predictor, now.state, action_);
    Foresee(now);
  } else if (outputs() > 0 && outputs_.back().kind == Kind::kRate) {
    now.predictor.Predict(now.state, action_, prediction_);
  }
  safest_ = now.last_action.cwiseMax(now.lower).cwiseMin(now.upper);
  for (int pass = 1;; ++pass) {
    Bound(now);
    Solve(now, pass == 1 ? &course.active : nullptr, course);
    if (limits_ == 0 || !action_.allFinite()) break;
    const bool settled = !Foresee(now);
    if (settled || pass == kMarginPasses) {
      Guard(now, settled);
      break;
    }
    if (Unvouched(now, false) >= 1) safest_ = action_;
  }
  Review(now, course);
  JudgeLimits(now);
  return action_.allFinite();
}

void Lookahead::Review(const Situation& now, Course& course) {
  course.active = solver_.active();
  limited_ = guarded_;
  departs_ = departs_ || guarded_;
  hurries_ = false;
  bool unfinished = false;
  for (const ActiveSet::Bound& bound : std::span(course.active.bounds).first(course.active.count)) {
    const auto [kind, signal] = outputs_[bound.output];
    departs_ = true;
    limited_ = limited_ || kind == Kind::kLimit;
    hurries_ = hurries_ || (kind == Kind::kRate && bound.step > 0);
    // The critic knows no bounds, so the plan must be clear of them where it ends, unless that is
    // where the action is to rest.
    const bool rests =
        kind == Kind::kAction && (outlook_.pressure(signal) != 0 || now.prospect.priced());
    // A limit that has proved hard to hold may be costing the plan dearly just after its end.
    const bool hard_to_hold = kind == Kind::kLimit && now.widening(signal) > kHardToHold;
    unfinished = unfinished || ((hard_to_hold || (kind >= Kind::kAction && !rests)) &&
                                3 * bound.step >= 2 * steps_);
  }
  course.stretch = std::clamp<Index>(unfinished ? steps_ + 1 + steps_ / 4 : course.stretch - 1, 0,
                                     kLongestHorizon);
  course.active.Shift();
}

}  // namespace wary
