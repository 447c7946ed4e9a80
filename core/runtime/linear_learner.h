// The five networks on an affine basis (section 4 of the paper).

#ifndef WARY_CORE_RUNTIME_LINEAR_LEARNER_H_
#define WARY_CORE_RUNTIME_LINEAR_LEARNER_H_

#include <memory>

#include "core/model/learner.h"
#include "core/problem/problem.h"

namespace wary {

std::unique_ptr<Learner> MakeLinearLearner(const Problem& problem);

}  // namespace wary

#endif  // WARY_CORE_RUNTIME_LINEAR_LEARNER_H_
