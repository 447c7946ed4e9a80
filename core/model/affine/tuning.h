// The tuning constants of the affine model. Weights are in scales per scale.

#ifndef WARY_CORE_MODEL_AFFINE_TUNING_H_
#define WARY_CORE_MODEL_AFFINE_TUNING_H_

#include "core/base/tuning.h"
#include "core/evidence/tuning.h"

namespace wary {

// Share of a state that is taken to die away in a step, so that an unexcited one looks stable.
WARY_TUNING(double, kPriorDecay, 0.5);
// The prior variance of a weight on a state, or of an offset. It widens if the data ask for it.
WARY_TUNING(double, kStateWeightVariance, 0.5);
// The variance of a weight that is guessed to be 0, so that the data can still move it.
WARY_TUNING(double, kGuessedZeroVariance, 1e-4);
// Scales. A first reading this far from its target becomes the centre of the basis, unless it leaps
// as far.
WARY_TUNING(double, kFarFromTarget, 30);

// Share of the model's variance that counts as noise, though it is the same at every step: in a
// step's weight, and in the theorems. At 1, start-up costs 3% more.
WARY_TUNING(double, kIgnoranceShare, 0.5);
// Deviations of the model that the theorems add at first, while the noise is unsure too.
// `random-4x2` runs away more often without it.
WARY_TUNING(double, kEarlyIgnorance, 1.2);
// Steps for each weight, until ignorance draws half toward past actions. `random-4x2` needs it too.
WARY_TUNING(double, kPrecedentHalfway, 30);

// Steps over which a state is judged to go its own way.
WARY_TUNING(double, kOutsiderMemory, 30);
// Its errors' changes, in squares, are then below this share of the errors. White ones give 2.
WARY_TUNING(double, kSmoothErrors, 0.7);
// And its own change varies less than this many times as much as the errors do.
WARY_TUNING(double, kUnexplained, 1.5);

}  // namespace wary

#endif  // WARY_CORE_MODEL_AFFINE_TUNING_H_
