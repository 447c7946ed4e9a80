// The critic and actor of a plant with three states or more: units along rehearsed paths.

#ifndef WARY_CORE_POLICY_PATH_PATH_PLANNER_H_
#define WARY_CORE_POLICY_PATH_PATH_PLANNER_H_

#include <memory>

#include "core/policy/planner/planner.h"

namespace wary {

// Decide() lays a path from the state, guided by the last decision's or by the actor, and refines
// it. Rehearsal trains the CriticNetwork. A path is only locally best, so rivals that begin with
// random actions are improved too, and replace those that they beat.
std::unique_ptr<Planner> MakePathPlanner(const World& world);

}  // namespace wary

#endif  // WARY_CORE_POLICY_PATH_PATH_PLANNER_H_
