// The critic and actor of a plant with one or two states: units that cover the whole region.

#ifndef WARY_CORE_POLICY_GRID_GRID_PLANNER_H_
#define WARY_CORE_POLICY_GRID_GRID_PLANNER_H_

#include <memory>

#include "core/policy/planner/planner.h"

namespace wary {

// Each step visits some units in turn, and gives each its targets from Theorems 2 and 1, with the
// action sought over its whole range.
std::unique_ptr<Planner> MakeGridPlanner(const World& world);

}  // namespace wary

#endif  // WARY_CORE_POLICY_GRID_GRID_PLANNER_H_
