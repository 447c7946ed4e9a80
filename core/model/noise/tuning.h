// The tuning constants of the error model. objective.h says where its priors enter.

#ifndef WARY_CORE_MODEL_NOISE_TUNING_H_
#define WARY_CORE_MODEL_NOISE_TUNING_H_

#include "core/base/tuning.h"
#include "core/problem/tuning.h"

namespace wary {

// Degrees of freedom of the Student-t priors, for each number that one covers.
WARY_TUNING(double, kNoisePriorFreedom, 3);
// Share of one state's noise, σ₀, below which a column is pulled to zero. Without that, `laplacian`
// takes chance for noise that multiplies its states.
WARY_TUNING(double, kColumnPriorShare, 0.06);
// No unit. How much harder a large term holds its other columns, whose chance fits grow with it.
// Heavy tails and `suspension` need it.
WARY_TUNING(double, kLargeTermHold, 1.5);
// Share of an actuator's effect. Its gain is assumed this noisy, which makes a start cautious.
WARY_TUNING(double, kAssumedGainNoise, 0.9);
// Steps, after which that guess is worth half. Else `laplacian`, with no such noise, stays timid.
WARY_TUNING(double, kAssumedGainFade, 50);

// Share of the scoring step that is taken, and of a gain noise that one step may change.
WARY_TUNING(double, kScoringStep, 0.5);
// Share of the last step that carries on. Without it `suspension` is not learned in 5,000 steps.
WARY_TUNING(double, kScoringMomentum, 0.78);
// Steps' worth of variance. A term that explains less is perturbed by as much.
WARY_TUNING(double, kLeastTermSize, 0.02);

// Sweeps of the store in a step, times age^1.5.
WARY_TUNING(double, kRefitBudget, 200);
// The most that sweeps which still gain multiply that by. `suspension` needs it.
WARY_TUNING(double, kUnsettledBoost, 4);
// Sweeps in a step: the fewest, so that slowly drifting noise is followed.
WARY_TUNING(double, kFewestSweeps, 4e-5);
// States. With more, the budget falls in proportion, which keeps a step's work cubic.
WARY_TUNING(double, kFullBudgetStates, 8);

}  // namespace wary

#endif  // WARY_CORE_MODEL_NOISE_TUNING_H_
