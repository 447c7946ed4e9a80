// The affine critic and actor of a plant with memory, on the state of its Realisation. The action
// is a change, Δu = K s, so at rest the error is what the cost wants and nothing winds up at a
// limit.

#ifndef WARY_CORE_POLICY_MEMORY_MEMORY_POLICY_H_
#define WARY_CORE_POLICY_MEMORY_MEMORY_POLICY_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/dhp/targets.h"
#include "core/linalg/box_solver.h"
#include "core/model/memory/memory_model.h"
#include "core/policy/memory/doubling.h"
#include "core/policy/memory/realisation.h"
#include "core/policy/policy.h"

namespace wary {

// Keeps references to its arguments. Not thread-safe. Allocates only on construction.
class MemoryPolicy {
 public:
  MemoryPolicy(const Problem& problem, MemoryModel& model);

  // Solves both theorems on the adopted model. Call it after each adoption and change of cost.
  void Design();
  // Realises the adopted model with no feedback on it.
  void Clear();
  // Only brings plant() up to date, as after Transfer().
  void Realise();

  // Whether the design was finite and stabilises the model.
  bool stabilises() const { return stabilises_; }
  // The variance that ignorance would add in closed loop, over the noise's.
  double ignorance() const { return ignorance_; }
  const Realisation& plant() const { return plant_; }
  const Matrix& gain() const { return gain_; }            // K
  const Matrix& curvature() const { return curvature_; }  // ∂²C/∂u²

  // As Policy's, where `reading` follows the model's past.
  void Decide(VectorView reading, VectorView lower, VectorView upper, Decision& decision);
  // Sets `point` to where the plant is to come to rest from this reading.
  void Rest(VectorView reading, Vector& point);
  // Adds to an action a little of whatever change brings the actions nearer to idle and leaves the
  // readings be, such as less heating with less cooling.
  void Idle(VectorView lower, VectorView upper, Vector& action);

  void Save(Record::Memory& saved) const;
  // Puts the saved gain in force, if it fits, until the next Design().
  void Load(const Record::Memory& saved);
  void Transfer(Archive& archive);

 private:
  void Observe(VectorView reading);
  // Sets the Hessians of a step's cost, of what noise and of what ignorance add for a price of 1.
  void ExpandCosts();
  // Expands C for the critic `next_`, where an innovation of covariance S costs `price`.
  void Expand(double price);
  double Price(const Matrix& slope);

  const Problem& problem_;
  MemoryModel& model_;
  Realisation plant_;
  Matrix gain_, curvature_;
  Matrix costate_gain_;  // The costate of the reading, from s.
  double ignorance_ = 1;
  bool stabilises_ = false;

  Problem posed_;  // On s and Δu.
  Targets targets_;
  Doubler doubler_;
  BoxSolver box_;
  LocalModel local_;
  LocalCritic next_, target_;
  LocalActor actor_;
  Past seen_;
  Matrix stage_, noise_, unknown_, extra_, weighted_, response_;
  Vector point_, still_, lower_, upper_, unbounded_, move_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_MEMORY_MEMORY_POLICY_H_
