// Lays paths through the learned model, and improves them.

#ifndef WARY_CORE_POLICY_PATH_SOLVER_H_
#define WARY_CORE_POLICY_PATH_SOLVER_H_

#include <cstdint>

#include "core/algebra.h"
#include "core/policy/path/critic_network.h"
#include "core/policy/path/path.h"
#include "core/policy/planner/backup.h"
#include "core/policy/planner/planner.h"
#include "core/problem/local.h"

namespace wary {

// A backward sweep of Theorems 2 and 1 along a path, followed by a run of the new actor, is iLQG.
// The sweep and the run's line search both minimise
//
//   Σ γᵗ (U + γ penalty outside the region + γ ½ tr H (Cov η + ignorance − noise at rest))
//     + γᵀ J(end),
//
// where H is the slope of the regulator's critic, and J is that critic or the network, whichever is
// lower.
//
// Keeps a reference to the network. Holds scratch only. Allocates only on construction.
class PathSolver {
 public:
  PathSolver(const World& world, CriticNetwork& network);

  // The number of units that a path may have: enough to cross the region several times.
  Index Horizon() const;
  // Units laid or swept so far, as a measure of work.
  std::int64_t work() const { return work_; }

  // For later paths: bounds their first action more tightly than the Problem's limits do, and moves
  // the setpoint by a column of `course` at each step, the last of which holds.
  void Pose(VectorView lower, VectorView upper, MatrixView course);

  // Lays `path` from the state by following the guide's units from `first` on, then the regulator.
  void Follow(VectorView state, const Path& guide, Index first, Path& path);

  // One sweep and run. Returns false once there is nothing more to gain.
  bool Improve(Path& path);
  // The first unit's costate and miss, as of the latest Improve().
  const Vector& costate() const { return costate_; }
  auto miss() const { return miss_.col(0); }

  // Sets the critic of each of the path's units to Theorem 1's target.
  void Train(const Path& path, PathCritics& critics) { Sweep(path, &critics); }

 private:
  // As Follow(), with each action a `share` of the way from the path's own to the guide's.
  void Run(VectorView state, const Path& guide, Index first, const Path& own, double share,
           Path& path);
  void Sweep(const Path& path, PathCritics* critics);
  // The state at this step, less how far the setpoint has moved by then.
  const Vector& Relative(VectorView state, Index step);
  // Each sets critic_ to that of the state in which a path ends at this step. The first is the
  // regulator's alone. The second returns whether the network knew better.
  void Regulate(VectorView state, Index step);
  bool End(VectorView state, Index step);
  // A plan that needs all of an action's range cannot answer a surprise. So later steps pay for
  // nearing a limit. Also gives that cost's derivatives to the backup.
  double ReserveCost(VectorView action, Index step);
  // What noise and ignorance cost in the model's latest Step().
  double ErrorCost();
  // Adds the price of being outside the region, where the model cannot be trusted.
  double RegionPenalty(VectorView state, LocalCritic* critic) const;
  // What it costs to be half a range off the setpoint in every state.
  double TypicalCost() const;

  World world_;
  const Problem& problem_;
  CriticNetwork& network_;
  Backup backup_;
  Path swept_, trial_;
  LocalCritic critic_;
  bool regulates_ = false;
  Matrix miss_, noise_slope_, course_;
  Index course_length_ = 0;
  Vector first_lower_, first_upper_, deviation_, relative_, action_, costate_;
  double typical_cost_ = 0;
  std::int64_t work_ = 0;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_PATH_SOLVER_H_
