// The tuning constants of the RBF model. Lengths are in half ranges.

#ifndef WARY_CORE_MODEL_RBF_TUNING_H_
#define WARY_CORE_MODEL_RBF_TUNING_H_

#include "core/base/tuning.h"
#include "core/problem/tuning.h"

namespace wary {

// Share of a state's largest change. A plant without noise is fitted no closer, to save units.
WARY_TUNING(double, kFinestFit, 2e-4);
// Share of a step's noise variance. No unit is added that would explain less.
WARY_TUNING(double, kNegligibleUnitShare, 0.01);

// The prior mean of a length's logarithm: a unit spans most of a range until the data object.
WARY_TUNING(double, kUsualLogLength, 0.4);
// The prior variance of the logarithm of a length or an amplitude. If units could fade further, the
// error model would take every misfit for noise.
WARY_TUNING(double, kLogScaleVariance, 2);
// The factor by which Rprop's stride grows while the gradient keeps its sign.
WARY_TUNING(double, kStrideGrowth, 1.3);
// Its longest stride in a logarithm: the centres are chosen anew after each.
WARY_TUNING(double, kLongestLogStride, 0.4);

// Share of its peak that each of the error model's units stands on. One that was next to 0 at every
// step could take any weight, and say that the rest of the region is too noisy ever to enter.
WARY_TUNING(double, kNoiseUnitPedestal, 0.1);

// Units that a network may have: at first, and more for each stored step.
WARY_TUNING(double, kFewestUnits, 96);
WARY_TUNING(double, kUnitsPerStep, 0.25);
// Deviations of a state's noise by which a large network's fit shakes it. Reacher needs it.
WARY_TUNING(double, kShake, 1);
// Steps. A large model's noise is refitted as often as if it were no older.
WARY_TUNING(double, kNoiseAge, 100);

// Multiplications in a step for refits, with a grid's few states: about 0.1 ms.
WARY_TUNING(double, kSmallFitBudget, 2e6);
// The same with more states: about 0.5 ms.
WARY_TUNING(double, kLargeFitBudget, 2e7);
// Multiplications that take as long as a unit's activation and the handling of it.
inline constexpr int kUnitWork = 60;

}  // namespace wary

#endif  // WARY_CORE_MODEL_RBF_TUNING_H_
