#include "core/runtime/rbf_handover.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "core/base/clamp.h"

namespace wary {
namespace {

// In nats of predictive likelihood. A needless handover is dear during start-up, and to a plant
// with many weights to estimate. No one step may count for much: it could be a spike.
constexpr double kConvincingEarly = 12;
constexpr double kConvincingPerState = 3;
constexpr double kLargestLead = 2;
// Past this age the bar rises, or chance alone would clear it in a long log.
constexpr double kLongRun = 2000;
// Steps before the nonlinear critic is worth asking, and before the two error models are compared.
constexpr std::int64_t kFirstVerdict = 50;
constexpr std::int64_t kNoiseYouth = 200;

// A fault makes both models wrong, and then the vaguer one wins without being the better. So a step
// that the nonlinear model misses by this many variances does not count, and after a change that
// model starts this far behind, which wears off by this much a step.
constexpr double kBothWrong = 9;
constexpr double kHandicap = 20;
constexpr double kHandicapFade = 0.1;

class Handover final : public Learner {
 public:
  Handover(const Problem& problem, std::unique_ptr<Learner> linear,
           std::unique_ptr<Learner> nonlinear)
      : problem_(problem),
        linear_(std::move(linear)),
        nonlinear_(std::move(nonlinear)),
        by_linear_(problem.states()),
        by_nonlinear_(problem.states()) {}

  bool Learn(VectorView state, VectorView action, VectorView next) override {
    if (handed_over_) return nonlinear_->Learn(state, action, next);
    linear_->Predict(state, action, by_linear_);
    nonlinear_->Predict(state, action, by_nonlinear_);
    if (!linear_->Learn(state, action, next)) return false;
    nonlinear_->Learn(state, action, next);
    ++age_;
    lead_ = std::max(lead_ + Score(next), std::min(lead_ + kHandicapFade, 0.0));
    handed_over_ = lead_ > Convincing();
    return true;
  }

  void Skim(const Prediction& expected) override { nonlinear_->Skim(expected); }
  void Digest(VectorView state) override {
    ForEach([&](Learner& learner) { learner.Digest(state); });
  }

  // Episodes that still end once the plant is known call for a critic that can foresee the end.
  void LearnTerminal(VectorView state) override {
    nonlinear_->LearnTerminal(state);
    handed_over_ = handed_over_ || age_ > kFirstVerdict;
  }

  void Rehearse(VectorView state) override {
    ForEach([&](Learner& learner) { learner.Rehearse(state); });
  }
  bool CanRehearseLater() const override { return Leader().CanRehearseLater(); }
  void Converge(VectorView state) override {
    ForEach([&](Learner& learner) { learner.Converge(state); });
  }
  std::int64_t TakeUndone() override { return linear_->TakeUndone() + nonlinear_->TakeUndone(); }
  void Retarget() override {
    ForEach([](Learner& learner) { learner.Retarget(); });
  }
  bool Forget(std::int64_t recent_steps) override {
    if (age_ > kNoiseYouth) lead_ = std::min(lead_, -kHandicap);
    const bool accepted = nonlinear_->Forget(recent_steps);
    return handed_over_ ? accepted : linear_->Forget(recent_steps);
  }
  void Guess(MatrixView jacobian) override {
    ForEach([&](Learner& learner) { learner.Guess(jacobian); });
  }

  void Predict(VectorView state, VectorView action, Prediction& prediction) override {
    // Only the nonlinear model knows how little the steps so far say of what lies outside.
    const bool outside = Outside(state) && !handed_over_;
    if (outside) nonlinear_->Predict(state, action, by_nonlinear_);
    Leader().Predict(state, action, prediction);
    if (outside) {
      prediction.model_variance = prediction.model_variance.cwiseMax(by_nonlinear_.model_variance);
    }
  }

  void Decide(VectorView state, VectorView lower, VectorView upper, Decision& decision) override {
    Leader().Decide(state, lower, upper, decision);
    if (handed_over_ || age_ < kFirstVerdict || Outside(state)) return;
    const auto action = decision.action.array();
    if ((action <= problem_.action_min.array() || action >= problem_.action_max.array()).any()) {
      nonlinear_->Decide(state, lower, upper, decision);
    }
  }

  void Probe(VectorView state, const Decision& decision, Matrix& covariance) override {
    Leader().Probe(state, decision, covariance);
  }

  Regulator& regulator() override { return Leader().regulator(); }

  void Transfer(Archive& archive) override {
    archive.Count("handed_over", handed_over_, true);
    archive.Part("nonlinear", *nonlinear_);
    if (handed_over_) return;
    archive.Part("linear", *linear_);
    archive.Count("age", age_, kMaxCount);
    archive.Number("lead", lead_);
  }

 private:
  Learner& Leader() const { return handed_over_ ? *nonlinear_ : *linear_; }

  template <typename Call>
  void ForEach(Call call) {
    if (!handed_over_) call(*linear_);
    call(*nonlinear_);
  }

  double Convincing() const {
    const auto states = static_cast<double>(std::max<Index>(problem_.states(), 2));
    const double chance = 3 * std::log(std::max(static_cast<double>(age_) / kLongRun, 1.0));
    return std::max(kConvincingPerState * states + chance,
                    age_ < kNoiseYouth ? kConvincingEarly : 0);
  }

  bool Outside(VectorView state) const {
    return (state.array() < problem_.state_min.array() ||
            state.array() > problem_.state_max.array())
        .any();
  }

  // How much better the nonlinear model predicted the step. While young, the error models differ
  // mostly by their priors, so both means are judged under one variance.
  double Score(VectorView next) const {
    double score = 0;
    for (Index i = 0; i < next.size(); ++i) {
      double linear = by_linear_.noise_covariance(i, i) + by_linear_.model_variance(i);
      double nonlinear = by_nonlinear_.noise_covariance(i, i) + by_nonlinear_.model_variance(i);
      if (age_ < kNoiseYouth) {
        linear = nonlinear = std::sqrt(linear * nonlinear);
      } else if (std::pow(next(i) - by_nonlinear_.mean(i), 2) > kBothWrong * nonlinear) {
        return 0;
      }
      score += std::pow(next(i) - by_linear_.mean(i), 2) / linear -
               std::pow(next(i) - by_nonlinear_.mean(i), 2) / nonlinear +
               std::log(linear / nonlinear);
    }
    return std::isnan(score) ? 0 : Clamp(score / 2, -kLargestLead, kLargestLead);
  }

  const Problem& problem_;
  std::unique_ptr<Learner> linear_, nonlinear_;
  bool handed_over_ = false;
  std::int64_t age_ = 0;
  double lead_ = 0;  // The nonlinear model's, since it was last behind.

  Prediction by_linear_, by_nonlinear_;
};

}  // namespace

std::unique_ptr<Learner> MakeHandover(const Problem& problem, std::unique_ptr<Learner> linear,
                                      std::unique_ptr<Learner> nonlinear) {
  return std::make_unique<Handover>(problem, std::move(linear), std::move(nonlinear));
}

}  // namespace wary
