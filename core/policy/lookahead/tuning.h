// The tuning constants of the lookahead.

#ifndef WARY_CORE_POLICY_LOOKAHEAD_TUNING_H_
#define WARY_CORE_POLICY_LOOKAHEAD_TUNING_H_

#include "core/algebra.h"
#include "core/base/tuning.h"

namespace wary {

// Limits on work and space: the steps over which bounds are kept, the numbers in their responses,
// the bounds that may bind at once, and the multiplications that one decision may spend on them.
inline constexpr Index kShortestHorizon = 8;
inline constexpr Index kLongestHorizon = 256;
inline constexpr Index kMostResponses = 1 << 17;
inline constexpr Index kMostActiveBounds = 128;
inline constexpr double kMostPlanningWork = 16e6;

// Share of its peak at which a response has died away, and the horizon may end.
WARY_TUNING(double, kSettledResponse, 0.05);
// Steps for which a plant that drifts inside its band is followed. At 48, `building` pays 7% more.
WARY_TUNING(Index, kLongestStorage, 96);
// Share of its peak below which a response that still changes sign is a learned dead time's ripple.
WARY_TUNING(double, kRipple, 0.1);
// Share of an action's range, or of its rate's, that a plan may hold back to answer errors.
WARY_TUNING(double, kLargestReserve, 0.15);
// Scales of margin that a plan may add, by moving an action whose effect is in doubt.
WARY_TUNING(double, kRiskedMargin, 0.6);
// Scales: the widest margin.
WARY_TUNING(double, kLargestMargin, 10);
// Steps in which margins widen by a factor e while twice the risk is run; the most that one step's
// excess counts, in risks; and the widest that they get.
WARY_TUNING(double, kWideningSteps, 500);
WARY_TUNING(double, kLargestExcessRisk, 30);
WARY_TUNING(double, kLargestWidening, 5);
// The widening from which a limit needs a long horizon.
WARY_TUNING(double, kHardToHold, 1.3);
// Share of a margin by which it may be wrong, or be used up, before that counts.
WARY_TUNING(double, kMarginTolerance, 0.02);
// A limit on work: the plans in a step, each with the noise and ignorance of the action that the
// one before chose.
inline constexpr int kMarginPasses = 3;
// Halvings in the search for the boldest action that the model itself finds safe.
inline constexpr int kGuardHalvings = 8;
// Share of the probe that is used on a path, whose own moves excite the plant.
WARY_TUNING(double, kProbeOnAPath, 0.3);
// Share by which a setpoint's moves may differ from step to step, and still be taken to go on.
WARY_TUNING(double, kSteadyGlide, 0.25);
// Steps over which a disturbance's unforeseen changes are averaged.
WARY_TUNING(double, kUnforeseenMemory, 100);
// Share of a step's change that may be nonlinear where the regulator's model still serves.
WARY_TUNING(double, kNonlinearity, 0.3);

}  // namespace wary

#endif  // WARY_CORE_POLICY_LOOKAHEAD_TUNING_H_
