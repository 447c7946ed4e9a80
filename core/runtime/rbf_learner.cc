#include "core/runtime/rbf_learner.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/base/clamp.h"
#include "core/runtime/linear_learner.h"
#include "core/policy/planner/local_regulator.h"
#include "core/policy/grid/grid_planner.h"
#include "core/runtime/rbf_handover.h"
#include "core/model/rbf/rbf_model.h"
#include "core/policy/path/path_planner.h"
#include "core/policy/planner/terminals.h"
#include "core/evidence/skimmer.h"

namespace wary {
namespace {

constexpr int kRegulatorRounds = 8;
constexpr int kFirstRegulatorRounds = 1000;
// A model of fewer steps changes too much with each for an answer to go ahead without it.
constexpr std::int64_t kYouth = 50;
constexpr int kConvergingRefits = 300;
// Rehearsal slows to this share of its budget while the model and the Problem stay as they are.
constexpr double kLeastEffort = 0.2;
constexpr double kEffortFade = 0.995;
// A probe's variance is this many times the relative variance of the action's learned effect.
constexpr double kProbing = 2;
// The units answer up to this many half ranges outside the region.
constexpr double kMargin = 0.3;

class RbfLearner final : public Learner {
 public:
  explicit RbfLearner(const Problem& problem)
      : problem_(problem),
        model_(problem),
        anchor_(problem, model_),
        terminals_(problem),
        near_(problem.states(), problem.actions()),
        local_(problem.states(), problem.actions(), model_.noise_terms(), problem.actions()),
        inside_(problem.states()) {
    const RbfWorld world{problem, model_, anchor_, terminals_};
    planner_ = problem.states() <= kMaxGridStates ? MakeGridPlanner(world) : MakePathPlanner(world);
    anchor_.Rehearse(1);
  }

  bool Learn(VectorView state, VectorView action, VectorView next) override {
    if (skimmer_.drops()) return true;
    if (!model_.Learn(state, action, next)) return false;
    terminals_.Survive(state);
    regulator().steady_state().Observe(model_.residual(), anchor_.Share(state));
    fresh_ = false;
    return true;
  }

  void Skim(const Prediction& expected) override { skimmer_.Next(expected); }
  void Digest(VectorView /*state*/) override { model_.Refit(); }

  void LearnTerminal(VectorView state) override {
    terminals_.Add(state);
    effort_ = 1;
  }

  void Rehearse(VectorView state) override {
    model_.Refit();
    skimmer_ = {};
    anchor_.Rehearse(kRegulatorRounds);
    effort_ = Clamp(std::max(effort_ * kEffortFade, model_.novelty()), kLeastEffort, 1.0);
    BringInside(state);
    planner_->Rehearse(inside_, fresh_, effort_);
    fresh_ = true;
  }

  bool CanRehearseLater() const override { return model_.age() > kYouth; }

  void Converge(VectorView state) override {
    for (int round = 0; round < kConvergingRefits; ++round) model_.Polish();
    anchor_.Rehearse(kFirstRegulatorRounds);
    effort_ = 1;
    Learner::Converge(state);
  }

  std::int64_t TakeUndone() override { return model_.TakeUndone(); }

  void Retarget() override {
    if (model_.age() > 0) regulator().steady_state().Unsettle();
    anchor_.Retarget();
    anchor_.Rehearse(1);
    effort_ = 1;
  }

  bool Forget(std::int64_t recent_steps) override {
    if (!skimmer_.Kept(recent_steps)) return false;
    regulator().steady_state().Unsettle();
    if (!model_.Forget(recent_steps)) return false;
    anchor_.Widen(1);
    skimmer_ = {};
    return true;
  }

  void Guess(MatrixView jacobian) override {
    model_.Guess(jacobian);
    anchor_.Rehearse(kFirstRegulatorRounds);
  }

  void Predict(VectorView state, VectorView action, Prediction& prediction) override {
    model_.Predict(state, action, prediction);
  }

  void Decide(VectorView state, VectorView lower, VectorView upper, Decision& decision) override {
    const double share = anchor_.Share(state);
    if (share == 1) {
      regulator().Decide(state, lower, upper, decision);
      return;
    }
    // Far outside the region the model means nothing, so the regulator's gain takes over.
    BringInside(state);
    planner_->Decide(inside_, lower, upper, decision);
    inside_ = state - inside_;
    decision.action.noalias() += regulator().gain().lazyProduct(inside_);
    decision.costate.noalias() += regulator().critic().slope.lazyProduct(inside_);
    if (share > 0) {
      regulator().Decide(state, lower, upper, near_);
      decision.action += share * (near_.action - decision.action);
      decision.costate += share * (near_.costate - decision.costate);
      decision.covariance += share * (near_.covariance - decision.covariance);
    }
    decision.action = decision.action.cwiseMax(lower).cwiseMin(upper);
  }

  // On top of the regulator's probe, each action is probed by as much as its effect here is unsure.
  void Probe(VectorView state, const Decision& decision, Matrix& covariance) override {
    const Index n = problem_.states();
    // The regulator's probe grows with the distance, which means nothing where it does not decide.
    inside_ = state;
    if (anchor_.Share(state) == 0) inside_ = regulator().steady_state().point().head(n);
    regulator().Probe(inside_, model_.age(), covariance);
    covariance /= std::max(covariance.diagonal().maxCoeff(), 1.0);
    local_.point << state, decision.action;
    model_.Linearise(local_);
    for (Index j = 0; j < problem_.actions(); ++j) {
      const auto effect = local_.jacobian.col(n + j).array();
      const auto doubt = local_.ignorance.jacobian(j).col(n + j).array();
      const double certainty = (effect.square() / (doubt.square() + 1e-100)).sum();
      const double wanted = kProbing / certainty;
      covariance(j, j) = std::max(covariance(j, j), wanted < 1 ? wanted : 1);
    }
  }

  Regulator& regulator() override { return anchor_.regulator(); }

  void Transfer(Archive& archive) override {
    archive.Part("model", model_);
    archive.Part("anchor", anchor_);
    archive.Part("terminals", terminals_);
    archive.Part("planner", *planner_);
    archive.Number("effort", effort_);
    archive.Count("fresh", fresh_, true);
  }

 private:
  void BringInside(VectorView state) {
    for (Index i = 0; i < state.size(); ++i) {
      const double margin = kMargin * model_.inputs().radius(i);
      inside_(i) = problem_.period(i) > 0 ? state(i)
                                          : Clamp(state(i), problem_.state_min(i) - margin,
                                                  problem_.state_max(i) + margin);
    }
  }

  const Problem& problem_;
  RbfModel model_;
  RbfAnchor anchor_;
  RbfTerminals terminals_;
  std::unique_ptr<RbfPlanner> planner_;
  double effort_ = 1;
  bool fresh_ = true;  // No step was learned since the last rehearsal.

  Skimmer skimmer_;
  Decision near_;
  LocalModel local_;
  Vector inside_;
};

}  // namespace

std::unique_ptr<Learner> MakeRbfLearner(const Problem& problem) {
  return MakeHandover(problem, MakeLinearLearner(problem), std::make_unique<RbfLearner>(problem));
}

}  // namespace wary
