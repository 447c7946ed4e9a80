// A session's RBF model with memory and the policy on it, and when they answer in place of all
// others.

#ifndef WARY_CORE_RUNTIME_CURVED_MEMORY_H_
#define WARY_CORE_RUNTIME_CURVED_MEMORY_H_

#include <cstdint>
#include <memory>

#include "core/controller.h"
#include "core/model/contest.h"
#include "core/model/lifted/lifted_model.h"
#include "core/model/memory/scout.h"
#include "core/policy/policy.h"

namespace wary {

// They run only while there is a sign of hidden states, lead once they have predicted clearly
// better than the model in charge, and hand back if that one predicts better again. Calls mean what
// Learner's do, and states are readings.
//
// Keeps references to its arguments. Not thread-safe. Allocates as Allocation says.
class CurvedMemory final : public Predictor {
 public:
  CurvedMemory(const Problem& problem, const Scout& scout, Allocation allocation);

  bool leads() const { return leads_; }
  // Whether some reading's last change foretells its next better than a model without memory does.
  bool speed_is_hidden() const { return hidden_; }
  // Whether they run, and have outdone RBF networks without memory by more than a filter could.
  bool proved() const { return running_ && proved_; }
  // Has them lead in place of networks without memory that were about to. Returns false if they
  // are not ready.
  bool StandIn();
  // While barred, they neither run nor lead.
  void Bar(bool barred);
  void AllowGrowth(bool allowed) { may_start_ = allowed; }  // As Controller's.

  // Takes a step, before Add() takes its first reading, with how the best model without memory
  // foresaw it. So did the `linear` one with memory, which is null unless it has closed the loop.
  // One that has held the plant is harder to replace.
  void Score(VectorView state, VectorView sent, VectorView next, const Prediction& memoryless,
             const Prediction* linear, bool linear_has_held);
  // After the scout has taken a sample. `counts` says whether the step to it can be learned.
  void Add(bool counts);
  // As Learner's.
  void Shift(const Vector& readings, bool restarts);
  // Whether the plant changed, as the model in charge found. Unless they lead, that is another.
  bool Forget(std::int64_t recent_steps);
  void Skim(const Prediction& expected);
  void Refit();
  void Repose();
  void Retarget();
  void Converge(VectorView state);
  std::int64_t TakeUndone();

  // The rest need leads(), but for the record.

  // As MemoryModel's.
  void Suppose(VectorView state, VectorView action);
  void Withdraw() { supposing_ = false; }

  void Predict(VectorView state, VectorView action, Prediction& prediction) override;
  void LearnTerminal(VectorView state);
  void Follow(VectorView state);
  void Rehearse(VectorView state);
  bool CanRehearseLater() const { return networks_->policy->CanRehearseLater(); }
  void Reweigh() { networks_->policy->Reweigh(); }
  void Decide(VectorView state, VectorView lower, VectorView upper, Decision& decision);
  bool Foresee(MatrixView course);
  void Commit(bool learning) { networks_->policy->Commit(learning); }
  bool Explore(VectorView state, Vector& action) {
    return networks_->policy->Explore(Lift(state), action);
  }
  void Probe(VectorView state, const Decision& decision, Matrix& covariance);
  // The response to the latest reading alone. It has no critic's slope.
  Tangent tangent() const;

  // The same in Lifting's state, the model there after this reading, and Lifting::input().
  Tangent lifted_tangent() const { return networks_->policy->tangent(); }
  void Linearise(VectorView state, VectorView action, LocalModel& lifted);
  const Matrix& input() const { return networks_->lifting.input(); }

  void Save(Record& record) const;
  // After the scout's.
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  struct Networks {
    explicit Networks(const Problem& problem);

    Lifting lifting;
    LiftedModel model;
    std::unique_ptr<Policy> policy;
    Past past, supposed, seen;  // As of the last sample, of the last supposed step, and scratch.
    Bank trial;                 // Scratch, as is the selector, for choosing the time constant.
    Selector selector;
    Vector from;  // Lifting's state at the last sample.
    Vector state, next;
    Matrix course;
    Decision decision;
    // What tangent() shows.
    LocalModel local;
    Matrix gain, no_slope;
    Vector steady_point, no_bias;
  };

  void WatchSpeeds(VectorView state, VectorView next, const Prediction& other);
  // Decides whether the networks run.
  void Wake(bool loop_is_closed);
  // Scores own_ against the model without memory.
  void SeekProof(const Prediction& memoryless, VectorView next);
  void Allocate();
  // The time constant whose filters give a linear model of the history the most evidence.
  double ChooseTime();
  void Start(double time);
  // Takes up to `most` of the samples that the scout is ahead by.
  void CatchUp(Index most, bool latest_counts);
  void Take(const Sample& sample, bool counts);
  // Sets `seen` to the past carried on to this reading, and returns that as Lifting's state.
  const Vector& Lift(VectorView reading);
  // Sets `past` to the start of an episode.
  void Rest(VectorView reading, Past& past);
  void TakeOver();
  void HandBack();
  void DescribeTangent();

  const Problem& problem_;
  const Scout& scout_;
  std::unique_ptr<Networks> networks_;
  bool started_ = false;  // The networks have a time constant, and keep it.
  bool running_ = false;
  bool proved_ = false;
  bool leads_ = false;
  bool barred_ = false;
  bool may_start_ = true;
  bool supposing_ = false;
  bool restarts_ = false;           // The latest reading does not follow from the last sample.
  Index behind_ = 0;                // Samples that the scout has taken, and the networks have not.
  bool broken_ = true;              // The next of those does not follow from their last.
  std::int64_t suspected_for_ = 0;  // Steps since a first alarm, if that still stands.
  Contest contest_;                 // Of whichever does not lead against the one that does.
  Eigen::ArrayXd votes_;    // Per reading: steps that spoke for a hidden speed, less the others.
  Eigen::ArrayXd fastest_;  // Each reading's largest product of two changes in a row.
  bool hidden_ = false;
  double excess_ = 0;  // Twice their squared errors less the linear model's, over all steps.

  Prediction own_;
  Vector change_;
};

}  // namespace wary

#endif  // WARY_CORE_RUNTIME_CURVED_MEMORY_H_
