// The grid planner's tuning constants.

#ifndef WARY_CORE_POLICY_GRID_TUNING_H_
#define WARY_CORE_POLICY_GRID_TUNING_H_

#include "core/base/tuning.h"
#include "core/policy/planner/tuning.h"

namespace wary {

// Cells across each range at the even spacing. A single state has one for each visit of a step.
WARY_TUNING(int, kCells, 32);
// Share of that spacing at the setpoint, and each cell's multiple of the last: `van-der-pol` costs
// 2% more on an even grid.
WARY_TUNING(double, kFinestCell, 0.3);
WARY_TUNING(double, kCellWidening, 1.15);
// Multiples of a quadratic's costate, on the same secants, that a unit's may reach.
WARY_TUNING(double, kSecantLimit, 1.5);

// Units visited in a step at full effort: the planner's budget.
WARY_TUNING(int, kVisitsPerStep, 200);
// Share of the least value that each sweep takes off all of them. A sweep can stand for several
// steps, and a slow cell counts it ten times, so from 0.14 the values swing.
WARY_TUNING(double, kLevelFade, 0.1);
// Share of an update that may be taken to return from the unit's own cell, for slow plants.
WARY_TUNING(double, kLargestSelfWeight, 0.9);

// Intervals of each action's range that a decision tries. A Newton step may cross one.
WARY_TUNING(int, kIntervals, 8);
// Steps for which its rehearsal holds a limit. Worth 3% to `pendulum`.
WARY_TUNING(int, kHeldSteps, 4);
// Cells. More noise than this would knock the plant off what a rollout finds.
WARY_TUNING(double, kRolloutNoise, 0.015);

}  // namespace wary

#endif  // WARY_CORE_POLICY_GRID_TUNING_H_
