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
// Steps. The longest horizon without a credible regulator, whose gains would hold a rehearsal's
// errors down. Reacher's rehearsals diverge beyond it.
WARY_TUNING(int, kUnguidedHorizon, 40);
// Steps for which a state is then charged at a path's end, and an error anywhere.
WARY_TUNING(double, kStaySteps, 5);
// Typical costs of a state one radius outside the region, where the model is not trusted.
WARY_TUNING(double, kUntrustedCost, 10);
// Typical costs at which the critic at a path's end starts to grow only as a logarithm. A quadrotor
// is lost without it.
WARY_TUNING(double, kEndCost, 3);
// Typical costs per radius² by which a unit of the critic doubts itself away from its centre.
WARY_TUNING(double, kUnitDoubt, 30);
// Typical costs of planning an action at its limit, and the steps over which that phases in. It
// grows as the fourth power of the action. Worth half as much again to `acrobot`'s return.
WARY_TUNING(double, kReserveCost, 0.1);
WARY_TUNING(double, kReserveSteps, 5);

// Typical costs per radius² that tie each action to the last path's: at first, and at most.
WARY_TUNING(double, kFirstDamping, 1e-3);
WARY_TUNING(double, kMostDamping, 100);
// The most of it that a path takes from its guide, which may have stalled at its own optimum.
WARY_TUNING(double, kMostInheritedDamping, 1);
// Factor by which a full step lowers that. Each backtrack raises it, and shortens the step, by as
// much.
WARY_TUNING(double, kDampingFactor, 4);
// Steps tried in a line search.
WARY_TUNING(int, kLineSearchSteps, 3);

// Work in a step at full effort: the critic network's budget. A decision begins no further sweep
// after half as much.
WARY_TUNING(double, kWorkPerStep, 600);
// Sweeps of a path that was good already.
WARY_TUNING(int, kRefiningSweeps, 3);
// Share of the horizon for which a rival holds a random action, on average and at most.
WARY_TUNING(double, kLongestSpell, 0.2);

}  // namespace wary

#endif  // WARY_CORE_POLICY_PATH_TUNING_H_
