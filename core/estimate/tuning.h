// The tuning constants of the estimator and the monitor.

#ifndef WARY_CORE_ESTIMATE_TUNING_H_
#define WARY_CORE_ESTIMATE_TUNING_H_

#include <cstdint>

#include "core/base/tuning.h"

namespace wary {

// Squared predicted deviations beyond which a reading is an outlier.
WARY_TUNING(double, kSurprise, 49);
// How many times the predicted variance a step has that starts from an estimate, not a reading.
WARY_TUNING(double, kSlackFromEstimate, 3);
// Outliers of one kind, spikes or kicks, that it takes to forget the other kind.
WARY_TUNING(double, kSpikeMemory, 3);
// Steps for which an estimate can stand in for a reading: at least, and at most.
WARY_TUNING(double, kShortestCoast, 3);
WARY_TUNING(double, kLongestCoast, 12);

// The chance below which a run of equal readings is a stuck sensor.
WARY_TUNING(double, kUnlikelyRun, 1e-4);
// Steps over which a sensor's habits are averaged, and that a state must stay put while others
// move to be taken as constant.
WARY_TUNING(double, kHabitMemory, 500);
// A sensor is noisy if over this share of its changes undo the last one's sign (white noise gives
// 2/3), and it moves in most steps.
WARY_TUNING(double, kNoisyShare, 0.3);
// Scales that an action must travel, or a reading jump, before a quiet sensor's repeats count as
// stuck. Friction gives way sooner.
WARY_TUNING(double, kUnanswered, 5);

// Steps over which the share of ignorance in the predicted variance is averaged.
WARY_TUNING(double, kIgnoranceMemory, 10);
// Steps per weight of a model's row before its errors say anything of change.
WARY_TUNING(std::int64_t, kStepsPerInput, 5);
// Steps over which errors and cost are averaged to call control poor.
WARY_TUNING(double, kPoorMemory, 50);

// Squared deviations: an error counts as at most the first, the second is tolerated in each step,
// and the third is the excess that raises the alarm. So four gross errors close together do.
WARY_TUNING(double, kGrossSquare, 16);
WARY_TUNING(double, kToleratedSquare, 4);
WARY_TUNING(double, kExcessAlarm, 42);
// Steps: the shortest memory of the correlation tests, and the ratio of each to the one before.
WARY_TUNING(double, kShortestMemory, 25);
WARY_TUNING(double, kMemoryRatio, 7.5);
// Squared deviations of a correlation: about one false alarm in a million steps of a small plant.
WARY_TUNING(double, kScoreAlarm, 28);
// Deviations at which errors and features are capped, so that no one step can raise the alarm.
WARY_TUNING(double, kLargestScore, 2.75);

// Steps over which the errors' size, and their shape and coverage, are averaged.
WARY_TUNING(double, kWidthMemory, 300);
WARY_TUNING(double, kStatisticsMemory, 2000);
// Deviations that an interval's end moves on a miss: at first, and in the long run.
WARY_TUNING(double, kFirstQuantileRate, 0.1);
WARY_TUNING(double, kLastQuantileRate, 0.01);
// Errors in a tail that the Gaussian law is worth at first.
WARY_TUNING(double, kTailPrior, 4);

}  // namespace wary

#endif  // WARY_CORE_ESTIMATE_TUNING_H_
