// Where a plant that is reset again and again may start next.

#ifndef WARY_CORE_POLICY_PLANNER_STARTS_H_
#define WARY_CORE_POLICY_PLANNER_STARTS_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/problem/problem.h"
#include "core/problem/region.h"

namespace wary {

// A Gaussian of the resets' offsets from the setpoint, which fade as the discount does. Keeps
// references to its arguments. Allocates only on construction.
class Starts {
 public:
  Starts(const Problem& problem, const Region& region);

  // An episode began in this state. That counts only if the plant jumped there from `before`, since
  // a client that reconnects says the same.
  void Add(VectorView before, VectorView state);
  // A step has passed.
  void Fade();
  void Clear();

  // Whether more are due within the discount's foresight, and from either side of the setpoint. A
  // batch that always starts cold has nothing to learn from overheating.
  bool surround() const;
  // Whether a start there would be no surprise, and cost no more than one that has been.
  bool Cover(VectorView state);

  void Transfer(Archive& archive);

 private:
  const Problem& problem_;
  const Region& region_;
  double count_ = 0;
  double dearest_ = 0;
  Vector mean_, variance_, lowest_, highest_;

  Vector offset_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_PLANNER_STARTS_H_
