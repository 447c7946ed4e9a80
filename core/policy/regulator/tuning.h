// The regulator's tuning constants. "Ignorance" is Tangent::relative_ignorance, and an "input" is a
// state, an action or the constant.

#ifndef WARY_CORE_POLICY_REGULATOR_TUNING_H_
#define WARY_CORE_POLICY_REGULATOR_TUNING_H_

#include <cstdint>

#include "core/base/tuning.h"

namespace wary {

// A limit on work, where a caller can wait: enough for any critic that converges.
inline constexpr int kConvergingRounds = 1000;

// Rehearsal.

// Rounds × signals. A rehearsal's budget, so that a step's work stays cubic in the plant's size.
WARY_TUNING(int, kRehearsalWork, 64);
// Share of the critic's slope. A round that changes it less ends the rehearsal.
WARY_TUNING(double, kSettledChange, 1e-4);
// Steps. Each this many since the last upset add one to the wait between rehearsals.
WARY_TUNING(std::int64_t, kStepsPerRest, 32);
// Steps. The longest wait, which is how stale the steady state can be.
WARY_TUNING(std::int64_t, kLongestRest, 64);
// Steps per input. From here on a decision can do without its own step's rehearsal.
WARY_TUNING(std::int64_t, kStepsToAnswerFirst, 15);
// Steps per input at which a young critic's extra discount is a half. Start-up costs 12% more
// without it.
WARY_TUNING(double, kFarSightHalfway, 1.25);
// Largest weights. The critic's first slope is at least this, which leads to the stabilising
// solution where some weights are 0.
WARY_TUNING(double, kFirstSlope, 1e-3);
// Largest weights. A critic this steep is taken to diverge: the plant cannot be stabilised.
WARY_TUNING(double, kSteepestCritic, 1e7);
// Share of the states' cost that the actor's error may add. More can destabilise a young loop.
WARY_TUNING(double, kLargestErrorShare, 0.01);

// The steady state.

// Ignorance at which an action is not relied on to hold the setpoint: three deviations from no
// effect.
WARY_TUNING(double, kUnreliableIgnorance, 0.125);
// Variances. A move of the actions whose effect is within this of none counts as a tie.
WARY_TUNING(double, kTieVariances, 9);
// Steps. A costless state that settles more slowly is taken to stay where it is.
WARY_TUNING(double, kLongestSettlingTime, 100);
// Steps over which the disturbance averages the model's errors, just after an upset and at last.
WARY_TUNING(double, kFirstTrackingMemory, 5);
WARY_TUNING(double, kTrackingMemory, 50);

// The probe.

// No unit. The probe's cost over √(actions × variance / age): the gain's accuracy against its
// price.
WARY_TUNING(double, kProbeWorth, 10);
// Multiples of that variance's mean root that one step counts for, so that a spike does not set it.
WARY_TUNING(double, kLargestSpreadJump, 10);
// Multiples of the additive noise's cost that the probe may cost, with no confidence and with all.
// The first keeps start-up cheap, and the second is what `suspension` needs.
WARY_TUNING(double, kFirstNoiseShare, 0.2);
WARY_TUNING(double, kNoiseShare, 2.5);
// Ignorance at which the confidence is a half.
WARY_TUNING(double, kConfidentIgnorance, 0.0015);
// Share of the cost to go that it may cost besides, so that a loop that runs away still learns.
WARY_TUNING(double, kValueShare, 0.025);
// Scales². The probe's largest variance near the setpoint: uniform, it then stays about a scale.
WARY_TUNING(double, kLargestProbe, 0.4);
// Share of the mean square deviation that is added to that, where noise grows with the state.
WARY_TUNING(double, kProbeGrowth, 0.03);
// Ignorance above which an action gets the largest probe whatever it costs.
WARY_TUNING(double, kUnclearIgnorance, 0.3);

// The stability margin, all for `misleading-variance`.

// Standard errors of the margin that are sought.
WARY_TUNING(double, kMarginDeviations, 4);
// Multiples of multiplicative noise's share of the cost to go that are sought at most. Without it a
// dear action is spent on a plant that is stable already.
WARY_TUNING(double, kMarginPerNoise, 2);
// Share of the way that one telling step moves the margin's estimate.
WARY_TUNING(double, kMarginRate, 0.5);
// The most that the discount is raised above 1.
WARY_TUNING(double, kLargestShortfall, 0.5);

// The rate governor.

// Regulators on its ladder.
WARY_TUNING(int, kRungs, 8);
// Share of ∂²C/∂u² that the first pays for a change of action, and each one's multiple of the last.
WARY_TUNING(double, kFirstPrice, 0.2);
WARY_TUNING(double, kRungRatio, 8);
// Multiples of max_rate that a rung may ask: its bound is loose, and half its gain is stable too.
WARY_TUNING(double, kOverdraft, 3);
// Share of a step's change that may be nonlinear where the ladder still decides.
WARY_TUNING(double, kNonlinearity, 0.3);

}  // namespace wary

#endif  // WARY_CORE_POLICY_REGULATOR_TUNING_H_
