#include "core/api/status.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/runtime/tuning.h"

namespace wary {
namespace {

// The names of the signals that `chosen` picks by index.
template <typename Chosen>
std::string Names(const std::vector<Signal>& signals, Chosen chosen) {
  std::vector<std::string> names;
  for (Index k = 0; k < std::ssize(signals); ++k) {
    if (chosen(k)) names.push_back(absl::StrCat("\"", signals[k].name, "\""));
  }
  return absl::StrJoin(names, ", ");
}

const char* AdviceOn(Condition condition) {
  switch (condition) {
    case Condition::kSaturated:
      return "An action is held by its limit or its max_rate. If that lasts, the setpoint is out "
             "of reach, or the actuator is not working.";
    case Condition::kCannotBeStabilised:
      return "No gain stabilises the plant as learned so far. If that lasts, take the plant back.";
    case Condition::kPlantChanged:
      return "The plant stopped answering its actions as it did, and is being learned again. Look "
             "for a fault.";
    case Condition::kOutOfRegion:
      return "A state is outside its range. Take the plant back, unless the range is too narrow.";
    case Condition::kLimitAtRisk:
      return "No action keeps the chance of crossing a limit within the risk. If that lasts, the "
             "actions are too weak for the limit, or the plant is too noisy to run so near it.";
    case Condition::kPoorControl:
      return "The plant stays far from both its setpoint and its model. Take it back, and look for "
             "a fault, a large disturbance or uneven steps.";
    default:
      return nullptr;
  }
}

bool Unclear(const Learner& learner, Index action) {
  return !(learner.tangent().relative_ignorance(action) <= kStillInDoubt);
}

}  // namespace

Condition Diagnosis::Judge(const Vector& state, bool saturated) const {
  const Monitor& monitor = intake.monitor();
  const Tangent law = learner.tangent();
  if (!intake.estimator().blind() && pilot.supervisor().OutOfRegion(state))
    return Condition::kOutOfRegion;
  if (monitor.plant_changed()) return Condition::kPlantChanged;
  if (law.bounded) return Condition::kCannotBeStabilised;
  if (intake.estimator().sensor_fault()) return Condition::kSensorFault;
  if (pilot.navigator().at_risk()) return Condition::kLimitAtRisk;
  if (monitor.poor_control()) return Condition::kPoorControl;
  if (saturated) return Condition::kSaturated;
  if (learner.memory_answers() && learner.memory()->BreaksPromise()) return Condition::kPoorControl;
  for (Index i = 0; i < state.size(); ++i) {
    if (intake.estimator().Suspect(i)) return Condition::kLearning;
  }
  const bool sure =
      monitor.ignorance() <= kStillLearning && law.relative_ignorance.maxCoeff() <= kStillInDoubt &&
      (learner.memory() == nullptr ||
       (learner.curved_leads() ? learner.memory()->excited() : learner.memory()->Content()));
  return sure ? Condition::kNominal : Condition::kLearning;
}

std::vector<std::string> Diagnosis::Advise(const Config& config, Condition condition) const {
  std::vector<std::string> advice;
  const auto add = [&](const char* before, const std::string& names, const char* after) {
    if (!names.empty()) advice.push_back(absl::StrCat(before, names, after));
  };
  if (const char* text = AdviceOn(condition)) advice.emplace_back(text);
  const Estimator& estimator = intake.estimator();
  add("The reading of ", Names(config.states, [&](Index i) { return estimator.Stuck(i); }),
      " repeats itself exactly, and is not believed. Check the sensor and its wiring.");
  add("The reading of ", Names(config.states, [&](Index i) { return estimator.Suspect(i); }),
      " has lost its usual noise. If it does not move soon, it will count as stuck.");
  add("The reading of ",
      Names(config.states, [&](Index i) { return estimator.Lost(i) && !estimator.Stuck(i); }),
      " has been missing for too long to estimate. Restore it.");
  if (estimator.blind())
    advice.emplace_back("With no reading to believe, the steady action is held.");
  if (condition == Condition::kNominal) return advice;

  const MemoryLearner* const memory = learner.memory();
  if (memory != nullptr && !memory->excited()) {
    advice.emplace_back(
        "The actions so far follow from the readings, so they cannot show what other actions would "
        "do. Add dither: hold each action about one scale up or down, for random spells.");
  } else {
    add("The effect of ", Names(config.actions, [&](Index j) { return Unclear(learner, j); }),
        " is not yet clear of the noise. If that lasts, check that the actuator works, and that a "
        "change of one scale gets past any friction or dead band.");
  }
  const bool heeded = memory != nullptr && !learner.curved_leads();
  if (learner.in_step_test()) {
    advice.emplace_back(
        "A step test is running: the actions go up and down until the readings answer. That takes "
        "the dead time and about two time constants.");
  } else if (heeded && memory->strayed()) {
    advice.emplace_back(
        "Something has pushed the plant off its setpoint. If it does not come back, check that the "
        "actuator works.");
  } else if (heeded && memory->misfit()) {
    advice.emplace_back(
        "Past actions explain errors that the model does not. If that lasts, the plant is too far "
        "from linear here, or its steps are unevenly spaced.");
  }
  if (advice.empty()) {
    advice.emplace_back(
        config.mode == Mode::kFrozen
            ? "The model is still unsure, and a frozen session does not learn."
            : "The model is still unsure. Give it more steps, with the actions moving.");
  }
  return advice;
}

}  // namespace wary
