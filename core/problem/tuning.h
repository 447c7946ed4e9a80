// The tuning constants that models and policies share.

#ifndef WARY_CORE_PROBLEM_TUNING_H_
#define WARY_CORE_PROBLEM_TUNING_H_

#include "core/base/tuning.h"

namespace wary {

// Variances. Three deviations: an effect or a difference this large is clear of chance. No one step
// counts for more in a sum, so that a spike decides nothing.
WARY_TUNING(double, kClearOfChance, 9);
// Steps for each weight of an affine model's row, during which a model is young: it changes too
// much with each step to be answered from first, or to call a weight zero. A guess is worth as
// many.
WARY_TUNING(int, kYouthPerWeight, 7);
// Scales per scale, squared. The prior variance of a slope that could be anything. It is wide
// because a scale promises only that a probe is harmless.
WARY_TUNING(double, kUnknownSlopeVariance, 6);
// Scales. The half range of an action that lacks a limit.
WARY_TUNING(double, kUnlimitedRadius, 4);
// Half ranges within which two values count as one: a terminal state and its neighbours, a steady
// state at a limit and the zone around it, or a small action and 0, where its sign is smoothed.
WARY_TUNING(double, kSamePlace, 0.04);
// Steps that a loop may take to settle. A costless state that is slower, or goes its own way, is
// taken to stay where it is, and a planner takes a steeper critic for a poor model's.
WARY_TUNING(double, kLongestSettling, 100);

// Share of the RBF networks' effort that is left after each step that teaches nothing new.
WARY_TUNING(double, kEffortFade, 0.993);
// Share that is spent even so, since the noise and the length scales still move.
WARY_TUNING(double, kLeastEffort, 0.12);
// Steps' budgets that they get at the end of a log, enough for lengths and values to settle.
// An error model gets as many sweeps times features, and is then within a few percent of its fit.
WARY_TUNING(int, kConvergingSteps, 400);

}  // namespace wary

#endif  // WARY_CORE_PROBLEM_TUNING_H_
