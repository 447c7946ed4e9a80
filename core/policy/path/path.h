// Units of the critic and the actor placed along one trajectory of the learned model.

#ifndef WARY_CORE_POLICY_PATH_PATH_H_
#define WARY_CORE_POLICY_PATH_PATH_H_

#include <cstdint>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/policy/planner/backup.h"
#include "core/policy/planner/planner.h"
#include "core/problem/local.h"

namespace wary {

struct Path {
  static constexpr Index kLongest = 150;

  Path(Index states, Index actions);

  // Unit t's [u K], as Backup defines it.
  auto law(Index t) { return laws.middleCols(t * (centres.rows() + 1), centres.rows() + 1); }
  auto law(Index t) const { return laws.middleCols(t * (centres.rows() + 1), centres.rows() + 1); }

  void Transfer(Archive& archive);

  Index length = 0;  // Units. 0 if the path is unused.
  Matrix centres;    // Each unit's, then the state in which the path ends.
  Matrix laws;
  double cost = 0;       // From the first centre, on the model as it then was.
  bool arrives = false;  // What is left at the end hardly matters beside the cost.
  double damping;
};

// Lays paths and improves them. A backward sweep of Theorems 2 and 1 along a path, followed by a
// run of the new actor, is iLQG. The sweep and the run's line search both minimise
//
//   Σ γᵗ (U + γ penalty outside the region + γ ½ tr H (Cov η − its value at rest)) + γᵀ J(end),
//
// where J and its slope H are the regulator's critic.
//
// Holds scratch only. Allocates only on construction.
class PathSolver {
 public:
  explicit PathSolver(const World& world);

  // The number of units that a path may have: enough to cross the region several times.
  Index Horizon() const;
  // Units laid or swept so far, as a measure of work.
  std::int64_t work() const { return work_; }

  // Bounds the first action of later paths more tightly than the Problem's limits do.
  void BoundFirstAction(VectorView lower, VectorView upper);

  // Lays `path` from the state by following the guide's units from `first` on, then the regulator.
  void Follow(VectorView state, const Path& guide, Index first, Path& path);

  // One sweep and run. Returns false once there is nothing more to gain.
  bool Improve(Path& path);
  // The first unit's costate and miss, as of the latest Improve().
  const Vector& costate() const { return costate_; }
  auto miss() const { return miss_.col(0); }

 private:
  // As Follow(), with each action a `share` of the way from the path's own to the guide's.
  void Run(VectorView state, const Path& guide, Index first, const Path& own, double share,
           Path& path);
  void Sweep(const Path& path);
  // Sets critic_ to that of the state in which a path ends.
  void End(VectorView state);
  // Adds the price of being outside the region, where the model cannot be trusted.
  double RegionPenalty(VectorView state, LocalCritic* critic) const;
  // What it costs to be half a range off the setpoint in every state.
  double TypicalCost() const;

  World world_;
  const Problem& problem_;
  Backup backup_;
  Path swept_, trial_;
  LocalCritic critic_;
  Matrix miss_;
  Vector first_lower_, first_upper_, deviation_, action_, costate_;
  double typical_cost_ = 0;
  std::int64_t work_ = 0;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_PATH_PATH_H_
