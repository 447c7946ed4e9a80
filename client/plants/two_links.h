// Two uniform rods of 1 kg under gravity, each with a viscous joint.

#ifndef WARY_CLIENT_PLANTS_TWO_LINKS_H_
#define WARY_CLIENT_PLANTS_TWO_LINKS_H_

#include "core/algebra.h"

namespace wary::plants {

// With x = (q, q′), where q₁ is measured from upright and q₂ from the first rod:
//   Inertia(x) q″ + Bias(x) = torque
struct TwoLinks {
  Eigen::Matrix2d Inertia(const Eigen::Vector4d& x) const;
  Eigen::Vector2d Bias(const Eigen::Vector4d& x) const;
  Eigen::Vector4d Rate(const Eigen::Vector4d& x, const Eigen::Vector2d& torque) const;

  double length = 1;   // Of each rod, in m.
  double damping = 0;  // In N m s.
};

inline constexpr TwoLinks kArmLinks = {.length = 0.5, .damping = 0.1};
inline constexpr TwoLinks kAcrobotLinks = {.length = 1, .damping = 0.05};

}  // namespace wary::plants

#endif  // WARY_CLIENT_PLANTS_TWO_LINKS_H_
