// The tuning constants of a session as a whole. Signals are in scales.

#ifndef WARY_CORE_RUNTIME_TUNING_H_
#define WARY_CORE_RUNTIME_TUNING_H_

#include <cstdint>

#include "core/base/tuning.h"

namespace wary {

// Above this share of ignorance in the predicted variance, a session is still learning.
WARY_TUNING(double, kStillLearning, 0.05);
// Or while the variance of some action's learned effect is this share of its square.
WARY_TUNING(double, kStillInDoubt, 0.1);
// Or, with memory, while ignorance would add this share to the noise in closed loop.
WARY_TUNING(double, kTrustedIgnorance, 0.05);
// The least share of an action's changes that must be dither, when another controller drives.
WARY_TUNING(double, kLeastDither, 0.01);

// Nats by which a model with memory must outdo an RBF model in charge, which is slow to learn, and
// by which the affine model must outdo one with memory.
WARY_TUNING(double, kComeback, 50);
// How many times more the past must explain than the levels would add to it, where they may be
// tied. A model of changes misses such ties, and cannot fly `quadrotor`.
WARY_TUNING(double, kPastOverLevels, 8);
// Nats per step that it must also gain in foresight there while a path is followed, whose moves are
// too alike to teach it. It gains 1.2 on `quadrotor` by filtering the sensors alone.
WARY_TUNING(double, kPathToll, 1.6);
// Steps. A memory is fitted each time its evidence has grown by a tenth, and at least this often.
WARY_TUNING(std::int64_t, kLongestBetweenFits, 5000);
// Steps between tests of its residuals, each of which costs a tenth of a fit.
WARY_TUNING(std::int64_t, kStepsBetweenTests, 8);
// Nats: a lead in evidence that is worth a closer look.
WARY_TUNING(double, kHint, 2);
// A plant gets a step test if no action shows an effect at once, and its readings move by less than
// this many scales in a step.
WARY_TUNING(double, kSluggish, 0.5);
// Steps. A lively plant that has proved nothing by then is left to the model without memory.
WARY_TUNING(std::int64_t, kLongestStepTest, 1200);
// Steps that a spell of a step test loses for each in which it does harm. `building` is cold
// without it.
WARY_TUNING(double, kHarmfulSpellHaste, 3);
// Scales from a limit at which a step test turns back.
WARY_TUNING(double, kTestClearance, 1.5);
// In ages at which the loop closed: a younger model with memory is neither dropped nor doubted.
WARY_TUNING(double, kYieldAfter, 4);
// Scales that an action may stray for each deviation by which a young model knows its effect.
WARY_TUNING(double, kReachPerDeviation, 0.5);
// Steps in which the reach of an unproved model without memory doubles.
WARY_TUNING(double, kReachDoubling, 8);
// Nats for the past that start a step test even on a lively plant.
WARY_TUNING(double, kPastLead, 5);
// The share of the actions' effect, in squares, that a model must miss to be unfit, and for the
// plant to count as changed; and the nats that the second needs.
WARY_TUNING(double, kMisfitSize, 0.05);
WARY_TUNING(double, kChangeSize, 0.5);
WARY_TUNING(double, kChangeProof, 16);
// Squared deviations beyond which a step's weight falls, for a model with memory. Loads must count.
WARY_TUNING(double, kWildStep, 1000);

// The user's own gains.

// Share of ignorance in the predicted variance below which the starting gain no longer drives.
WARY_TUNING(double, kInformed, 0.1);
// Share of the way from a bound to the setpoint at which the fallback hands back, so as not to
// chatter.
WARY_TUNING(double, kHandBack, 0.2);
// Steps in which the gap to another controller's last action closes, after a takeover.
WARY_TUNING(double, kTakeoverSteps, 12);

// Finding unset scales.

// Scales. A typical change between these suits the priors, so an unset scale stays 1.
WARY_TUNING(double, kLeastChange, 1e-3);
WARY_TUNING(double, kLargestChange, 3);
// Scales. What any other is made: a scale that is too large is far safer than one too small.
WARY_TUNING(double, kUsualChange, 0.3);
// Scales. The same least size for the moves of a watched action, which the probe will follow.
WARY_TUNING(double, kLeastMove, 0.03);
// Steps in which a state is taken to cover its distance from the setpoint.
WARY_TUNING(double, kStepsToSetpoint, 30);
// The first size at which an action without a scale is tried, and each trial's multiple of the
// last. Smaller ones are gentler, but leave an unstable plant alone for longer.
WARY_TUNING(double, kFirstTrial, 1e-5);
WARY_TUNING(double, kTrialGrowth, 10);
// Steps that a trial above 1 lasts before it grows: longer than any dead time.
WARY_TUNING(int, kBoldTrialSteps, 160);
// Multiples of the largest change before any trial at which an effect shows.
WARY_TUNING(double, kClearEffect, 5);

}  // namespace wary

#endif  // WARY_CORE_RUNTIME_TUNING_H_
