// Lets the affine networks run a session until the plant shows that it needs more.

#ifndef WARY_CORE_RUNTIME_RBF_HANDOVER_H_
#define WARY_CORE_RUNTIME_RBF_HANDOVER_H_

#include <memory>

#include "core/model/learner.h"
#include "core/problem/problem.h"

namespace wary {

// Both learners learn every step, and each predicts it first. `linear` answers until `nonlinear`
// has predicted clearly better, and is then dropped for good. So giving a linear plant ranges costs
// it nothing, at start-up least of all, when few weights are far safer than many. Before that,
// `nonlinear` decides only where a limit holds the linear action back.
std::unique_ptr<Learner> MakeHandover(const Problem& problem, std::unique_ptr<Learner> linear,
                                      std::unique_ptr<Learner> nonlinear);

}  // namespace wary

#endif  // WARY_CORE_RUNTIME_RBF_HANDOVER_H_
