// The tuning constants of the stored steps and their weights.

#ifndef WARY_CORE_EVIDENCE_TUNING_H_
#define WARY_CORE_EVIDENCE_TUNING_H_

#include "core/base/tuning.h"
#include "core/problem/tuning.h"

namespace wary {

// Variances. Six deviations: an error up to this is noise, however heavy its tails.
WARY_TUNING(double, kGrossSurprise, 36);
// Variances, that an outlier counts as. Noise grows to include them if over a fifth of steps are.
WARY_TUNING(double, kOutlierCharge, 5);
// Share of a step's predicted variance. If ignorance is more than this, the step is on new ground.
WARY_TUNING(double, kNovelLeverage, 0.2);

// Share of its size by which a guessed weight, or one held through a change of plant, may be off.
WARY_TUNING(double, kBelievedWeightError, 0.3);
// Share of a step's change. A plant that differs by less is not worth starting afresh.
// A length scale moves by at least this share, so that it can follow new steps.
WARY_TUNING(double, kSlightChange, 0.02);

// Share of a log's later steps that may be learned for being new, which bounds its time.
WARY_TUNING(double, kSkimmedShare, 0.01);
// Steps in a row that are enough to judge an alarm by.
WARY_TUNING(int, kFewestJudged, 16);
// Half ranges, squared. Steps further than this from all older ones cannot contradict them: a plant
// that has only been at rest gives no measure of its curves.
WARY_TUNING(double, kFamiliarGap, 0.1);

}  // namespace wary

#endif  // WARY_CORE_EVIDENCE_TUNING_H_
