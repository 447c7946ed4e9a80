// The regulator's tuning constants. "Ignorance" is Tangent::relative_ignorance, and an "input" is a
// state, an action or the constant.

#ifndef WARY_CORE_POLICY_REGULATOR_TUNING_H_
#define WARY_CORE_POLICY_REGULATOR_TUNING_H_

#include <cstdint>

#include "core/base/tuning.h"
#include "core/problem/tuning.h"

namespace wary {

// A limit on work, where a caller can wait: enough for any critic that converges.
inline constexpr int kConvergingRounds = 1000;

// Rehearsal.

// Rounds × signals. A rehearsal's budget, so that a step's work stays cubic in the plant's size.
WARY_TUNING(int, kRehearsalWork, 64);
// Share of a critic's slope, or of a path's cost. A round that changes it less ends the search.
WARY_TUNING(double, kSettledChange, 3e-4);
// Steps. The longest wait between rehearsals, which is how stale the steady state can be. The wait
// grows by a step in each such span since the last upset.
WARY_TUNING(std::int64_t, kLongestRest, 64);
// Steps per input at which a young critic's extra discount is a half. Start-up costs 12% more
// without it.
WARY_TUNING(double, kFarSightHalfway, 1.25);
// Largest weights. The critic's first slope is at least this, which leads to the stabilising
// solution where some weights are 0.
WARY_TUNING(double, kFirstSlope, 1e-3);
// Share of the cost that the actor's error may add, or a curve that it ignores. More slows
// `aircraft-reversed`.
WARY_TUNING(double, kLargestErrorShare, 0.01);

// The steady state.

// Steps over which the bias averages the model's errors, just after an upset and at last. A
// setpoint that keeps moving holds it at the first.
WARY_TUNING(double, kFirstTrackingMemory, 5);
WARY_TUNING(double, kTrackingMemory, 50);

// The probe.

// No unit. The probe's cost over √(actions × variance / age): the gain's accuracy against its
// price.
WARY_TUNING(double, kProbeWorth, 10);
// Multiples of the additive noise's cost that the probe may cost, with no confidence and with all.
// The first keeps start-up cheap, and the second is what `suspension` needs.
WARY_TUNING(double, kFirstNoiseShare, 0.2);
WARY_TUNING(double, kNoiseShare, 2.5);
// Ignorance at which the confidence is a half.
WARY_TUNING(double, kConfidentIgnorance, 0.0015);
// Scales². The probe's largest variance near the setpoint: uniform, it then stays about a scale.
WARY_TUNING(double, kLargestProbe, 0.4);
// Share of the cost to go that it may cost besides, and of the mean square deviation that is added
// to that variance, so that a loop that runs away still learns.
WARY_TUNING(double, kProbeGrowth, 0.025);
// Ignorance above which an action gets the largest probe whatever it costs, and a starting gain
// drives alone.
WARY_TUNING(double, kIgnorant, 0.3);

// The stability margin, all for `misleading-variance`.

// Standard errors of the margin that are sought.
WARY_TUNING(double, kMarginDeviations, 4);
// Multiples of multiplicative noise's share of the cost to go that are sought at most. Without it a
// dear action is spent on a plant that is stable already.
WARY_TUNING(double, kMarginPerNoise, 2);
// Share of the way that one telling step moves the margin's estimate.
WARY_TUNING(double, kMarginRate, 0.5);

}  // namespace wary

#endif  // WARY_CORE_POLICY_REGULATOR_TUNING_H_
