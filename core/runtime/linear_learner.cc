#include "core/runtime/linear_learner.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/model/affine/basis.h"
#include "core/base/clamp.h"
#include "core/model/affine/affine_model.h"
#include "core/policy/regulator/regulator.h"
#include "core/model/affine/sparse_prior.h"

namespace wary {
namespace {

// A first reading this many scales from its target becomes the centre of the basis instead.
constexpr double kFarFromTarget = 30;
constexpr double kLeap = 15;
constexpr int kMostSkippedLeaps = 2;

constexpr Index kStoredValues = 21000;
constexpr Index kStoredStepsPerSignal = 64;

// After how many steps per input the model is halfway to being trusted: to look far ahead, to call
// a weight zero, and to prefer the actions that it has seen.
constexpr double kPatienceHalfway = 1.25;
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
constexpr int kConvergingRounds = 1000;
constexpr Index kConvergingWork = 300;  // Refits times inputs.
// After this many steps per input, a decision can do without its own step's rehearsal.
constexpr Index kStepsToAnswerFirst = 15;
// Each this many steps add one step to the wait between rehearsals.
constexpr std::int64_t kStepsPerRest = 32;
constexpr std::int64_t kLongestRest = 128;
constexpr std::int64_t kUnsettledRest = 16;
constexpr int kMostRounds = 8;
// A young critic may stop this share short of its target, which the next steps will move anyway.
// But a slow mode can hide behind a fast one, so not before a long rest, nor with a costless state.
constexpr double kSlack = 0.003;

PlantModel::Shape ShapeOf(const Problem& problem) {
  const Index n = problem.states();
  const Index m = problem.actions();
  return {.states = n,
          .actions = m,
          .noise_terms = m + std::min(n, kMostStateNoiseTerms),
          .stored_steps = std::max(kStoredValues / (n + m), kStoredStepsPerSignal * (n + m))};
}

class LinearLearner final : public Learner {
 public:
  explicit LinearLearner(const Problem& problem)
      : problem_(problem),
        basis_(problem),
        model_(ShapeOf(problem), basis_),
        prior_(model_.forward_model()),
        regulator_(problem, ShapeOf(problem).noise_terms, problem.actions()) {
    Adapt(1);
  }

  bool Learn(VectorView state, VectorView action, VectorView next) override {
    if (!centred_) {
      // With no model to judge it by, a leap may be a spike, and must not become the centre.
      const bool leap = (next - state).lpNorm<Eigen::Infinity>() > kLeap;
      if (leap && skipped_leaps_ < kMostSkippedLeaps) {
        ++skipped_leaps_;
        return true;
      }
      basis_.centre() << state, action;
      basis_.centre().head(problem_.states()) -= problem_.setpoint;
      problem_.Wrap(basis_.centre().head(problem_.states()));
      basis_.centre().tail(problem_.actions()) -= problem_.free_action;
      Centre(basis_.centre().head(problem_.states()), problem_.setpoint);
      Centre(basis_.centre().tail(problem_.actions()), problem_.free_action);
      centred_ = true;
      model_.Stale();
    }
    if (!model_.Learn(state, action, next)) return false;
    ++lived_;
    regulator_.steady_state().Observe(model_.residual(), 1);
    learned_ = true;
    return true;
  }

  // A quadratic critic has no room for a state that ends the episode.
  void LearnTerminal(VectorView /*state*/) override {}

  void Rehearse(VectorView state) override {
    const bool learned = std::exchange(learned_, false);
    if (--rest_ > 0) {
      if (learned) Refit();
      return;
    }
    model_.forward_model().Solve();
    if (learned) Refit();
    // An older model moves less with each step, so the networks can wait longer between targets,
    // and a large plant's can then afford more rounds.
    const std::int64_t wait = model_.age() / kStepsPerRest;
    const int affordable = regulator_.affordable_rounds();
    const auto multiple = std::clamp<std::int64_t>(
        std::min(wait, regulator_.steady_state().can_wait()) / kUnsettledRest, 1,
        kMostRounds / affordable);
    const bool hurries = wait < kUnsettledRest && problem_.state_cost.diagonal().minCoeff() > 0;
    const bool settled = Adapt(static_cast<int>(multiple) * affordable, hurries ? kSlack : 0);
    rest_ = std::min({wait, regulator_.steady_state().can_wait(),
                      settled ? kLongestRest : multiple * kUnsettledRest});
    if (learned) regulator_.Visit(state, static_cast<double>(std::max<std::int64_t>(rest_, 1)));
  }

  bool CanRehearseLater() const override {
    return model_.age() > kStepsToAnswerFirst * basis_.size();
  }

  void Converge(VectorView /*state*/) override {
    model_.forward_model().Solve();
    for (Index refits = 0; refits < 2 + kConvergingWork / basis_.size();)
      refits += RefitOne() ? 1 : 0;
    Adapt(kConvergingRounds);
  }

  std::int64_t TakeUndone() override { return model_.TakeUndone(); }

  void Retarget() override {
    if (model_.age() > 0) regulator_.steady_state().Unsettle();
    rest_ = 0;
    Adapt(1);
  }

  bool Forget(std::int64_t recent_steps) override {
    model_.Forget(recent_steps);
    model_.forward_model().Solve();
    prior_.Hold();
    regulator_.steady_state().Unsettle();
    rest_ = 0;
    Refit();
    return true;
  }

  void Guess(MatrixView jacobian) override {
    Matrix weights = Matrix::Zero(jacobian.rows(), basis_.size());
    weights.rightCols(jacobian.cols()) = jacobian;
    weights.diagonal(1).array() -= 1;
    prior_.Guess(weights);
    centred_ = true;
    lived_ = kGuessWorth * basis_.size();
    Adapt(kConvergingRounds);
  }

  void Predict(VectorView state, VectorView action, Prediction& prediction) override {
    model_.Predict(state, action, prediction);
  }

  void Decide(VectorView state, VectorView lower, VectorView upper, Decision& decision) override {
    regulator_.Decide(state, lower, upper, decision);
  }

  void Probe(VectorView state, const Decision& /*decision*/, Matrix& covariance) override {
    regulator_.Probe(state, model_.age(), covariance);
  }

  Regulator& regulator() override { return regulator_; }

  void Transfer(Archive& archive) override {
    archive.Part("basis", basis_);
    archive.Count("centred", centred_, true);
    archive.Count("skipped_leaps", skipped_leaps_, kMostSkippedLeaps);
    archive.Count("lived", lived_, kMaxCount);
    archive.Integer("rest", rest_, 0, kLongestRest);
    archive.Count("learned", learned_, true);
    archive.Part("model", model_);
    archive.Part("prior", prior_);
    archive.Part("regulator", regulator_);
  }

 private:
  // Turns the first reading's distance from the target into the centre.
  static void Centre(Eigen::Ref<Vector> distance, const Vector& target) {
    distance = target + (distance.array().abs() < kFarFromTarget).select(0, distance);
  }

  // How many batches the stored steps of a young model fill.
  double Batches() const { return std::ceil(static_cast<double>(model_.age()) / kBatchSteps); }

  // A young model gains most from each refit, so it gets the most work.
  void Refit() {
    const auto age = static_cast<double>(model_.age());
    const double afforded = std::min(kFullPaceInputs / static_cast<double>(basis_.size()), 1.0);
    double budget = afforded * kMaturePace / kBatchSteps;
    if (!model_.mature() || model_.noise_is_off()) {
      const double pace = kRefitPace + kEarlyPace / (1 + age / kEarlyPaceHalfway);
      budget = afforded * std::min(pace / age, kMostRefits) * Batches();
    }
    // Multiples of the golden ratio spread a fraction of a batch evenly over the steps.
    const double dither = age * std::numbers::phi;
    for (budget += dither - std::floor(dither); budget >= 1; --budget) RefitOne();
  }

  // Returns whether the step completed a refit.
  bool RefitOne() {
    if (!model_.Refit()) return false;
    // After a restart the live fit lacks the steps that were kept, so it cannot judge the prior.
    if (!model_.mature() && !model_.error_model().restarted()) RevisePrior();
    model_.FinishRefit();
    model_.error_model().Anchor(model_.forward_model().weights().rightCols(problem_.actions()));
    const double calm = kCalmProgress * static_cast<double>(problem_.states() * basis_.size()) *
                        (1 + static_cast<double>(model_.age()) / kCalmDoubling);
    if (!model_.mature() && model_.age() > kFirstPause && model_.error_model().progress() < calm) {
      model_.Pause(std::llround(kPause * Batches()));
    }
    return true;
  }

  void RevisePrior() {
    // States that share their noise also share their fits' errors, which then cancel. Pulling one
    // state's weight to zero would spoil that.
    const double apart =
        std::min(1 + kChanceCorrelation - model_.error_model().StrongestCorrelation(), 1.0);
    model_.forward_model().Solve();
    prior_.Update(Maturity(model_.age(), kSparsityHalfway) * std::pow(apart, 8));
  }

  // Rises from 0 to 1, and is a half after `halfway` steps per input.
  double Maturity(std::int64_t steps, double halfway) const {
    const double ratio = static_cast<double>(steps) / static_cast<double>(basis_.size()) / halfway;
    return (ratio * ratio + 1e-4) / (ratio * ratio + 1);
  }

  // Returns whether the actor and the critic settled.
  bool Adapt(int most_rounds, double slack = 0) {
    LocalModel& local = regulator_.model();
    local.point = regulator_.steady_state().point();
    model_.Linearise(local);
    // Ignorance draws the action toward what was done before. At first that was not worth doing,
    // so it draws toward rest instead.
    const double precedent = Maturity(lived_, kPrecedentHalfway);
    local.ignorance.jacobians.leftCols(problem_.states()) *= precedent;
    local.ignorance.factors *= precedent;
    // A young model often looks unstabilisable, and a far-sighted critic would do anything to save
    // it.
    return regulator_.Rehearse(most_rounds, Maturity(lived_, kPatienceHalfway), slack);
  }

  const Problem& problem_;
  AffineBasis basis_;
  bool centred_ = false;
  int skipped_leaps_ = 0;
  std::int64_t lived_ = 0;  // Steps learned in all, across changes of the plant.
  std::int64_t rest_ = 0;   // Steps until the actor and critic next adapt.
  bool learned_ = false;    // Since the last rehearsal.
  PlantModel model_;
  SparsePrior prior_;
  Regulator regulator_;
};

}  // namespace

std::unique_ptr<Learner> MakeLinearLearner(const Problem& problem) {
  return std::make_unique<LinearLearner>(problem);
}

}  // namespace wary
