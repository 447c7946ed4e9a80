// The critic, the actor and the actor's error model, rehearsed on a Model. All values are in
// Problem's coordinates.

#ifndef WARY_CORE_POLICY_POLICY_H_
#define WARY_CORE_POLICY_POLICY_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/problem/local.h"
#include "core/record.h"

namespace wary {

inline constexpr Index kLongestCourse = 100;  // Steps.

struct Decision {
  Decision(Index states, Index actions)
      : action(Vector::Zero(actions)),
        covariance(Matrix::Zero(actions, actions)),
        costate(Vector::Zero(states)) {}

  Vector action;      // Solves Theorem 2 within the bounds.
  Matrix covariance;  // Of the actor's error e at this state, from its misses.
  Vector costate;
};

// A view of a policy's affine part, around the steady state.
struct Tangent {
  const LocalModel& model;
  const Vector& steady_point;  // (x̄, ū)
  const Vector& bias;          // To be added to the model's mean.
  const Matrix& gain;
  const Matrix& curvature;  // ∂²C/∂u²
  const Matrix& slope;      // The critic's.
  const Vector& pressure;   // ∂C/∂u in each action that a limit holds back there.
  // The variance of each action's learned effect over its square, both priced by the critic.
  const Vector& relative_ignorance;
  double extra_discount;  // From 0 to 1: a young model's, on top of the Problem's.
  bool bounded;           // The critic is held at its bound: no gain stabilises the model.
};

// Keeps references to its Model and its Problem, whose cost and action limits may change between
// calls. Not thread-safe. Nothing allocates after construction, and work per call is bounded.
class Policy {
 public:
  virtual ~Policy() = default;

  // The model has just learned a step that began in this state.
  virtual void Observe(VectorView state) = 0;
  // An episode began in this state, and the plant was last seen `before`.
  virtual void LearnStart(VectorView /*before*/, VectorView /*state*/) {}
  // An episode ended in this state. The plant is taken to stay there for good, paying the state's
  // cost: a goal is free and a failure is dear. A quadratic critic has no room for that.
  virtual void LearnTerminal(VectorView /*state*/) {}
  // Says where the plant is.
  virtual void Follow(const Vector& state) = 0;

  // Whether the next Rehearse() will read the model.
  virtual bool due() const { return true; }
  // Adapts the networks, for one step's budget. `state` is where the next action will take effect.
  virtual void Rehearse(VectorView state) = 0;
  // Whether the next decision can do without this step's rehearsal. If so the controller answers
  // first, and rehearses at the predicted state while the plant moves.
  virtual bool CanRehearseLater() const = 0;
  // Does at once the rehearsal that many more steps would have brought.
  virtual void Converge(VectorView state) = 0;

  // The Problem's cost or limits changed.
  virtual void Retarget() = 0;
  // Follows Retarget() when a user made the change, and so can wait for it to be planned.
  virtual void Reweigh() {}
  // As Retarget(), and the steady state starts again from the setpoint and the free action.
  virtual void Restart() = 0;
  // The plant seemed to change. `confirmed` says that the model agreed, and forgot the old plant.
  virtual void PlantChanged(bool confirmed) = 0;
  // The model was given a guess.
  virtual void Guessed() = 0;

  // Writes scratch only, so it changes no later result.
  virtual void Decide(VectorView state, VectorView lower, VectorView upper, Decision& decision) = 0;
  // For the next Decide() alone: column k is how far the setpoint will have moved in k steps, and
  // the last holds. Returns false if the policy cannot use that.
  virtual bool Foresee(MatrixView /*course*/) { return false; }
  // The latest decision is being sent, so the next may start from its plan.
  virtual void Commit(bool /*learning*/) {}
  // After Decide(), for an action that may probe: replaces it, and returns true, while an excursion
  // would teach more than it costs.
  virtual bool Explore(VectorView /*state*/, Vector& /*action*/) { return false; }
  // The covariance of the probe to add to the decided action.
  virtual void Probe(VectorView state, const Decision& decision, Matrix& covariance) = 0;

  virtual Tangent tangent() const = 0;

  // Each fills or reads its own part of the record, after its model has, and may allocate. Load()
  // is for a new policy, and leaves it deciding as the saved one did.
  virtual void Save(Record& record) const = 0;
  virtual void Load(const Record& record) = 0;
  virtual void Transfer(Archive& archive) = 0;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_POLICY_H_
