// The tuning constants that all planners share. A "radius" is Region's: half a range.

#ifndef WARY_CORE_POLICY_PLANNER_TUNING_H_
#define WARY_CORE_POLICY_PLANNER_TUNING_H_

#include "core/base/tuning.h"
#include "core/policy/regulator/tuning.h"

namespace wary {

// Radii within which a plan still holds: outside the region, off a path, and after a move of the
// setpoint. A steady state further from the setpoint is not believed, since a young model can put
// it at any equilibrium, such as a pendulum's lower one.
WARY_TUNING(double, kNearby, 0.3);
// Steps. The least that any rehearsal from a state looks ahead. Worth 3% to `pendulum`.
WARY_TUNING(int, kShortestHorizon, 30);
// Sweeps of a plan that starts far off: a path from random actions, or a grid under new weights or
// limits.
WARY_TUNING(int, kFreshSweeps, 15);
// Share of a cost that is not worth a change of plan, or a longer path.
WARY_TUNING(double, kNegligibleCost, 0.0025);
// Scales. The plant really receives the actor's error, so a miss counts for at most this. A larger
// one is a jump to another way of reaching the setpoint.
WARY_TUNING(double, kLargestMiss, 0.05);

// The price of ignorance, as a multiple of that of as much noise. Worth a sixth of the data that
// `cart-pole-swing-up` needs.
WARY_TUNING(double, kCaution, 1);

// Radii. The smallest linear zone, which must fit inside an actuator's dead zone.
WARY_TUNING(double, kSmallestZone, 1e-3);
// Factors on the zone's size when a test passes, and when it fails. About a tenth then fail. The
// regulator hands over to the planner across the shell that a failure would take off.
WARY_TUNING(double, kZoneGrowth, 1.1);
WARY_TUNING(double, kZoneShrinkage, 0.64);
// Share of a sphere in the zone's shape, which ends it in directions that cost nothing.
WARY_TUNING(double, kZoneRoundness, 0.02);

// Steps for which the plant stays in a terminal state, where the discount would make it more. This
// is part of what `terminal` means to users, and so is not tuned.
inline constexpr double kLongestStay = 1000;

}  // namespace wary

#endif  // WARY_CORE_POLICY_PLANNER_TUNING_H_
