// The grid planner's tuning constants.

#ifndef WARY_CORE_POLICY_GRID_TUNING_H_
#define WARY_CORE_POLICY_GRID_TUNING_H_

#include <cstdint>

#include "core/base/tuning.h"

namespace wary {

// Cells across each range at the even spacing, with two states and with one.
WARY_TUNING(int, kCells, 32);
WARY_TUNING(int, kCellsOfOneState, 150);
// Share of that spacing at the setpoint, and each cell's multiple of the last: `van-der-pol` costs
// 2% more on an even grid.
WARY_TUNING(double, kFinestCell, 0.3);
WARY_TUNING(double, kCellWidening, 1.15);
// Multiples of the lesser secant, and of the secants' least rise, that a costate may reach.
WARY_TUNING(double, kSecantLimit, 1.5);
WARY_TUNING(double, kConvexityLimit, 0.7);

// Units visited in a step at full effort: the planner's budget.
WARY_TUNING(double, kVisitsPerStep, 200);
// Steps' cost at which values start, since they fall in far fewer sweeps than they rise.
WARY_TUNING(double, kFirstSteps, 100);
// Steps that they then wait for the model. Both are worth 3% to `pendulum` after one episode.
WARY_TUNING(std::int64_t, kLeastAge, 8);
// Share of an update that may be taken to return from the unit's own cell, for slow plants.
WARY_TUNING(double, kLargestSelfWeight, 0.9);

// Intervals of each action's range that a decision tries. A Newton step may cross one.
WARY_TUNING(int, kIntervals, 8);
// Steps that it then rehearses, and for how many it holds a limit. Worth 3% to `pendulum`.
WARY_TUNING(int, kRolloutSteps, 30);
WARY_TUNING(int, kHeldSteps, 4);
// Share of the cost that holding a limit must save.
WARY_TUNING(double, kClearGain, 0.002);
// Cells. More noise than this would knock the plant off what a rollout finds.
WARY_TUNING(double, kRolloutNoise, 0.015);

}  // namespace wary

#endif  // WARY_CORE_POLICY_GRID_TUNING_H_
