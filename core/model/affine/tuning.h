// The tuning constants of the affine model. Weights are in scales per scale.

#ifndef WARY_CORE_MODEL_AFFINE_TUNING_H_
#define WARY_CORE_MODEL_AFFINE_TUNING_H_

#include "core/base/tuning.h"

namespace wary {

// Share of a state that is taken to die away in a step, so that an unexcited one looks stable.
WARY_TUNING(double, kPriorDecay, 0.5);
// The prior variance of a weight on a state, or of an offset. It widens if the data ask for it.
WARY_TUNING(double, kStateWeightVariance, 0.5);
// The same on an action. It is wide because a scale promises only that a probe is harmless.
WARY_TUNING(double, kActionWeightVariance, 6);
// Share of its size by which a guessed weight, or one held through a change of plant, may be off.
WARY_TUNING(double, kBelievedWeightError, 0.3);
// The variance of a weight that is guessed to be 0, so that the data can still move it.
WARY_TUNING(double, kGuessedZeroVariance, 1e-4);
// Steps for each weight, that a guess counts as. It spares a session the timid start.
WARY_TUNING(int, kGuessWorth, 10);
// Steps for each weight, until half trusted to call one zero. Sooner, a dense 20×10 plant loses its
// couplings to the noise.
WARY_TUNING(double, kSparsityHalfway, 7);
// Scales. A first reading this far from its target becomes the centre of the basis, unless it leaps
// as far.
WARY_TUNING(double, kFarFromTarget, 30);

// Share of the model's variance that joins the noise in a step's weight, so that no one early step
// settles a weight. At 1, start-up costs 3% more.
WARY_TUNING(double, kIgnoranceInWeight, 0.5);
// Share of its deviation that ignorance counts as. It is the same at every step, unlike noise.
WARY_TUNING(double, kIgnoranceShare, 0.7);
// What is added to that share at first, while the noise is unsure too. `random-4x2` runs away more
// often without it.
WARY_TUNING(double, kEarlyIgnorance, 1.2);
// Steps for each weight, until ignorance draws half toward past actions. `random-4x2` needs it too.
WARY_TUNING(double, kPrecedentHalfway, 30);

// Steps, over which errors are compared with their predicted size. Chance then moves it by 7%.
WARY_TUNING(double, kSurpriseMemory, 200);
// The ratio, either way, at which an old model's noise is refitted at a young one's pace.
WARY_TUNING(double, kSurpriseTolerance, 1.5);
// Sweeps times features, at the end of a log. It bounds the time that a large plant takes.
WARY_TUNING(int, kConvergingWork, 400);

}  // namespace wary

#endif  // WARY_CORE_MODEL_AFFINE_TUNING_H_
