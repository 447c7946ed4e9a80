// A session's models and policies, and which of them answers.

#ifndef WARY_CORE_RUNTIME_LEARNER_H_
#define WARY_CORE_RUNTIME_LEARNER_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "core/model/affine/affine_model.h"
#include "core/model/contest.h"
#include "core/model/model.h"
#include "core/model/rbf/rbf_model.h"
#include "core/policy/action_filter.h"
#include "core/policy/policy.h"
#include "core/problem/problem.h"
#include "core/runtime/curved_memory.h"
#include "core/runtime/memory_learner.h"
#include "core/types.h"

namespace wary {

// A larger plant's RBF policy is too dear to keep ready. Until it takes over, that session decides
// as a linear one.
constexpr bool KeepsPlannerReady(Index states, Index inputs) { return states <= 6 && inputs <= 3; }

// A model, with the policy that rehearses on it.
struct Networks {
  Lesson Learn(VectorView state, VectorView action, VectorView next) const;
  void Rehearse(VectorView state) const;
  bool Forget(std::int64_t recent_steps) const;
  void Transfer(Archive& archive) const;

  std::unique_ptr<Model> model;
  std::unique_ptr<Policy> policy;
};

// A session with RBF networks also has affine ones. Both learn every step, and each predicts it
// first. The affine ones answer until the others have predicted clearly better, and are then
// dropped for good. So giving a linear plant ranges costs it nothing, at start-up least of all,
// when few weights are far safer than many.
//
// Calls mean what Model's and Policy's do. Keeps a reference to the Problem. Not thread-safe.
// Allocates as Allocation says.
class Learner final : public Predictor {
 public:
  Learner(const Problem& problem, const Config& config, Allocation allocation);

  ModelKind model_kind() const;
  // Whether a model with memory answers. It takes commands as they are sent, whatever the delay.
  bool remembers() const { return curved_leads() || memory_leads(); }
  bool curved_leads() const { return curved_ != nullptr && curved_->leads(); }
  // Whether the linear one does.
  bool memory_answers() const { return !curved_leads() && memory_leads(); }
  bool affine_leads() const { return !remembers() && !handed_over_; }
  // Whether each action is a change from the last, so that no other may be mixed into it.
  bool steps_from_last_action() const { return remembers() && !in_step_test(); }
  bool in_step_test() const { return memory_answers() && memory_->in_step_test(); }
  // Whether a model without memory is known to be wrong, so that its surprises mean little.
  bool past_matters() const;
  // Null if the plant is too large for one.
  MemoryLearner* memory() const { return memory_.get(); }
  // Null if it has no RBF networks, or they cannot have a memory.
  CurvedMemory* curved() const { return curved_.get(); }
  // The model without memory that answers, or would.
  Model& model() const { return *Leader().model; }
  Index curved_noise_terms() const { return rbf_model_ != nullptr ? rbf_model_->noise_terms() : 0; }

  // Teaches the models without memory a step that the model in charge foresaw as `expected`. `sent`
  // is the latest command, and `action` the one that the delay says acted.
  // Returns false, having changed nothing, if the result would not be finite.
  bool Learn(VectorView state, VectorView sent, VectorView action, VectorView next,
             const Prediction& expected);
  // Gives a sample to the models with memory, which the session must have room for. `counts` says
  // whether the step to it was read in full, however little the filters know of the time before.
  void Remember(const Sample& sample, bool counts, Driver driver);
  // Follows Remember(), for the reading after that sample: as Bank's, and whether it `restarts`.
  void Shift(const Vector& readings, bool restarts);
  // Carries the past of those that lead on by a step that they have not been given, until
  // Withdraw().
  void Suppose(VectorView state, VectorView action);
  void Withdraw();
  // Only while affine_leads(): tells that model of a load. A new one has an `age`, in
  // steps.
  void AddLoad(const Vector& change, std::optional<std::int64_t> age);
  // The latest step learned has proved to end in a spike.
  void Retract() { affine_model_->Retract(); }
  void LearnStart(VectorView before, VectorView state) const {
    if (rbf_model_ != nullptr) rbf_.policy->LearnStart(before, state);
  }
  void LearnTerminal(VectorView state);
  bool Forget(std::int64_t recent_steps);
  void Guess(MatrixView jacobian);

  // Before and after each step of a log, where a costly model may pass over steps, and its policy
  // need not keep up. The log ends at Converge().
  void Skim(const Prediction& expected);
  void Digest(VectorView state);

  void Rehearse(VectorView state);
  void Converge(VectorView state);
  // The actions' limits may have changed. Unlike the other calls, this may allocate.
  void Repose() {
    if (curved_ != nullptr) curved_->Repose();
  }
  void Retarget();
  void Restart();
  void Reweigh();
  void Follow(const Vector& state, bool frozen);
  // Says whether the setpoint follows a path.
  void set_on_a_path(bool on_a_path) { on_a_path_ = on_a_path; }
  // Says whether the actions must come from a lookahead, which RBF networks with memory lack.
  void NeedLookahead(bool needed);
  bool CanRehearseLater() const;
  void AllowGrowth(bool allowed);
  Tangent tangent() const;
  // Adds `share` of the probe to a decision that is about to be sent, or if `explores` may put an
  // excursion in its place.
  void Probe(VectorView state, double share, bool explores, ActionFilter& filter,
             Decision& decision);

  void Predict(VectorView state, VectorView action, Prediction& prediction) override;
  bool Foresee(MatrixView course) {
    if (curved_leads()) return curved_->Foresee(course);
    return handed_over_ && !remembers() && policy().Foresee(course);
  }
  void Decide(VectorView state, VectorView lower, VectorView upper, Decision& decision);
  void Commit(bool learning) {
    if (curved_leads()) curved_->Commit(learning);
    if (planned_) rbf_.policy->Commit(learning);
  }

  std::int64_t TakeUndone();
  // Names the model and the policy that answer.
  void Fill(Report& report) const;

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  // The linear model with memory answers, or would but for the curved one.
  bool memory_leads() const { return memory_ != nullptr && memory_->leads(); }
  // The same, and its step test is over.
  bool memory_closes_loop() const { return memory_leads() && !memory_->in_step_test(); }
  Policy& policy() const { return *Leader().policy; }
  // Teaches a step to the models without memory, and judges them against the linear one with.
  bool LearnBelow(VectorView state, VectorView sent, VectorView action, VectorView next,
                  const Prediction& expected);
  void ScoreMemory(VectorView state, VectorView sent, VectorView action, VectorView next,
                   const Prediction& expected);
  // Whether the RBF model has halved the squared errors of a memory that has had time to show
  // itself, or no memory stands in its way.
  bool OutdoesMemory(VectorView next, const Prediction& expected);
  void HandOver();
  // A user who gives ranges for more readings than there are actions most likely sends the whole
  // state of a curved plant, which looks still only because its scales are wide.
  bool WholeStateLikely() const;
  double Toll() const;
  Rivalry Rival() const;
  const Networks& Leader() const { return handed_over_ ? rbf_ : affine_; }
  bool Contested() const { return rbf_model_ != nullptr && !handed_over_; }
  // Whether the RBF policy rehearses, and may be asked.
  bool StandsBy() const {
    return handed_over_ ||
           KeepsPlannerReady(problem_.states(), problem_.actions() + problem_.disturbances());
  }

  template <typename Call>
  void ForEach(Call call) {
    if (!handed_over_) call(affine_);
    if (rbf_model_ != nullptr) call(rbf_);
  }

  const Problem& problem_;
  Networks affine_, rbf_;
  RbfModel* rbf_model_ = nullptr;  // rbf_'s, if the session has them.
  AffineModel* affine_model_ = nullptr;
  std::unique_ptr<MemoryLearner> memory_;
  // While it leads, all the others rest, and only keep their filters up to date.
  std::unique_ptr<CurvedMemory> curved_;
  Contest contest_;   // The RBF model against the affine one.
  Contest comeback_;  // The model with memory against the one in charge.
  double trial_ = 0;  // Nats by which a memory in charge has led the affine model.
  // Fading sums of squared errors, over this many steps in which the same model was in charge.
  double memory_errors_ = 0, rbf_errors_ = 0, compared_ = 0;
  bool compared_as_leader_ = false;
  bool handed_over_ = false;
  bool on_a_path_ = false;

  bool planned_ = false;  // The RBF networks made the latest decision.
  Prediction by_affine_, by_memory_, by_rbf_;
  Matrix probe_;
};

}  // namespace wary

#endif  // WARY_CORE_RUNTIME_LEARNER_H_
