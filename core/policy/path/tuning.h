// The path planner's tuning constants. A "radius" is Region's, a "typical cost" is that of a step
// one radius from the setpoint in every state, and "work" is in units laid or swept.

#ifndef WARY_CORE_POLICY_PATH_TUNING_H_
#define WARY_CORE_POLICY_PATH_TUNING_H_

#include <cstdint>

#include "core/base/tuning.h"
#include "core/policy/planner/tuning.h"

namespace wary {

// Radii that the fastest step yet seen covers within the horizon.
WARY_TUNING(double, kTravel, 60);
// Typical costs at which the model is no longer trusted: the price of a state one radius outside
// the region, and where the critic at a path's end starts to grow only as a logarithm. A quadrotor
// is lost without the second.
WARY_TUNING(double, kUntrustedCost, 10);

// Typical costs per radius² that tie each state to the last path's: at first, and at most.
WARY_TUNING(double, kFirstDamping, 1e-3);
WARY_TUNING(double, kMostDamping, 100);
// The most of it that a path takes from its guide, which may have stalled at its own optimum.
WARY_TUNING(double, kMostInheritedDamping, 1);
// Factor by which a full step lowers that. Each backtrack raises it, and shortens the step, by as
// much.
WARY_TUNING(double, kDampingFactor, 4);
// Steps tried in a line search.
WARY_TUNING(int, kLineSearchSteps, 3);

// Work in a step at full effort: the planner's budget.
WARY_TUNING(double, kWorkPerStep, 600);
WARY_TUNING(double, kReserveCost, .1);
WARY_TUNING(double, kReserveSteps, 5);
WARY_TUNING(double, kReservePower, 4);
WARY_TUNING(double, kShareFactor, 4);
WARY_TUNING(double, kLeastDamping, 1e-7);
WARY_TUNING(double, kStayNoise, 3);
WARY_TUNING(int, kBlindHorizon, 40);
WARY_TUNING(int, kDebug, 0);
WARY_TUNING(double, kSeekingShare, 1);
WARY_TUNING(double, kEndCost, 3);
WARY_TUNING(double, kUnitDoubt, 100);
WARY_TUNING(int, kRivalSweeps, 3);
WARY_TUNING(int, kRefreshEvery, 3);
// Work after which a decision begins no further sweep, and the same where no path passes nearby.
WARY_TUNING(std::int64_t, kWorkOfAnAnswer, 300);
WARY_TUNING(std::int64_t, kWorkOnNewGround, 600);
// Sweeps of a path that was good already.
WARY_TUNING(int, kRefiningSweeps, 3);
// Share of the horizon for which a rival holds a random action, on average and at most.
WARY_TUNING(double, kLongestSpell, 0.2);

}  // namespace wary

#endif  // WARY_CORE_POLICY_PATH_TUNING_H_
