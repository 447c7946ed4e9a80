// A session's condition, and what a user can do about it.

#ifndef WARY_CORE_API_STATUS_H_
#define WARY_CORE_API_STATUS_H_

#include <string>
#include <vector>

#include "core/config.h"
#include "core/runtime/intake.h"
#include "core/runtime/learner.h"
#include "core/runtime/pilot.h"
#include "core/types.h"

namespace wary {

// Reads the parts of one session, and holds nothing of its own.
struct Diagnosis {
  // In this state, where a limit may have held the action back.
  Condition Judge(const Vector& state, bool saturated) const;
  std::vector<std::string> Advise(const Config& config, Condition condition) const;

  Pilot& pilot;
  Intake& intake;
  Learner& learner;
};

}  // namespace wary

#endif  // WARY_CORE_API_STATUS_H_
