#include "core/policy/regulator/affine_policy.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "core/policy/regulator/regulator.h"
#include "core/policy/regulator/tuning.h"

namespace wary {
namespace {

class AffinePolicy final : public Policy {
 public:
  AffinePolicy(const Problem& problem, Model& model)
      : problem_(problem),
        model_(model),
        regulator_(problem, model.noise_terms(), problem.actions()) {
    Adapt(1);
  }

  void Observe(VectorView /*state*/) override {
    regulator_.steady_state().Observe(model_.residual(), 1);
    learned_ = true;
  }
  void Follow(const Vector& state) override { regulator_.steady_state().Follow(state); }

  bool due() const override { return rest_ <= 1; }

  void Rehearse(VectorView state) override {
    const bool learned = std::exchange(learned_, false);
    if (--rest_ > 0) return;
    // An older model moves less with each step, so the networks can wait longer between targets.
    // Until they settle they get a round for each step.
    const int rounds = regulator_.affordable_rounds();
    const bool settled = Adapt(rounds);
    const std::int64_t quiet = std::min(model_.age(), regulator_.steady_state().quiet_steps());
    rest_ = std::min({quiet / kLongestRest, settled ? kLongestRest : rounds, kLongestRest});
    if (learned) regulator_.Visit(state, static_cast<double>(std::max<std::int64_t>(rest_, 1)));
  }

  bool CanRehearseLater() const override { return !Young(problem_, model_.age()); }

  void Converge(VectorView /*state*/) override { Adapt(kConvergingRounds); }
  void Guessed() override { Adapt(kConvergingRounds); }

  void Retarget() override {
    if (model_.age() > 0) regulator_.steady_state().Unsettle();
    rest_ = 0;
    Adapt(1);
  }

  void Restart() override {
    regulator_.steady_state().Restart();
    Retarget();
  }

  void PlantChanged(bool /*confirmed*/) override {
    regulator_.steady_state().Unsettle();
    rest_ = 0;
  }

  void Decide(VectorView state, VectorView lower, VectorView upper, Decision& decision) override {
    regulator_.Decide(state, lower, upper, decision);
  }

  void Probe(VectorView state, const Decision& /*decision*/, Matrix& covariance) override {
    regulator_.Probe(state, model_.age(), covariance);
  }

  Tangent tangent() const override { return regulator_.tangent(); }

  void Save(Record& record) const override { regulator_.Save(record); }

  // A round brings back all that follows from the model, but would also move the law in force.
  void Load(const Record& record) override {
    regulator_.Load(record);
    Adapt(1);
    regulator_.Load(record);
  }

  void Transfer(Archive& archive) override {
    archive.Integer("rest", rest_, 0, kLongestRest);
    archive.Count("learned", learned_, true);
    archive.Part("regulator", regulator_);
  }

 private:
  // Returns whether the actor and the critic settled.
  bool Adapt(int most_rounds) {
    LocalModel& local = regulator_.model();
    local.point = regulator_.steady_state().point();
    model_.Linearise(local);
    // A young model often looks unstabilisable, and a far-sighted critic would do anything to save
    // it.
    return regulator_.Rehearse(most_rounds,
                               Maturity(problem_, model_.experience(), kFarSightHalfway));
  }

  const Problem& problem_;
  Model& model_;
  std::int64_t rest_ = 0;  // Steps until the actor and critic next adapt.
  bool learned_ = false;   // Since the last rehearsal.
  Regulator regulator_;
};

}  // namespace

std::unique_ptr<Policy> MakeAffinePolicy(const Problem& problem, Model& model) {
  return std::make_unique<AffinePolicy>(problem, model);
}

}  // namespace wary
