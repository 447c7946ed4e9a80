#include "core/policy/planner/planned_policy.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "core/base/clamp.h"
#include "core/base/record_parts.h"
#include "core/policy/guards.h"
#include "core/policy/planner/explorer.h"
#include "core/policy/planner/tuning.h"

namespace wary {
namespace {

class PlannedPolicy final : public Policy {
 public:
  PlannedPolicy(const Problem& problem, Model& model, MakePlanner make_planner)
      : problem_(problem),
        model_(model),
        region_(problem),
        near_rest_(problem, region_, model_),
        terminals_(problem),
        planner_(make_planner({problem, region_, model_, near_rest_, terminals_})),
        explorer_({problem, region_, model_, near_rest_, terminals_}),
        near_(problem.states(), problem.actions()),
        here_(problem.states(), problem.actions(), model.noise_terms(), 0),
        course_(problem.states(), planner_->follows_courses() ? kLongestCourse : 0),
        inside_(problem.states()) {
    near_rest_.Rehearse(1);
  }

  void Observe(VectorView state) override {
    terminals_.Survive(state);
    explorer_.starts().Fade();
    regulator().steady_state().Observe(model_.residual(), near_rest_.Share(state));
    fresh_ = false;
  }
  void Follow(const Vector& state) override { regulator().steady_state().Follow(state); }

  void LearnStart(VectorView before, VectorView state) override {
    explorer_.starts().Add(before, state);
  }

  void LearnTerminal(VectorView state) override {
    terminals_.Add(state);
    effort_ = 1;
  }

  void Rehearse(VectorView state) override {
    near_rest_.Rehearse(regulator().affordable_rounds());
    effort_ = Clamp(std::max(effort_ * kEffortFade, model_.novelty()), kLeastEffort, 1.0);
    if (fresh_) explorer_.Restart();
    BringInside(state);
    planner_->Rehearse(inside_, fresh_, effort_);
    fresh_ = true;
  }

  // A path is planned anew in each decision.
  bool CanRehearseLater() const override {
    return !problem_.fits_a_grid() || !Young(problem_, model_.age());
  }

  void Converge(VectorView state) override {
    near_rest_.Rehearse(kConvergingRounds);
    effort_ = 1;
    for (int round = 0; round < kConvergingSteps; ++round) Rehearse(state);
  }

  void Retarget() override {
    if (model_.age() > 0) regulator().steady_state().Unsettle();
    inside_ = regulator().model().point.head(problem_.states());
    near_rest_.Rehearse(regulator().affordable_rounds());
    inside_ -= near_rest_.centre();
    problem_.Wrap(inside_);
    explorer_.Restart();
    explorer_.starts().Clear();
    // Squared, so that the many small moves of a ramp add up to little.
    planner_->Fade(std::min(std::pow(region_.Length(inside_) / kNearby, 2), 1.0));
    effort_ = 1;
  }

  void Reweigh() override { planner_->Reweigh(); }

  void Restart() override {
    regulator().steady_state().Restart();
    Retarget();
  }

  // A model that starts afresh finds its own constant, with less noise than the bias has.
  void PlantChanged(bool confirmed) override {
    if (!confirmed) regulator().steady_state().Unsettle();
    effort_ = 1;
  }

  void Guessed() override { near_rest_.Rehearse(kConvergingRounds); }

  bool Foresee(MatrixView course) override {
    course_length_ = std::min(course.cols(), course_.cols());
    course_.leftCols(course_length_) = course.leftCols(course_length_);
    return course_length_ > 0;
  }

  void Commit(bool learning) override {
    if (share_ < 1) planner_->Commit(learning);
  }

  void Decide(VectorView state, VectorView lower, VectorView upper, Decision& decision) override {
    const auto course = course_.leftCols(std::exchange(course_length_, 0));
    on_course_ = course.cols() > 0;
    const double share = share_ = on_course_ ? 0 : near_rest_.Share(state);
    if (share == 1) {
      regulator().Decide(state, lower, upper, decision);
      return;
    }
    // Far outside the region the model means nothing, so the regulator's gain takes over.
    BringInside(state);
    planner_->Decide(inside_, lower, upper, course, decision);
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

  bool Explore(VectorView state, Vector& action) override {
    if (on_course_) {
      explorer_.Restart();
      return false;
    }
    const Standing away = planner_->arrives() ? Standing::kOnItsWay : Standing::kLost;
    return explorer_.Explore(state, share_ > 0 ? Standing::kAtRest : away, action);
  }

  void Probe(VectorView state, const Decision& decision, Matrix& covariance) override {
    // The regulator's probe grows with the distance, which means nothing where it does not decide.
    inside_ = state;
    if (near_rest_.Share(state) == 0)
      inside_ = regulator().steady_state().point().head(state.size());
    regulator().Probe(inside_, model_.age(), covariance);
    covariance /= std::max(covariance.diagonal().maxCoeff(), 1.0);
    if (share_ > 0 || problem_.fits_a_grid()) return;
    // Nor does its doubt of the actions, and a path is easily lost. A probe that moves the plant
    // about as far as the model errs is enough to learn from.
    here_.point << state, decision.action;
    model_.Linearise(here_);
    model_.Step(state, decision.action, inside_);
    inside_ = model_.Noise().diagonal();
    if (const Vector* doubt = model_.Doubt()) inside_ += doubt->cwiseAbs2();
    for (Index j = 0; j < problem_.actions(); ++j) {
      const auto effect = here_.jacobian.col(state.size() + j).array();
      const double told = covariance(j, j) * (effect.square() / inside_.array()).sum();
      if (!(told > 1 && told < kHuge)) continue;
      covariance.row(j) /= std::sqrt(told);
      covariance.col(j) /= std::sqrt(told);
    }
  }

  Tangent tangent() const override {
    Tangent law = near_rest_.tangent();
    law.bounded = law.bounded && !planner_->arrives();
    return law;
  }

  void Save(Record& record) const override {
    near_rest_.Save(record);
    terminals_.Save(record);
    planner_->Save(record);
    AddHint("planning_effort", effort_, record);
  }

  void Load(const Record& record) override {
    if (record.radial) {
      const auto saved = AsColumn(record.radial->radii);  // The disturbances' lie between.
      Vector radii = region_.radii();
      radii << saved.head(problem_.states()), saved.tail(problem_.actions());
      region_.SetRadii(radii);
    }
    near_rest_.Load(record);
    terminals_.Load(record);
    planner_->Load(record);
    TakeHint(record, "planning_effort", effort_);
  }

  void Transfer(Archive& archive) override {
    archive.Part("region", region_);
    archive.Part("near_rest", near_rest_);
    archive.Part("terminals", terminals_);
    archive.Part("planner", *planner_);
    archive.Part("explorer", explorer_);
    archive.Number("effort", effort_);
    archive.Count("fresh", fresh_, true);
  }

 private:
  Regulator& regulator() { return near_rest_.regulator(); }

  void BringInside(VectorView state) {
    for (Index i = 0; i < state.size(); ++i) {
      const double margin = kNearby * region_.radius(i);
      inside_(i) = problem_.period(i) > 0 ? state(i)
                                          : Clamp(state(i), problem_.state_min(i) - margin,
                                                  problem_.state_max(i) + margin);
    }
  }

  const Problem& problem_;
  Model& model_;
  Region region_;
  LocalRegulator near_rest_;
  Terminals terminals_;
  std::unique_ptr<Planner> planner_;
  Explorer explorer_;
  double effort_ = 1;
  bool fresh_ = true;  // No step was learned since the last rehearsal.

  Decision near_;
  double share_ = 1;  // The regulator's, in the latest decision.
  bool on_course_ = false;
  LocalModel here_;
  Matrix course_;
  Index course_length_ = 0;
  Vector inside_;
};

}  // namespace

std::unique_ptr<Policy> MakePlannedPolicy(const Problem& problem, Model& model, MakePlanner make) {
  return std::make_unique<PlannedPolicy>(problem, model, make);
}

}  // namespace wary
