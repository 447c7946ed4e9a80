// Gives any Model measured disturbances. It learns them as inputs that stand before the actions,
// and everyone else sees it under the Problem's present disturbances, as a model of the actions
// alone.

#ifndef WARY_CORE_MODEL_DISTURBED_MODEL_H_
#define WARY_CORE_MODEL_DISTURBED_MODEL_H_

#include <functional>
#include <memory>

#include "core/model/model.h"

namespace wary {

// The model that `make` gives for the Problem that it is passed, which outlives that model. Without
// disturbances that is all.
std::unique_ptr<Model> WithDisturbances(
    const Problem& problem, const std::function<std::unique_ptr<Model>(const Problem&)>& make);

}  // namespace wary

#endif  // WARY_CORE_MODEL_DISTURBED_MODEL_H_
