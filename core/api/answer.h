// Puts a decision and its prediction into the user's units.

#ifndef WARY_CORE_API_ANSWER_H_
#define WARY_CORE_API_ANSWER_H_

#include "core/archive.h"
#include "core/controller.h"
#include "core/estimate/calibration.h"
#include "core/policy/policy.h"
#include "core/problem/problem.h"
#include "core/runtime/units.h"

namespace wary {

// Zeros, of the problem's sizes.
Answer BlankAnswer(const Problem& problem);

// Fills all the values but the action. The answer must have its sizes, so nothing is allocated.
void FillAnswer(const Decision& decision, const Prediction& prediction,
                const Calibration& calibration, const Problem& problem, const Units& units,
                Answer& answer);

void TransferAnswer(Archive& archive, Answer& answer);

}  // namespace wary

#endif  // WARY_CORE_API_ANSWER_H_
