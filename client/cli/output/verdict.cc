#include "client/cli/output/verdict.h"

namespace wary::cli {

Verdict VerdictOn(Mode mode, Condition condition) {
  const bool watching = mode == Mode::kWatch;
  const auto wait = [&](std::string_view in_control, std::string_view reason) -> Verdict {
    return {"wait", watching ? "Not ready to hand over" : in_control, reason};
  };
  const auto alarm = [&](std::string_view in_control, std::string_view reason) -> Verdict {
    return {"bad", watching ? "Do not hand over" : in_control, reason};
  };
  switch (condition) {
    case Condition::kNominal:
      if (!watching) return {"good", "In control", "The plant does what the model predicts."};
      return {"good", "Ready to hand over",
              "The model has been learned, and a policy stabilises it. First check the responses "
              "below against what you know of the plant."};
    case Condition::kLearning:
      return wait(mode == Mode::kFrozen ? "Frozen, and unsure" : "Still learning",
                  "The model cannot yet be relied on.");
    case Condition::kSaturated:
      return wait("Held by a limit", "The action that Wary wants is beyond its own limit or rate.");
    case Condition::kCannotBeStabilised:
      return alarm("Take the plant back", "No gain stabilises the plant as learned so far.");
    case Condition::kPlantChanged:
      return alarm("Look for a fault", "The plant has changed.");
    case Condition::kOutOfRegion:
      return alarm("Take the plant back", "A reading is outside its range.");
    case Condition::kSensorFault:
      return alarm("Check the sensors", "A reading is stuck or missing.");
    case Condition::kLimitAtRisk:
      return alarm("A limit is at risk", "A state may cross its limit, whatever Wary does.");
    case Condition::kPoorControl:
      return alarm("Take the plant back", "The loop does far worse than its model promises.");
  }
  return kSessionGone;
}

}  // namespace wary::cli
