#include "core/runtime/scale_finder.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "core/base/clamp.h"
#include "core/base/record_parts.h"
#include "core/runtime/tuning.h"

namespace wary {
namespace {

// One bad reading spoils two changes, which the median of five outvotes. Three that are all
// ordinary already settle that median.
constexpr Index kSamples = 5;
constexpr Index kMajority = 3;
// It also makes the change's change alternate three times, so an effect must do so four times.
constexpr int kConvincingStreak = 4;
// A change of less than this share of the reading is rounding. No scale moves by more than this.
constexpr double kResolution = 1e-12;

bool HasRange(const Signal& signal) { return signal.min && signal.max; }

// What a signal's scale is multiplied by, if it has this size.
double Factor(double size, double least) {
  if (!(size > 0) || (size >= least && size <= kLargestChange)) return 1;
  return Clamp(size / kUsualChange, kResolution, 1 / kResolution);
}

}  // namespace

Vector UnscaledActions(const Config& given) {
  Vector unscaled(given.actions.size());
  std::ranges::transform(given.actions, unscaled.begin(),
                         [](const Signal& action) { return !action.scale && !HasRange(action); });
  return unscaled;
}

ScaleFinder::ScaleFinder(const Config& resolved, const Problem& problem, Vector unscaled_actions)
    : problem_(problem),
      unscaled_states_(problem.states()),
      unscaled_actions_(std::move(unscaled_actions)),
      unit_actions_(problem.actions()),
      origin_(problem.states()),
      factors_(Vector::Ones(problem.states() + problem.actions())),
      samples_(Matrix::Zero(problem.states(), kSamples)),
      sizes_(Vector::Zero(problem.states())),
      last_action_(Vector::Zero(problem.actions())),
      largest_move_(last_action_),
      change_(sizes_),
      jerk_(sizes_),
      background_(sizes_) {
  for (Index i = 0; i < problem.states(); ++i) {
    const Signal& state = resolved.states[i];
    unscaled_states_(i) = state.scale == 1 && !HasRange(state) ? 1 : 0;
    origin_(i) = std::abs(state.target.value_or(0) / state.scale.value_or(1));
  }
  std::ranges::transform(resolved.actions, unit_actions_.begin(), [](const Signal& action) {
    return action.scale == 1 && !action.min && !action.max && !action.max_rate;
  });
  searching_ = resolved.initial_state_matrix.empty() &&
               (unscaled_states_.sum() + unscaled_actions_.sum() > 0);
}

bool ScaleFinder::EffectShows(const Vector& from, const Vector& to) {
  bool shows = false;
  for (Index i = 0; i < from.size(); ++i) {
    double change = problem_.Wrapped(i, to(i) - from(i));
    if (std::abs(change) < kResolution * (origin_(i) + std::abs(to(i)))) change = 0;
    const double jerk = change - std::exchange(change_(i), change);
    const bool alternates = jerk * std::exchange(jerk_(i), jerk) < 0 || streak_ == 0;
    // Without noise every effect would show, so it must then reach a scale.
    const double bar = background_(i) > 0 ? kClearEffect * background_(i) : 1;
    shows = shows || (alternates && std::abs(jerk) > bar);
  }
  return shows;
}

bool ScaleFinder::Observe(const Vector& from, const Vector& action, const Vector& to,
                          bool driving) {
  const bool shows = EffectShows(from, to);
  if (!measured_) {
    if (std::exchange(started_, true))
      largest_move_ = largest_move_.cwiseMax((action - last_action_).cwiseAbs());
    last_action_ = action;
    if (!driving && change_.isZero(0)) return false;  // A log may start at rest.
    measured_ = Measure(from);
    if (!measured_) return false;
    if (driving && LargestTrial() > 1)
      unscaled_actions_ = unscaled_actions_.cwiseMax(unit_actions_);
    level_ = kFirstTrial;
    if (unscaled_actions_.sum() == 1) NextTurn();
    outward_ = false;
    wait_ = problem_.delay;
    if (driving && unscaled_actions_.sum() > 0) return false;
  } else if (driving && unscaled_actions_.sum() > 0 && !JudgeTrial(shows)) {
    return false;
  }

  return Finish(driving);
}

bool ScaleFinder::Finish(bool driving) {
  searching_ = false;
  const Index n = problem_.states();
  for (Index i = 0; i < n; ++i) {
    if (unscaled_states_(i) > 0) factors_(i) = Factor(sizes_(i), kLeastChange);
  }
  for (Index j = 0; j < problem_.actions() && !driving; ++j) {
    if (unscaled_actions_(j) > 0) factors_(n + j) = Factor(largest_move_(j), kLeastMove);
  }
  return !factors_.isOnes(0);
}

bool ScaleFinder::Measure(const Vector& from) {
  background_ = background_.cwiseMax(change_.cwiseAbs());
  // A state far from its setpoint is about to move that far, however still it is now.
  samples_.col(sampled_++) =
      change_.cwiseAbs().cwiseMax((from - problem_.cost.setpoint).cwiseAbs() / kStepsToSetpoint);
  const auto seen = samples_.leftCols(sampled_).array();
  const bool ordinary = ((seen >= kLeastChange && seen <= kLargestChange).rowwise().all() ||
                         unscaled_states_.array() == 0)
                            .all();
  if (sampled_ < (ordinary ? kMajority : kSamples)) return false;
  for (Index i = 0; i < sizes_.size(); ++i) {
    auto row = samples_.row(i).head(sampled_);
    std::sort(row.begin(), row.end());
    sizes_(i) = row(sampled_ / 2);
    // A coarse sensor mostly repeats itself, so a state is small only if nothing about it is not.
    if (sizes_(i) < kLeastChange) {
      const double distance = std::abs(from(i) - problem_.cost.setpoint(i));
      sizes_(i) = std::min(std::max(row(sampled_ - 1), distance), kUsualChange);
    }
  }
  return true;
}

// Beside large states, an action with no limits may be just as large, and 1 invisible.
double ScaleFinder::LargestTrial() const {
  const double size = sizes_.cwiseProduct(unscaled_states_).maxCoeff();
  const bool unlimited =
      unit_actions_.sum() > 0 && (unscaled_actions_ - unit_actions_).maxCoeff() <= 0;
  return unlimited && size > kLargestChange ? kTrialGrowth * kTrialGrowth * kClearEffect * size : 1;
}

bool ScaleFinder::JudgeTrial(bool shows) {
  if (wait_ > 0) {
    --wait_;
    return false;
  }
  if (shows && ++streak_ < kConvincingStreak) return false;
  streak_ = 0;
  const bool bold = level_ > std::sqrt(kTrialGrowth);
  if (!shows && bold && ++held_ < kBoldTrialSteps) return false;
  held_ = 0;
  outward_ = false;
  wait_ = problem_.delay;
  if (shows) {
    sizes_ = sizes_.cwiseMax(change_.cwiseAbs() / kTrialGrowth);
    if (turn_ > 0) {
      factors_(problem_.states() + turn_ - 1) = level_ / kTrialGrowth;
    } else {
      first_level_ = level_;
    }
  } else {
    level_ *= kTrialGrowth;
    if (level_ * std::sqrt(kTrialGrowth) < LargestTrial()) return false;
    if (turn_ == 0) return true;
  }
  level_ = first_level_;
  ++wait_;  // For the last trial's effect to end.
  return !NextTurn();
}

bool ScaleFinder::NextTurn() {
  do {
    ++turn_;
  } while (turn_ <= problem_.actions() && unscaled_actions_(turn_ - 1) == 0);
  return turn_ <= problem_.actions();
}

bool ScaleFinder::Try(Vector& action) {
  if (!searching_ || unscaled_actions_.sum() == 0) return false;
  outward_ = !outward_;
  for (Index j = 0; j < action.size(); ++j) {
    if (unscaled_actions_(j) == 0 || (turn_ > 0 && turn_ != j + 1)) continue;
    const bool rises = outward_ != std::isfinite(problem_.action_max(j));
    action(j) += rises ? level_ : -level_;
  }
  return true;
}

void ScaleFinder::Save(Record& record) const {
  if (!searching_) return;
  AddHint("finding_scales", 1, record);
  for (Index j = 0; j < problem_.actions(); ++j) {
    AddHint(("unscaled_action" + std::to_string(j)).c_str(), unscaled_actions_(j), record);
  }
}

void ScaleFinder::Load(const Record& record) {
  searching_ = searching_ && record.continuity.steps == 0;
  TakeHint(record, "finding_scales", searching_, 1);
  for (Index j = 0; j < problem_.actions(); ++j) {
    bool unscaled = false;
    TakeHint(record, "unscaled_action" + std::to_string(j), unscaled, 1);
    unscaled_actions_(j) = unscaled ? 1 : 0;
  }
}

void ScaleFinder::Transfer(Archive& archive) {
  archive.Count("searching", searching_, true);
  if (!searching_) return;
  archive.Array("unscaled_actions", unscaled_actions_);
  archive.Array("origin", origin_);
  archive.Array("factors", factors_);
  archive.Array("samples", samples_);
  archive.Count("started", started_, true);
  archive.Count("measured", measured_, true);
  archive.Count("sampled", sampled_, measured_ ? kSamples : kSamples - 1);
  archive.Array("sizes", sizes_);
  archive.Array("last_action", last_action_);
  archive.Array("largest_move", largest_move_);
  archive.Array("change", change_);
  archive.Array("jerk", jerk_);
  archive.Array("background", background_);
  archive.Number("level", level_);
  archive.Count("outward", outward_, true);
  archive.Number("first_level", first_level_);
  archive.Count("turn", turn_, problem_.actions());
  archive.Count("wait", wait_, problem_.delay + 1);
  archive.Count("held", held_, kBoldTrialSteps);
  archive.Count("streak", streak_, kConvincingStreak);
}

}  // namespace wary
