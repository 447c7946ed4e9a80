// The neighbourhood of the steady state in which the affine critic and actor are already right.

#ifndef WARY_CORE_POLICY_PLANNER_LINEAR_ZONE_H_
#define WARY_CORE_POLICY_PLANNER_LINEAR_ZONE_H_

#include <Eigen/Cholesky>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/base/random.h"
#include "core/model/model.h"
#include "core/policy/regulator/regulator.h"
#include "core/problem/problem.h"
#include "core/problem/region.h"
#include "core/record.h"

namespace wary {

// An ellipsoid shaped like the regulator's cost to go. It grows while random points on its surface
// pass a test, and shrinks when one fails: there the regulator's action must be within its limits,
// and the linearised model must give nearly the cost to go that the whole model gives.
// Keeps references to its arguments. Allocates only on construction.
class LinearZone {
 public:
  LinearZone(const Problem& problem, const Region& region, Model& model, Regulator& regulator);

  // Call after the regulator has rehearsed at its model's point.
  void Adapt();

  // Of an offset from the steady state: 0 at the centre and 1 on the surface.
  double Depth(VectorView offset) const;

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  bool PassesTest();

  const Problem& problem_;
  const Region& region_;
  Model& model_;
  Regulator& regulator_;
  Matrix metric_;
  double size_;
  Random random_{0};

  Eigen::LLT<Matrix> cholesky_;
  Vector offset_, point_, linear_, next_, factor_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_PLANNER_LINEAR_ZONE_H_
