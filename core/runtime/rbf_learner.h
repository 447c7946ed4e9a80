// The five networks on Gaussian units beside an affine part: the paper's general case.

#ifndef WARY_CORE_RUNTIME_RBF_LEARNER_H_
#define WARY_CORE_RUNTIME_RBF_LEARNER_H_

#include <memory>

#include "core/model/learner.h"
#include "core/problem/problem.h"

namespace wary {

// Every state must have a range.
std::unique_ptr<Learner> MakeRbfLearner(const Problem& problem);

}  // namespace wary

#endif  // WARY_CORE_RUNTIME_RBF_LEARNER_H_
