// The five networks of one session, behind the controller. All values are in Problem's coordinates.
// The controller keeps units, delay, modes, probing, data checks and intervals to itself, so they
// work alike for every approximator.

#ifndef WARY_CORE_MODEL_LEARNER_H_
#define WARY_CORE_MODEL_LEARNER_H_

#include <cstdint>

#include "core/algebra.h"
#include "core/archive.h"

namespace wary {

class Regulator;

// The next state after (x, u). Periodic states continue from x without wrapping.
struct Prediction {
  explicit Prediction(Index states)
      : mean(Vector::Zero(states)),
        noise_covariance(Matrix::Zero(states, states)),
        model_variance(Vector::Zero(states)) {}

  Vector mean;
  Matrix noise_covariance;  // Of the plant's own noise.
  Vector model_variance;    // Of the mean, from what is not yet learned.
};

struct Decision {
  Decision(Index states, Index actions)
      : action(Vector::Zero(actions)),
        covariance(Matrix::Zero(actions, actions)),
        costate(Vector::Zero(states)) {}

  Vector action;      // Solves Theorem 2 within the bounds.
  Matrix covariance;  // Of the actor's error e at this state, from its misses.
  Vector costate;
};

// A learner keeps a reference to its Problem, whose costs, setpoint and action limits may change
// between calls. Not thread-safe. Nothing allocates after construction, and work per call is
// bounded. Predict() and Decide() write scratch only, so calling them changes no later result.
class Learner {
 public:
  virtual ~Learner() = default;

  // Adapts the forward model and its error model to one real step. `next` continues from `state`
  // without wrapping. Returns false, having changed nothing, if the result would not be finite.
  virtual bool Learn(VectorView state, VectorView action, VectorView next) = 0;

  // Says that the next step is one of a log, and is expected to end like this. A learner whose
  // steps are costly may then pass over it. The log ends at the next rehearsal.
  virtual void Skim(const Prediction& /*expected*/) {}
  // Takes the place of Rehearse() after each step of a log, where only the model has to keep up.
  virtual void Digest(VectorView state) { Rehearse(state); }

  // Notes that an episode ended in this state. The plant is taken to stay there for good, paying
  // the state's cost: a goal is free and a failure is dear.
  virtual void LearnTerminal(VectorView state) = 0;

  // Adapts the critic, the actor and its error model on the learned model, for one step's budget.
  // `state` is where the next action will take effect.
  virtual void Rehearse(VectorView state) = 0;

  // Whether the next decision can do without this step's rehearsal. If so the controller answers
  // first, and rehearses at the predicted state while the plant moves.
  virtual bool CanRehearseLater() const { return false; }

  // Does at once the refitting and rehearsal that many more steps would have brought.
  virtual void Converge(VectorView state) {
    for (int round = 0; round < 500; ++round) Rehearse(state);
  }

  // How many refits were undone since the last call, because they would not have been finite.
  virtual std::int64_t TakeUndone() { return 0; }

  // Tells the learner that the Problem's costs, setpoint or limits changed.
  virtual void Retarget() = 0;

  // The plant changed about this many learned steps ago. Older steps no longer count as evidence,
  // and the present model is a first guess only. Returns false if the learner rejects the alarm.
  virtual bool Forget(std::int64_t recent_steps) = 0;

  // Starts from a guess at x' = [A B] (x, u). Called at most once, before anything else.
  virtual void Guess(MatrixView jacobian) = 0;

  virtual void Predict(VectorView state, VectorView action, Prediction& prediction) = 0;

  virtual void Decide(VectorView state, VectorView lower, VectorView upper, Decision& decision) = 0;

  // The covariance of the probe that the controller should add to the decided action.
  virtual void Probe(VectorView state, const Decision& decision, Matrix& covariance) = 0;

  // The affine part of the critic and the actor, with the model linearised at the steady state.
  virtual Regulator& regulator() = 0;

  virtual void Transfer(Archive& archive) = 0;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_LEARNER_H_
