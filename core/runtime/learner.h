// A session's models and policies, and which of them answers.

#ifndef WARY_CORE_RUNTIME_LEARNER_H_
#define WARY_CORE_RUNTIME_LEARNER_H_

#include <cstdint>
#include <memory>

#include "core/model/contest.h"
#include "core/model/model.h"
#include "core/model/rbf/rbf_model.h"
#include "core/policy/policy.h"
#include "core/problem/problem.h"
#include "core/types.h"

namespace wary {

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
// Allocates only on construction.
class Learner final : public Predictor {
 public:
  Learner(const Problem& problem, Approximator approximator);

  // The policy that answers.
  Policy& policy() const { return *Leader().policy; }

  // Returns false, having changed nothing, if the result would not be finite.
  bool Learn(VectorView state, VectorView action, VectorView next);
  void LearnTerminal(VectorView state);
  bool Forget(std::int64_t recent_steps);
  void Guess(MatrixView jacobian);

  // Before and after each step of a log, where a costly model may pass over steps, and its policy
  // need not keep up. The log ends at Converge().
  void Skim(const Prediction& expected);
  void Digest(VectorView state);

  void Rehearse(VectorView state);
  void Converge(VectorView state);
  void Retarget();
  void Restart();

  void Predict(VectorView state, VectorView action, Prediction& prediction) override;
  void Decide(VectorView state, VectorView lower, VectorView upper, Decision& decision);

  std::int64_t TakeUndone();
  // Names the model and the policy that answer.
  void Fill(Report& report) const;

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  const Networks& Leader() const { return handed_over_ ? rbf_ : affine_; }
  bool Contested() const { return rbf_model_ != nullptr && !handed_over_; }
  bool Outside(VectorView state) const;

  template <typename Call>
  void ForEach(Call call) {
    if (!handed_over_) call(affine_);
    if (rbf_model_ != nullptr) call(rbf_);
  }

  const Problem& problem_;
  Networks affine_, rbf_;
  RbfModel* rbf_model_ = nullptr;  // rbf_'s, if the session has them.
  Contest contest_;
  bool handed_over_ = false;

  Prediction by_affine_, by_rbf_;
};

}  // namespace wary

#endif  // WARY_CORE_RUNTIME_LEARNER_H_
