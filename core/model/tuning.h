// The tuning constants of the contest between two models.

#ifndef WARY_CORE_MODEL_TUNING_H_
#define WARY_CORE_MODEL_TUNING_H_

#include <cstdint>

#include "core/base/tuning.h"

namespace wary {

// Nats per state by which a challenger must lead. A needless handover is dear to a plant with many
// weights to estimate, and twice as dear while it is young.
WARY_TUNING(double, kConvincingPerState, 3);
// Nats that one step can give or take.
WARY_TUNING(double, kLargestLead, 2);
// Steps that it takes to judge an error model: against its own errors, or against another, from
// which it differs mostly by its prior until then.
// The challenger's policy is worth asking after a quarter of that.
WARY_TUNING(std::int64_t, kNoiseYouth, 200);
// Variances. A fault makes both models wrong, and then the vaguer one wins without being the
// better. So a step that the challenger misses by this much does not count.
WARY_TUNING(double, kBothWrong, 9);
// Nats by which the challenger starts behind after a change of plant. That wears off in its youth.
WARY_TUNING(double, kHandicap, 20);

}  // namespace wary

#endif  // WARY_CORE_MODEL_TUNING_H_
