// The tuning constants of the model with memory. Signals are in scales.

#ifndef WARY_CORE_MODEL_MEMORY_TUNING_H_
#define WARY_CORE_MODEL_MEMORY_TUNING_H_

#include "core/algebra.h"
#include "core/base/tuning.h"

namespace wary {

// Steps: the time constant of the fastest bank of Laguerre filters. With kBankRatio between one
// bank and the next, four banks cover 10 to 150 samples per time constant.
WARY_TUNING(double, kFastestBank, 2);
WARY_TUNING(double, kBankRatio, 3);  // A ratio.
// Filters on each reading and each action: enough for inverse responses and 150 steps of dead time.
WARY_TUNING(Index, kReadingFilters, 8);
WARY_TUNING(Index, kActionFilters, 14);
// Filters in the shorter of the two chains on a reading that compete, and in the scout's chains:
// the latest change, and one filter behind it.
WARY_TUNING(Index, kFewFilters, 2);
// Scales²: the prior precision of the readings' weights, and the prior sum of squared residuals,
// which keeps a few quantised readings from fitting exactly. Both follow the noise once it is
// known.
WARY_TUNING(double, kReadingPrior, 0.01);
// Share of the energy in each of a disturbance's filters that is taken to be noise.
WARY_TUNING(double, kDisturbanceBlur, 3e-3);
// Steps per weight of a row within which an effect counts as immediate. Later, spells are too long.
WARY_TUNING(Index, kPromptSteps, 4);
// Steps. Until then the noise is taken to be at least about a tenth of a scale.
WARY_TUNING(double, kNoiseKnownAfter, 100);
// Steps that a rehearsed load is followed for, and the distance in scales beyond which they count
// for less. One that is cut short teaches that a rise speeds up for ever.
WARY_TUNING(Index, kLoadSteps, 400);
WARY_TUNING(double, kLoadReach, 10);
// Nats of proof that the actions matter, at which a rehearsed load counts as much as a real one.
// Counted fully on less, it drowns the steps that show the actions' effect.
WARY_TUNING(double, kLoadProof, 200);
// Nats per step and reading by which a slower bank may trail the best, and still be chosen for a
// plan with bands or prices. `building` pays 10% more without it.
WARY_TUNING(double, kFarTolerance, 0.04);

// Nats: the lead in evidence that counts as proof. With less, loops close on chance.
WARY_TUNING(double, kProof, 8);
// Scales of change in a step beyond which a step counts for less. The steps of a runaway would
// otherwise outweigh all others, and they are the noisiest.
WARY_TUNING(double, kWildMotion, 20);
// Steps over which residuals are tested against past actions.
WARY_TUNING(double, kResidualWindow, 100);
// Deviations by which noise must grow with an action before that is believed.
WARY_TUNING(double, kClearActionNoise, 3);
// Steps before that is first judged. A loop that ignores such noise for long can run away.
WARY_TUNING(double, kLeastNoiseSteps, 20);

}  // namespace wary

#endif  // WARY_CORE_MODEL_MEMORY_TUNING_H_
