// The tuning constants that all planners share. A "radius" is Region's: half a range.

#ifndef WARY_CORE_POLICY_PLANNER_TUNING_H_
#define WARY_CORE_POLICY_PLANNER_TUNING_H_

#include <cstdint>

#include "core/base/tuning.h"

namespace wary {

// Steps. A younger model changes too much with each for an answer to go ahead without it.
WARY_TUNING(std::int64_t, kStepsToPlanLater, 50);
// Steps' worth of planning that follows a log.
WARY_TUNING(int, kConvergingRehearsals, 500);
// Share of a step's budget that is spent while nothing is new, and its decay per step toward that.
WARY_TUNING(double, kLeastEffort, 0.15);
WARY_TUNING(double, kEffortFade, 0.995);
// Radii outside the region within which the planner still answers.
WARY_TUNING(double, kRegionMargin, 0.3);
// Scales. The plant really receives the actor's error, so a miss counts for at most this. A larger
// one is a jump to another way of reaching the setpoint.
WARY_TUNING(double, kLargestMiss, 0.05);

// Radii from the setpoint within which a steady state is believed. A young model can put it at any
// equilibrium, such as a pendulum's lower one.
WARY_TUNING(double, kFarthestSteadyState, 0.3);
// Steps' worth of the state's cost. A steeper regulator's critic is a poor model's, and is cut
// down.
WARY_TUNING(double, kLongestSettling, 300);

// Radii. The smallest linear zone, which must fit inside an actuator's dead zone.
WARY_TUNING(double, kSmallestZone, 1e-3);
// Radii up to which it may hold clipped actions: only the regulator holds a setpoint with no
// offset, and it must do so at a limit too.
WARY_TUNING(double, kLargestSaturatedZone, 0.03);
// Factors on the zone's size when a test passes, and when it fails. About a tenth then fail.
WARY_TUNING(double, kZoneGrowth, 1.1);
WARY_TUNING(double, kZoneShrinkage, 0.64);
// Share of the step's cost by which the linearised cost to go may be off. The policy loses its
// square.
WARY_TUNING(double, kZoneTolerance, 0.1);
// Share of a sphere in the zone's shape, which ends it in directions that cost nothing.
WARY_TUNING(double, kZoneRoundness, 0.02);
// Share of the zone's size over which the regulator hands over to the planner.
WARY_TUNING(double, kZoneBlend, 0.33);

// Radii around a terminal state that are taken to be terminal too.
WARY_TUNING(double, kTerminalNeighbourhood, 0.05);
// Steps for which the plant stays in a terminal state, where the discount would make it more. This
// is part of what `terminal` means to users, and so is not tuned.
inline constexpr double kLongestStay = 1000;

}  // namespace wary

#endif  // WARY_CORE_POLICY_PLANNER_TUNING_H_
