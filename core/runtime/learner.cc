#include "core/runtime/learner.h"

#include <utility>

#include "core/model/affine/affine_model.h"
#include "core/policy/grid/grid_planner.h"
#include "core/policy/path/path_planner.h"
#include "core/policy/planner/planned_policy.h"
#include "core/policy/regulator/affine_policy.h"

namespace wary {

Lesson Networks::Learn(VectorView state, VectorView action, VectorView next) const {
  const Lesson lesson = model->Learn(state, action, next);
  if (lesson == Lesson::kLearned) policy->Observe(state);
  return lesson;
}

void Networks::Rehearse(VectorView state) const {
  if (policy->due()) model->Solve();
  model->Refit();
  policy->Rehearse(state);
}

bool Networks::Forget(std::int64_t recent_steps) const {
  const bool confirmed = model->Forget(recent_steps);
  policy->PlantChanged(confirmed);
  return confirmed;
}

void Networks::Transfer(Archive& archive) const {
  archive.Part("model", *model);
  archive.Part("policy", *policy);
}

Learner::Learner(const Problem& problem, Approximator approximator)
    : problem_(problem),
      contest_(problem),
      by_affine_(problem.states()),
      by_rbf_(problem.states()) {
  affine_.model = std::make_unique<AffineModel>(problem);
  affine_.policy = MakeAffinePolicy(problem, *affine_.model);
  if (approximator != Approximator::kRbf) return;
  auto model = std::make_unique<RbfModel>(problem);
  rbf_model_ = model.get();
  rbf_.model = std::move(model);
  rbf_.policy = MakePlannedPolicy(
      problem, *rbf_.model, problem.states() <= kMaxGridStates ? MakeGridPlanner : MakePathPlanner);
}

bool Learner::Learn(VectorView state, VectorView action, VectorView next) {
  if (!Contested()) return Leader().Learn(state, action, next) != Lesson::kUndone;
  affine_.model->Predict(state, action, by_affine_);
  rbf_.model->Predict(state, action, by_rbf_);
  if (affine_.Learn(state, action, next) == Lesson::kUndone) return false;
  rbf_.Learn(state, action, next);
  handed_over_ = contest_.Score(by_affine_, by_rbf_, next);
  return true;
}

// Episodes that still end once the plant is known call for a critic that can foresee the end.
void Learner::LearnTerminal(VectorView state) {
  ForEach([&](Networks& networks) { networks.policy->LearnTerminal(state); });
  handed_over_ = handed_over_ || contest_.seasoned();
}

bool Learner::Forget(std::int64_t recent_steps) {
  if (Contested()) {
    contest_.PlantChanged();
    rbf_.Forget(recent_steps);
  }
  return Leader().Forget(recent_steps);
}

void Learner::Guess(MatrixView jacobian) {
  ForEach([&](Networks& networks) {
    networks.model->Guess(jacobian);
    networks.policy->Guessed();
  });
}

void Learner::Skim(const Prediction& expected) {
  if (rbf_model_ != nullptr) rbf_model_->Skim(expected);
}

void Learner::Digest(VectorView state) {
  if (!handed_over_) affine_.Rehearse(state);
  if (rbf_model_ != nullptr) rbf_model_->Refit();
}

void Learner::Rehearse(VectorView state) {
  ForEach([&](Networks& networks) { networks.Rehearse(state); });
}

void Learner::Converge(VectorView state) {
  ForEach([&](Networks& networks) {
    networks.model->Converge();
    networks.policy->Converge(state);
  });
}

void Learner::Retarget() {
  ForEach([](Networks& networks) { networks.policy->Retarget(); });
}

void Learner::Restart() {
  policy().Restart();
  if (Contested()) rbf_.policy->Retarget();
}

bool Learner::Outside(VectorView state) const {
  return (state.array() < problem_.state_min.array() || state.array() > problem_.state_max.array())
      .any();
}

void Learner::Predict(VectorView state, VectorView action, Prediction& prediction) {
  Leader().model->Predict(state, action, prediction);
  if (!Contested() || !Outside(state)) return;
  // Only the nonlinear model knows how little the steps so far say of what lies outside.
  rbf_.model->Predict(state, action, by_rbf_);
  prediction.model_variance = prediction.model_variance.cwiseMax(by_rbf_.model_variance);
}

// Before it takes over, the nonlinear policy decides only where a limit holds the affine one back.
void Learner::Decide(VectorView state, VectorView lower, VectorView upper, Decision& decision) {
  policy().Decide(state, lower, upper, decision);
  if (!Contested() || !contest_.seasoned() || Outside(state)) return;
  const auto action = decision.action.array();
  if ((action <= problem_.action_min.array() || action >= problem_.action_max.array()).any()) {
    rbf_.policy->Decide(state, lower, upper, decision);
  }
}

std::int64_t Learner::TakeUndone() {
  return affine_.model->TakeUndone() + (rbf_model_ != nullptr ? rbf_model_->TakeUndone() : 0);
}

void Learner::Fill(Report& report) const {
  report.model_kind = handed_over_ ? ModelKind::kRbf : ModelKind::kAffine;
  const PolicyKind planner =
      problem_.states() <= kMaxGridStates ? PolicyKind::kGrid : PolicyKind::kPath;
  report.policy_kind = handed_over_ ? planner : PolicyKind::kRegulator;
}

void Learner::Transfer(Archive& archive) {
  if (rbf_model_ != nullptr) {
    archive.Count("handed_over", handed_over_, true);
    archive.Part("rbf", rbf_);
  }
  if (Contested()) archive.Part("contest", contest_);
  if (!handed_over_) archive.Part("affine", affine_);
}

}  // namespace wary
