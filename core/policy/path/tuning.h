// The path planner's tuning constants. A "radius" is Region's, a "typical cost" is that of a step
// one radius from the setpoint in every state, and "work" is in units laid or swept.

#ifndef WARY_CORE_POLICY_PATH_TUNING_H_
#define WARY_CORE_POLICY_PATH_TUNING_H_

#include <cstdint>

#include "core/base/tuning.h"

namespace wary {

// Radii that the fastest step yet seen covers within the horizon.
WARY_TUNING(double, kTravel, 40);
// Steps. The shortest horizon, since one leap would otherwise leave none.
WARY_TUNING(double, kShortestHorizon, 30);
// Share of a path's cost that may remain where it ends early.
WARY_TUNING(double, kRemainder, 0.003);
// Typical costs beyond which the critic at a path's end grows only as a logarithm, since it means
// little far from the setpoint. A quadrotor is lost without it.
WARY_TUNING(double, kLargestTail, 10);
// Typical costs at one radius outside the region, where the model cannot be trusted.
WARY_TUNING(double, kRegionPenalty, 10);

// Typical costs per radius² that tie each state to the last path's: at first, and at most.
WARY_TUNING(double, kFirstDamping, 1e-3);
WARY_TUNING(double, kMostDamping, 100);
// The most of it that a path takes from its guide, which may have stalled at its own optimum.
WARY_TUNING(double, kMostInheritedDamping, 1);
// Factor by which a full step lowers that, and each further backtrack raises it.
WARY_TUNING(double, kDampingFactor, 4);
// Steps tried in a line search, and each one's share of the last.
WARY_TUNING(int, kLineSearchSteps, 3);
WARY_TUNING(double, kBacktrack, 0.35);
// Share of a path's cost. A step that changes it less ends the search.
WARY_TUNING(double, kSettledGain, 3e-4);

// Work in a step at full effort: the planner's budget.
WARY_TUNING(double, kWorkPerStep, 2000);
// Share of it for the path from the present state, and as much for the episodes' starts. Its rival
// has the rest.
WARY_TUNING(double, kPathShare, 0.3);
// Radii from every unit at which a state is new ground, and the work of a decision there.
WARY_TUNING(double, kNewGround, 0.3);
WARY_TUNING(std::int64_t, kWorkOnNewGround, 5000);
// Sweeps of a path from random actions, and of one that was good already.
WARY_TUNING(int, kRivalSweeps, 15);
WARY_TUNING(int, kRefiningSweeps, 3);
// Share of the horizon for which a rival holds a random action, on average and at most.
WARY_TUNING(double, kLongestSpell, 0.2);

}  // namespace wary

#endif  // WARY_CORE_POLICY_PATH_TUNING_H_
