#include "core/model/affine/affine_model.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace wary {
namespace {

// A first reading this many scales from its target becomes the centre of the basis instead.
constexpr double kFarFromTarget = 30;
constexpr double kLeap = 15;
constexpr int kMostSkippedLeaps = 2;

constexpr Index kStoredValues = 21000;
constexpr Index kStoredStepsPerSignal = 64;

// After how many steps per input the model is halfway to being trusted: to call a weight zero, and
// to prefer the actions that it has seen.
constexpr double kSparsityHalfway = 7;
constexpr double kPrecedentHalfway = 30;

// A squared correlation up to this counts as none.
constexpr double kChanceCorrelation = 0.08;

// Stored steps refitted per step: kRefitPace, and at first kEarlyPace more, which has halved after
// kEarlyPaceHalfway steps. They never make more than kMostRefits whole refits.
constexpr double kRefitPace = 16;
constexpr double kEarlyPace = 150;
constexpr double kEarlyPaceHalfway = 30;
constexpr double kMostRefits = 3;
// With more inputs than this the pace falls in proportion, which keeps a step's work cubic.
constexpr double kFullPaceInputs = 12;
// From this age on, a refit whose progress per weight is below kCalmProgress is followed by a pause
// as long as kPause refits.
constexpr std::int64_t kFirstPause = 30;
constexpr double kCalmProgress = 0.25;
constexpr double kCalmDoubling = 2000;  // New steps move an older fit more, and then matter less.
constexpr double kPause = 2.5;
// The pace with a full store, while the noise is as predicted.
constexpr double kMaturePace = 0.125;

// A user's guess earns the patience of this many steps per input.
constexpr Index kGuessWorth = 10;
constexpr Index kConvergingWork = 300;  // Refits times inputs.

AffineFit::Shape ShapeOf(const Problem& problem) {
  const Index n = problem.states();
  const Index m = problem.actions();
  return {.states = n,
          .actions = m,
          .noise_terms = m + std::min(n, kMostStateNoiseTerms),
          .stored_steps = std::max(kStoredValues / (n + m), kStoredStepsPerSignal * (n + m))};
}

}  // namespace

AffineModel::AffineModel(const Problem& problem)
    : problem_(problem),
      basis_(problem),
      motion_(Vector::Zero(problem.states())),
      load_(motion_),
      fit_(ShapeOf(problem), basis_),
      prior_(fit_.EditForwardModel()),
      stepped_(problem.states()),
      unloaded_(problem.states()) {}

void AffineModel::Centre(VectorView state, VectorView action) {
  auto states = basis_.centre().head(problem_.states());
  auto actions = basis_.centre().tail(problem_.actions());
  states = state - problem_.cost.setpoint;
  problem_.Wrap(states);
  actions = action - problem_.cost.free_action;
  states = problem_.cost.setpoint + (states.array().abs() < kFarFromTarget).select(0, states);
  actions = problem_.cost.free_action + (actions.array().abs() < kFarFromTarget).select(0, actions);
  centred_ = true;
  fit_.Stale();
}

Lesson AffineModel::Learn(VectorView state, VectorView action, VectorView next) {
  if (!centred_) {
    // With no model to judge it by, a leap may be a spike, and must not become the centre.
    const bool leap = (next - state).lpNorm<Eigen::Infinity>() > kLeap;
    if (leap && skipped_leaps_ < kMostSkippedLeaps) {
      ++skipped_leaps_;
      return Lesson::kPassedOver;
    }
    Centre(state, action);
  }
  unloaded_ = next - load_;
  if (!fit_.Learn(state, action, unloaded_)) return Lesson::kUndone;
  motion_ = motion_.cwiseMax((next - state).cwiseAbs());
  ++experience_;
  owes_refit_ = true;
  return Lesson::kLearned;
}

void AffineModel::Refit() {
  if (std::exchange(owes_refit_, false)) SpendBudget();
}

void AffineModel::Converge() {
  Solve();
  for (Index refits = 0; refits < 2 + kConvergingWork / basis_.size();)
    refits += RefitOne() ? 1 : 0;
}

bool AffineModel::Forget(std::int64_t recent_steps) {
  fit_.Forget(recent_steps);
  Solve();
  prior_.Hold();
  SpendBudget();
  return true;
}

void AffineModel::Guess(MatrixView jacobian) {
  Matrix weights = Matrix::Zero(jacobian.rows(), basis_.size());
  weights.rightCols(jacobian.cols()) = jacobian;
  weights.diagonal(1).array() -= 1;
  prior_.Guess(weights);
  centred_ = true;
  experience_ = kGuessWorth * basis_.size();
}

void AffineModel::Linearise(LocalModel& model) {
  fit_.Linearise(model);
  model.mean += load_;
  // Ignorance draws the action toward what was done before. At first that was not worth doing, so
  // it draws toward rest instead.
  const double precedent = Maturity(problem_, experience_, kPrecedentHalfway);
  model.ignorance.jacobians.leftCols(problem_.states()) *= precedent;
  model.ignorance.factors *= precedent;
}

double AffineModel::Batches() const { return std::ceil(static_cast<double>(age()) / kBatchSteps); }

// A young model gains most from each refit, so it gets the most work.
void AffineModel::SpendBudget() {
  const auto age = static_cast<double>(fit_.age());
  const double afforded = std::min(kFullPaceInputs / static_cast<double>(basis_.size()), 1.0);
  double budget = afforded * kMaturePace / kBatchSteps;
  if (!fit_.mature() || fit_.noise_is_off()) {
    const double pace = kRefitPace + kEarlyPace / (1 + age / kEarlyPaceHalfway);
    budget = afforded * std::min(pace / age, kMostRefits) * Batches();
  }
  // Multiples of the golden ratio spread a fraction of a batch evenly over the steps.
  const double dither = age * std::numbers::phi;
  for (budget += dither - std::floor(dither); budget >= 1; --budget) RefitOne();
}

bool AffineModel::RefitOne() {
  if (!fit_.Refit()) return false;
  // After a restart the live fit lacks the steps that were kept, so it cannot judge the prior.
  if (!fit_.mature() && !fit_.error_model().restarted()) RevisePrior();
  fit_.FinishRefit();
  fit_.EditErrorModel().SetActionEffects(
      fit_.forward_model().weights().rightCols(problem_.actions()));
  const double calm = kCalmProgress * static_cast<double>(problem_.states() * basis_.size()) *
                      (1 + static_cast<double>(fit_.age()) / kCalmDoubling);
  if (!fit_.mature() && fit_.age() > kFirstPause && fit_.error_model().progress() < calm) {
    fit_.Pause(std::llround(kPause * Batches()));
  }
  return true;
}

void AffineModel::RevisePrior() {
  // States that share their noise also share their fits' errors, which then cancel. Pulling one
  // state's weight to zero would spoil that.
  const double apart =
      std::min(1 + kChanceCorrelation - fit_.error_model().StrongestCorrelation(), 1.0);
  Solve();
  prior_.Update(Maturity(problem_, fit_.age(), kSparsityHalfway) * std::pow(apart, 8));
}

void AffineModel::Transfer(Archive& archive) {
  archive.Part("basis", basis_);
  archive.Count("centred", centred_, true);
  archive.Count("skipped_leaps", skipped_leaps_, kMostSkippedLeaps);
  archive.Count("experience", experience_, kMaxCount);
  archive.Count("owes_refit", owes_refit_, true);
  archive.Array("motion", motion_);
  archive.Array("load", load_);
  archive.Part("fit", fit_);
  archive.Part("prior", prior_);
}

}  // namespace wary
