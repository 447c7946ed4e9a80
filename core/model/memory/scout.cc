#include "core/model/memory/scout.h"

#include <algorithm>
#include <cmath>

#include "core/model/memory/tuning.h"

namespace wary {
namespace {

BankShape ScoutShape(const Problem& problem) {
  return {problem.states(), problem.actions(), kFewFilters, kFewFilters, problem.disturbances()};
}

}  // namespace

Scout::Scout(const Problem& problem)
    : problem_(problem),
      history_(problem.states(), problem.actions(), problem.disturbances()),
      first_action_(problem.cost.free_action),
      off_action_(first_action_),
      opposite_action_(first_action_),
      bank_(problem, ScoutShape(problem), kFastestBank * kBankRatio),
      selector_(ScoutShape(problem)),
      fit_(ScoutShape(problem)),
      noise_(problem.states()) {}

void Scout::Add(const Sample& sample) {
  history_.Add(sample);
  if (history_.size() > 1) return bank_.Add(sample);
  first_action_ =
      problem_.cost.free_action.cwiseMax(problem_.action_min).cwiseMin(problem_.action_max);
  if (mid_run_ && !told_) first_action_ = sample.sent;
  off_action_ = told_ || mid_run_ ? first_action_ : problem_.cost.idle_action;
  opposite_action_ = 2 * first_action_ - off_action_;
  bank_.Start(sample, first_action_);
}

Standings Scout::Compare() {
  Standings standings;
  standings.memoryless = selector_.Memoryless(bank_.moments(), steps());
  const Scored with_levels = selector_.WithPast(bank_.moments(), steps(), true);
  standings.with_past = std::max(with_levels.evidence, with_levels.inert);
  if (selector_.Solve(bank_.moments(), steps(), standings.memoryless.structure, fit_)) {
    noise_ = fit_.noise.diagonal();
    selector_.Calibrate(bank_.moments(), noise_, HUGE_VAL);
  }
  return standings;
}

double Scout::Liveliness() const {
  return std::sqrt(bank_.moments().diagonal().tail(problem_.states()).maxCoeff() / steps());
}

void Scout::Replay(Bank& bank, Start start) const {
  history_.With(history_.size() - 1, [&](const Sample& first) {
    if (!history_.whole()) return bank.Start(first, first.sent);
    if (start != Start::kOpposite)
      return bank.Start(first, start == Start::kIdle ? off_action_ : first_action_);
    bank.Start(first, opposite_action_);
  });
  for (Index ago = history_.size() - 2; ago >= 0; --ago) {
    history_.With(ago, [&](const Sample& sample) { bank.Add(sample); });
  }
}

void Scout::Forget(Index recent_steps) {
  history_.Disown(recent_steps);
  Replay(bank_);
}

void Scout::Transfer(Archive& archive) {
  archive.Part("history", history_);
  archive.Count("told", told_, true);
  if (history_.size() == 0) return;
  archive.Array("first_action", first_action_);
  archive.Array("off_action", off_action_);
  archive.Array("opposite_action", opposite_action_);
  archive.Part("bank", bank_);
  archive.Part("prior", selector_);
}

}  // namespace wary
