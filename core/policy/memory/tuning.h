// The tuning constants of the policy with memory. Signals are in scales.

#ifndef WARY_CORE_POLICY_MEMORY_TUNING_H_
#define WARY_CORE_POLICY_MEMORY_TUNING_H_

#include "core/base/tuning.h"

namespace wary {

// How many times over ignorance is priced. It is the same error at every step, so it does more harm
// than noise of its size.
WARY_TUNING(double, kMemoryCaution, 3);
// Passes of a design, each of which prices noise and ignorance by the critic of the one before. Run
// to the end, a rough model can talk itself into doing nothing.
WARY_TUNING(int, kPricingPasses, 4);
// Doublings of the critic's horizon: at most 1,024 steps, and never beyond twice the evidence.
WARY_TUNING(int, kMostDoublings, 10);
// Share of its gain with which a loop must stay stable, for its rates to be kept by clipping alone.
WARY_TUNING(double, kClippedGain, 0.03);
// Steps without a response after which a step test grows, in case friction or a dead band hides it.
// That is longer than any dead time.
WARY_TUNING(double, kStepTestGrowsAfter, 200);
// Scales: as far as it grows, which a dead actuator or sensor will have to bear.
WARY_TUNING(double, kLargestStepTest, 2.8);
// Ages at which the loop closed: the probe fades after this many, as the inverse square.
WARY_TUNING(double, kFadeAfter, 2);
// Scales: a probe that has faded to this no longer pays, and stops.
WARY_TUNING(double, kSmallestProbe, 0.01);
// The share of the way to the idlest equal setting that spare actions move in a step.
WARY_TUNING(double, kIdlingRate, 0.01);

}  // namespace wary

#endif  // WARY_CORE_POLICY_MEMORY_TUNING_H_
