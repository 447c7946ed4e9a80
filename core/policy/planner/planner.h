// The nonlinear part of the critic and the actor, rehearsed on the learned model.

#ifndef WARY_CORE_POLICY_PLANNER_PLANNER_H_
#define WARY_CORE_POLICY_PLANNER_PLANNER_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/model/model.h"
#include "core/policy/planner/local_regulator.h"
#include "core/policy/planner/terminals.h"
#include "core/policy/policy.h"
#include "core/problem/problem.h"

namespace wary {

// What a planner rehearses on. All of it outlives the planner.
struct World {
  const Problem& problem;
  const Region& region;
  Model& model;
  LocalRegulator& near_rest;
  Terminals& terminals;
};

// As for Policy, nothing allocates after construction, and Decide() changes no later result.
class Planner {
 public:
  virtual ~Planner() = default;

  // Spends `effort` (0 to 1) of one step's budget. `fresh` says that no learned step led to
  // `state`.
  virtual void Rehearse(VectorView state, bool fresh, double effort) = 0;

  // A planner that does not plan afresh at each decision needs these two. The setpoint moved, so
  // this share of the plan gives way to the regulator's.
  virtual void Fade(double /*share*/) {}
  // As Policy::Reweigh().
  virtual void Reweigh() {}

  // The state lies in or near the operating region. `course` is as Policy::Foresee()'s, and is
  // empty unless the planner follows_courses().
  virtual void Decide(VectorView state, VectorView lower, VectorView upper, MatrixView course,
                      Decision& decision) = 0;
  virtual bool follows_courses() const { return false; }
  // As Policy's, right after a Decide().
  virtual void Commit(bool /*learning*/) {}
  // Whether the committed plan is known to reach the setpoint.
  virtual bool arrives() const { return false; }

  // As Policy's.
  virtual void Save(Record& record) const = 0;
  virtual void Load(const Record& record) = 0;
  virtual void Transfer(Archive& archive) = 0;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_PLANNER_PLANNER_H_
