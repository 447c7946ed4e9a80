// The policy of a nonlinear plant: a regulator near the steady state, and a planner farther out.

#ifndef WARY_CORE_POLICY_PLANNER_PLANNED_POLICY_H_
#define WARY_CORE_POLICY_PLANNER_PLANNED_POLICY_H_

#include <memory>

#include "core/model/model.h"
#include "core/policy/planner/planner.h"
#include "core/policy/policy.h"
#include "core/problem/problem.h"

namespace wary {

using MakePlanner = std::unique_ptr<Planner> (*)(const World& world);

// Every state must have a range.
std::unique_ptr<Policy> MakePlannedPolicy(const Problem& problem, Model& model, MakePlanner make);

}  // namespace wary

#endif  // WARY_CORE_POLICY_PLANNER_PLANNED_POLICY_H_
