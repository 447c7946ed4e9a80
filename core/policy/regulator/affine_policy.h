// The policy of a plant that is linear where it runs: a Regulator, and the pace of its rehearsals.

#ifndef WARY_CORE_POLICY_REGULATOR_AFFINE_POLICY_H_
#define WARY_CORE_POLICY_REGULATOR_AFFINE_POLICY_H_

#include <memory>

#include "core/model/model.h"
#include "core/policy/policy.h"
#include "core/problem/problem.h"

namespace wary {

std::unique_ptr<Policy> MakeAffinePolicy(const Problem& problem, Model& model);

}  // namespace wary

#endif  // WARY_CORE_POLICY_REGULATOR_AFFINE_POLICY_H_
