#include "core/runtime/learner.h"

#include <utility>

#include "core/base/clamp.h"
#include "core/model/disturbed_model.h"
#include "core/model/memory/tuning.h"
#include "core/policy/grid/grid_planner.h"
#include "core/policy/path/path_planner.h"
#include "core/policy/planner/planned_policy.h"
#include "core/policy/regulator/affine_policy.h"
#include "core/runtime/tuning.h"

namespace wary {
namespace {

// Points `made` at the model itself, whatever stands in front of it.
template <typename Kind>
std::unique_ptr<Model> MakeModel(const Problem& problem, Kind*& made) {
  return WithDisturbances(problem, [&](const Problem& posed) {
    auto model = std::make_unique<Kind>(posed);
    made = model.get();
    return model;
  });
}

}  // namespace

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

Learner::Learner(const Problem& problem, const Config& config, Allocation allocation)
    : problem_(problem),
      contest_(problem),
      comeback_(problem),
      by_affine_(problem.states()),
      by_memory_(problem.states()),
      by_rbf_(problem.states()),
      probe_(problem.actions(), problem.actions()) {
  affine_.model = MakeModel(problem, affine_model_);
  affine_.policy = MakeAffinePolicy(problem, *affine_.model);
  if (CanRemember(problem))
    memory_ = std::make_unique<MemoryLearner>(problem, config.seed, allocation);
  if (config.approximator != Approximator::kRbf) return;
  rbf_.model = MakeModel(problem, rbf_model_);
  rbf_.policy = MakePlannedPolicy(problem, *rbf_.model,
                                  problem.fits_a_grid() ? MakeGridPlanner : MakePathPlanner);
  if (memory_ != nullptr && CanLift(problem))
    curved_ = std::make_unique<CurvedMemory>(problem, memory_->scout(), allocation);
}

ModelKind Learner::model_kind() const {
  if (remembers()) return curved_leads() ? ModelKind::kRbfMemory : ModelKind::kMemory;
  return handed_over_ ? ModelKind::kRbf : ModelKind::kAffine;
}

bool Learner::past_matters() const {
  if (remembers() || memory_ == nullptr) return false;
  return (affine_leads() && memory_->past_matters()) ||
         (curved_ != nullptr && curved_->speed_is_hidden());
}

bool Learner::Learn(VectorView state, VectorView sent, VectorView action, VectorView next,
                    const Prediction& expected) {
  const bool closed = memory_closes_loop();
  if (!curved_leads()) {
    const bool rbf_led = model_kind() == ModelKind::kRbf;
    if (!LearnBelow(state, sent, action, next, expected)) return false;
    if (curved_ == nullptr || curved_leads() || in_step_test()) return true;
    curved_->Score(state, sent, next, rbf_led ? expected : by_rbf_, closed ? &expected : nullptr,
                   memory_->has_held());
    return true;
  }
  if (memory_leads()) {
    memory_->Predict(state, sent, by_memory_);
  } else {
    Leader().model->Predict(state, action, by_rbf_);
  }
  curved_->Score(state, sent, next, by_rbf_, closed ? &by_memory_ : nullptr, memory_->has_held());
  return true;
}

void Learner::Remember(const Sample& sample, bool counts, Driver driver) {
  memory_->Add(sample, driver);
  if (curved_ != nullptr) curved_->Add(counts && driver != Driver::kFrozen);
}

void Learner::Shift(const Vector& readings, bool restarts) {
  memory_->Shift(readings);
  if (curved_ != nullptr) curved_->Shift(readings, restarts);
}

void Learner::Suppose(VectorView state, VectorView action) {
  if (memory_leads()) memory_->model().Suppose(state, action);
  if (curved_leads()) curved_->Suppose(state, action);
}

void Learner::Withdraw() {
  if (memory_leads()) memory_->model().Withdraw();
  if (curved_ != nullptr) curved_->Withdraw();
}

bool Learner::LearnBelow(VectorView state, VectorView sent, VectorView action, VectorView next,
                         const Prediction& expected) {
  if (memory_ != nullptr) ScoreMemory(state, sent, action, next, expected);
  if (rbf_model_ == nullptr) return affine_.Learn(state, action, next) != Lesson::kUndone;
  if (handed_over_ && !remembers()) return rbf_.Learn(state, action, next) != Lesson::kUndone;

  rbf_.model->Predict(state, action, by_rbf_);
  bool outdoes_affine = true;
  if (!handed_over_) {
    affine_.model->Predict(state, action, by_affine_);
    if (affine_.Learn(state, action, next) == Lesson::kUndone) return false;
    outdoes_affine = contest_.Score(by_affine_, by_rbf_, next);
  }
  rbf_.Learn(state, action, next);
  const bool outdoes_memory = OutdoesMemory(next, expected);
  const bool waits = !WholeStateLikely() && (!contest_.seasoned() || memory_->in_step_test());
  if (!outdoes_affine || !outdoes_memory || waits) return true;
  // The plant is curved. Where the past was found to matter, that is no reason to forget it.
  const bool keeps_past =
      curved_ != nullptr && (curved_->proved() || (steps_from_last_action() && !problem_.tall()));
  if (!keeps_past || !curved_->StandIn()) HandOver();
  return true;
}

// A lag makes any model without memory err smoothly, which the RBF one takes for a curve.
bool Learner::OutdoesMemory(VectorView next, const Prediction& expected) {
  const bool lags =
      remembers() || (memory_->fitted() && memory_->past_matters() && !WholeStateLikely());
  compared_ =
      lags && !memory_->in_step_test() && remembers() == compared_as_leader_ ? compared_ + 1 : 0;
  compared_as_leader_ = remembers();
  if (compared_ == 0) memory_errors_ = rbf_errors_ = 0;
  if (!lags) return true;
  const double keep = 1 - 1 / kComeback;
  memory_errors_ =
      keep * memory_errors_ + (next - (remembers() ? expected : by_memory_).mean).squaredNorm();
  rbf_errors_ = keep * rbf_errors_ + (next - by_rbf_.mean).squaredNorm();
  return 2 * rbf_errors_ < memory_errors_ && (!remembers() || compared_ > kResidualWindow);
}

// Noise that grows with the state can pass for a past, but only the affine model foresees it. So a
// memory in charge stays on trial until one of the two is far ahead. Where levels may be tied it
// stays so for good, since only travel may show that.
void Learner::ScoreMemory(VectorView state, VectorView sent, VectorView action, VectorView next,
                          const Prediction& expected) {
  // A linear past may well foresee a smooth stretch of a curved plant whose state is read, but
  // cannot control it. A small plant lets it try, but nats won on the noise at rest prove nothing.
  const bool curved = handed_over_ && WholeStateLikely();
  if (!remembers() && memory_->fitted() && (!curved || problem_.fits_a_grid())) {
    memory_->Predict(state, sent, by_memory_);
    comeback_.Score(expected, by_memory_, next, Toll() + (curved ? kHalving : 0),
                    /*means_alone=*/curved);
  } else {
    comeback_.Level();
  }
  if (!steps_from_last_action()) {
    trial_ = 0;
  } else if (!handed_over_ && (trial_ < kComeback || problem_.tall())) {
    affine_.model->Predict(state, action, by_affine_);
    trial_ += LeadInAStep(by_affine_, expected, next, /*means_alone=*/false);
    if (trial_ < -kComeback && memory_->answers_at_once()) memory_->Yield();
    trial_ = Clamp(trial_, -kComeback, kComeback);
  }
}

void Learner::HandOver() {
  if (!StandsBy()) rbf_.policy->Guessed();
  handed_over_ = true;
  memory_->Yield();
}

bool Learner::WholeStateLikely() const { return rbf_model_ != nullptr && problem_.tall(); }

double Learner::Toll() const { return on_a_path_ && problem_.tall() ? kPathToll : 0; }

Rivalry Learner::Rival() const {
  return {comeback_.lead(), handed_over_, WholeStateLikely(),
          policy().tangent().relative_ignorance.minCoeff() > kStillInDoubt, Toll()};
}

void Learner::AddLoad(const Vector& change, std::optional<std::int64_t> age) {
  affine_model_->AddLoad(change);
  if (!age) return;
  affine_.policy->PlantChanged(false);
  if (!Contested()) return;
  // The RBF model would take it for a curve.
  contest_.PlantChanged();
  rbf_.Forget(*age);
}

// Episodes that still end once the plant is known call for a critic that can foresee the end.
void Learner::LearnTerminal(VectorView state) {
  if (curved_leads()) curved_->LearnTerminal(state);
  ForEach([&](Networks& networks) { networks.policy->LearnTerminal(state); });
  if (Contested() && StandsBy() && contest_.seasoned()) HandOver();
}

bool Learner::Forget(std::int64_t recent_steps) {
  const bool curved = curved_leads();
  if (curved && !curved_->Forget(recent_steps)) return false;
  if (Contested()) {
    contest_.PlantChanged();
    rbf_.Forget(recent_steps);
  }
  const bool confirmed = Leader().Forget(recent_steps);
  if (!curved && curved_ != nullptr && (confirmed || remembers())) curved_->Forget(recent_steps);
  if (curved || (confirmed && memory_ != nullptr && !remembers())) memory_->Forget(recent_steps);
  return confirmed || curved;
}

void Learner::Guess(MatrixView jacobian) {
  ForEach([&](Networks& networks) {
    networks.model->Guess(jacobian);
    networks.policy->Guessed();
  });
}

void Learner::Skim(const Prediction& expected) {
  if (rbf_model_ != nullptr) rbf_model_->Skim(expected);
  if (curved_ != nullptr) curved_->Skim(expected);
}

void Learner::Digest(VectorView state) {
  if (curved_ != nullptr) curved_->Refit();
  if (curved_leads()) return;
  if (!handed_over_) affine_.Rehearse(state);
  if (rbf_model_ != nullptr) rbf_model_->Refit();
  if (memory_ != nullptr) memory_->Rehearse(Rival());
}

void Learner::Rehearse(VectorView state) {
  if (curved_leads()) return curved_->Rehearse(state);
  if (curved_ != nullptr) curved_->Refit();
  if (!handed_over_) affine_.Rehearse(state);
  if (rbf_model_ != nullptr && StandsBy()) rbf_.Rehearse(state);
  if (rbf_model_ != nullptr) rbf_model_->Refit();
  if (memory_ != nullptr) memory_->Rehearse(Rival());
}

void Learner::Converge(VectorView state) {
  if (curved_ != nullptr) curved_->Converge(state);
  ForEach([&](Networks& networks) {
    networks.model->Converge();
    networks.policy->Converge(state);
  });
  if (memory_ != nullptr) memory_->Converge(Rival());
}

void Learner::Retarget() {
  ForEach([](Networks& networks) { networks.policy->Retarget(); });
  if (memory_ != nullptr) memory_->Retarget();
  if (curved_ != nullptr) curved_->Retarget();
}

void Learner::Reweigh() {
  ForEach([](Networks& networks) { networks.policy->Reweigh(); });
  if (memory_ != nullptr) memory_->Reweigh();
  if (curved_leads()) curved_->Reweigh();
}

void Learner::Follow(const Vector& state, bool frozen) {
  if (!frozen) policy().Follow(state);
  if (memory_leads()) memory_->Follow(state);
  if (curved_leads() && !frozen) curved_->Follow(state);
}

void Learner::NeedLookahead(bool needed) {
  if (curved_ == nullptr) return;
  curved_->Bar(needed || (memory_closes_loop() && !memory_->policy().clips_well()));
}

void Learner::AllowGrowth(bool allowed) {
  if (memory_ != nullptr) memory_->AllowGrowth(allowed);
  if (curved_ != nullptr) curved_->AllowGrowth(allowed);
}

Tangent Learner::tangent() const {
  if (curved_leads()) return curved_->tangent();
  return remembers() ? memory_->tangent() : policy().tangent();
}

bool Learner::CanRehearseLater() const {
  if (curved_leads()) return curved_->CanRehearseLater();
  return remembers() ? memory_->CanRehearseLater() : policy().CanRehearseLater();
}

void Learner::Probe(VectorView state, double share, bool explores, ActionFilter& filter,
                    Decision& decision) {
  if (curved_leads()) {
    if (explores && share > 0 && curved_->Explore(state, decision.action)) {
      filter.Hold(decision.action);
      return;
    }
    curved_->Probe(state, decision, probe_);
    return filter.Perturb(probe_, share, decision);
  }
  if (remembers()) {
    memory_->Probe(share, filter.lower(), filter.upper(), decision);
    filter.Hold(decision.action);
    return;
  }
  const bool restrains = memory_ != nullptr && !handed_over_ && !WholeStateLikely();
  if (restrains) memory_->Restrain(1, decision.action);
  if (planned_ && explores && share > 0 && rbf_.policy->Explore(state, decision.action)) {
    filter.Hold(decision.action);
    return;
  }
  policy().Probe(state, decision, probe_);
  // A probe could only pull an action off a limit that the plant needs it on, which pays only while
  // its effect is unclear.
  const Tangent law = tangent();
  for (Index j = 0; !handed_over_ && j < problem_.actions(); ++j) {
    const double action = decision.action(j);
    if (action > problem_.action_min(j) && action < problem_.action_max(j)) continue;
    if (law.relative_ignorance(j) > kStillInDoubt * kStillInDoubt) continue;
    probe_.row(j).setZero();
    probe_.col(j).setZero();
    probe_(j, j) = 1e-100;
  }
  filter.Perturb(probe_, share, decision);
  if (!restrains) return;
  memory_->Restrain(2, decision.action);  // The probe may go as far again.
  filter.Hold(decision.action);
}

void Learner::Restart() {
  if (memory_ != nullptr) memory_->TellFirstAction();
  policy().Restart();
  if (Contested()) rbf_.policy->Retarget();
}

void Learner::Predict(VectorView state, VectorView action, Prediction& prediction) {
  if (curved_leads()) return curved_->Predict(state, action, prediction);
  if (remembers()) return memory_->Predict(state, action, prediction);
  Leader().model->Predict(state, action, prediction);
  if (!Contested() || !problem_.Outside(state)) return;
  // Only the nonlinear model knows how little the steps so far say of what lies outside.
  rbf_.model->Predict(state, action, by_rbf_);
  prediction.model_variance = prediction.model_variance.cwiseMax(by_rbf_.model_variance);
}

// Before it takes over, the nonlinear policy decides only where a limit holds the affine one back.
void Learner::Decide(VectorView state, VectorView lower, VectorView upper, Decision& decision) {
  planned_ = handed_over_ && !remembers();
  if (curved_leads()) return curved_->Decide(state, lower, upper, decision);
  if (remembers()) return memory_->Decide(state, lower, upper, decision);
  policy().Decide(state, lower, upper, decision);
  if (!Contested() || !StandsBy() || !contest_.seasoned() || problem_.Outside(state)) return;
  const auto action = decision.action.array();
  if ((action <= problem_.action_min.array() || action >= problem_.action_max.array()).any()) {
    rbf_.policy->Decide(state, lower, upper, decision);
    planned_ = true;
  }
}

std::int64_t Learner::TakeUndone() {
  return affine_.model->TakeUndone() + (rbf_model_ != nullptr ? rbf_model_->TakeUndone() : 0) +
         (curved_ != nullptr ? curved_->TakeUndone() : 0);
}

void Learner::Fill(Report& report) const {
  report.model_kind = model_kind();
  const PolicyKind planner = problem_.fits_a_grid() ? PolicyKind::kGrid : PolicyKind::kPath;
  report.policy_kind = handed_over_ ? planner : PolicyKind::kRegulator;
  if (curved_leads()) report.policy_kind = PolicyKind::kPath;
  if (!memory_answers()) return;
  report.plans_rates = !memory_->policy().clips_well();
  report.policy_kind = memory_->in_step_test() ? PolicyKind::kStepTest : PolicyKind::kRegulator;
}

void Learner::Transfer(Archive& archive) {
  if (rbf_model_ != nullptr) {
    archive.Count("handed_over", handed_over_, true);
    archive.Part("rbf", rbf_);
  }
  archive.Part("contest", contest_);
  archive.Number("memory_errors", memory_errors_);
  archive.Number("compared", compared_);
  archive.Count("compared_as_leader", compared_as_leader_, true);
  archive.Number("rbf_errors", rbf_errors_);
  archive.Part("comeback", comeback_);
  archive.Number("trial", trial_);
  archive.Count("on_a_path", on_a_path_, true);
  if (memory_ != nullptr) archive.Part("memory", *memory_);
  if (curved_ != nullptr) archive.Part("curved", *curved_);
  if (!handed_over_) archive.Part("affine", affine_);
}

}  // namespace wary
