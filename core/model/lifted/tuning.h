// The tuning constants of the RBF model with memory.

#ifndef WARY_CORE_MODEL_LIFTED_TUNING_H_
#define WARY_CORE_MODEL_LIFTED_TUNING_H_

#include "core/algebra.h"
#include "core/base/tuning.h"

namespace wary {

// Filters on each reading. With two, `blind-cart-pole` takes half as long again to learn.
WARY_TUNING(Index, kLiftedReadingFilters, 3);
// States that a planner gets, if the chains can be cut so far. More did no better on that plant.
WARY_TUNING(Index, kLiftedStates, 12);
// Share of its weight that the level of an action without a target keeps. A hidden load moves the
// level that holds the setpoint, and `neutraliser` is left off it under the whole weight.
WARY_TUNING(double, kLevelShare, 0.01);

}  // namespace wary

#endif  // WARY_CORE_MODEL_LIFTED_TUNING_H_
