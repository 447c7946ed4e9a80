// The affine critic and actor of a plant with memory, on the state of its Realisation. The action
// is a change, Δu = K s, so at rest the error is what the cost wants and nothing winds up at a
// limit.

#ifndef WARY_CORE_POLICY_MEMORY_MEMORY_POLICY_H_
#define WARY_CORE_POLICY_MEMORY_MEMORY_POLICY_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/linalg/box_solver.h"
#include "core/model/memory/memory_model.h"
#include "core/policy/linear_design.h"
#include "core/policy/memory/realisation.h"
#include "core/policy/outlook.h"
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
  // Whether holding its actions to their rates is safe, without looking ahead.
  bool clips_well() const { return clips_well_; }
  // The variance that ignorance would add in closed loop, over the noise's.
  double ignorance() const { return ignorance_; }
  const Realisation& plant() const { return plant_; }
  const Matrix& gain() const { return gain_; }            // K
  const Matrix& curvature() const { return curvature_; }  // ∂²C/∂u²

  // As Policy's, where `reading` follows the model's past.
  void Decide(VectorView reading, VectorView lower, VectorView upper, Decision& decision);
  // Fills an outlook from this reading. Its `own_law` says which parts are wanted.
  void Describe(VectorView reading, Outlook& outlook);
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
  // A step's whole Hessian, where an innovation of covariance S costs `price`.
  const Matrix& Stage(double price);
  // Adds to a Hessian what the moves cost.
  void AddMoves(Matrix& hessian) const;
  double Price(const Matrix& slope);
  bool BearsLessGain();

  const Problem& problem_;
  MemoryModel& model_;
  Realisation plant_;
  Matrix gain_, curvature_;
  Matrix costate_gain_;  // The costate of the reading, from s.
  Matrix disturbance_costate_;
  double price_ = 0;
  double ignorance_ = 1;
  bool stabilises_ = false;
  bool clips_well_ = true;

  LinearDesign design_;
  BoxSolver box_;
  Past seen_;
  Matrix clipped_gain_, stage_, noise_, unknown_, extra_, weighted_, response_;
  Vector point_, still_, lower_, upper_, move_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_MEMORY_MEMORY_POLICY_H_
