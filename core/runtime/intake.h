// The way in for a reading, live or from a log: estimate, learn, then watch for a change.

#ifndef WARY_CORE_RUNTIME_INTAKE_H_
#define WARY_CORE_RUNTIME_INTAKE_H_

#include <cstdint>
#include <span>

#include "core/estimate/estimator.h"
#include "core/estimate/monitor.h"
#include "core/runtime/actuator.h"
#include "core/runtime/learner.h"

namespace wary {

struct Arrival {
  const Vector& reading;  // In Problem's coordinates.
  std::span<const std::int32_t> missing;
  Driver driver;
  // Of the same episode, since the last reading. The commands have lost track of them.
  std::int64_t lost_steps = 0;
  // If the step holds no surprise, learning from it may be left to CatchUp().
  bool can_wait = false;
};

// Keeps a reference to the Problem. Not thread-safe. Allocates only on construction.
class Intake {
 public:
  explicit Intake(const Problem& problem);

  Estimator& estimator() { return estimator_; }
  Monitor& monitor() { return monitor_; }

  // The command that the next reading will answer, as the learner's model sees it.
  static const Vector& Acting(const Actuator& commands, const Learner& learner) {
    return learner.remembers() ? commands.command(0) : commands.acting();
  }
  // Whether the next reading follows from the last by known commands.
  static bool Follows(const Actuator& commands, const Learner& learner) {
    return learner.remembers() ? commands.latest_is_known() : commands.acting_is_known();
  }

  // `expected` is the learner's prediction from the estimator's reading, under Acting().
  DataFault Take(const Arrival& arrival, const Actuator& commands, const Prediction& expected,
                 Learner& learner);
  // Learns from a step that was left for later, and must come before any call that changes or saves
  // the learner or this. Returns whether predictions made meanwhile no longer stand.
  bool CatchUp(Learner& learner);

  // Save() follows the learner's and the actuator's.
  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  // All that learning from the latest reading needs, beside the estimator.
  struct Step {
    Vector sent, acting;  // The latest command before it, and the one that the delay says acted.
    Prediction expected;
    Driver driver = Driver::kWary;
    std::int64_t lost_steps = 0;
    bool sent_is_known = false, acting_is_known = false;
    bool follows = false;
  };

  // Whether the answer would be much the same with the latest step learned as without.
  bool Ordinary() const;
  // Each returns false if the step could not be learned.
  bool Learn(Learner& learner);
  bool LearnTransition(const Transition& transition, Learner& learner);
  void WatchForChange(const Transition& transition, Learner& learner);
  void LearnMemory(Learner& learner);
  // Whether this reading carries on from the last, for the model with memory.
  bool Joins(Learner& learner);
  // Gives the model with memory the reading before this one, which this one has now vouched for.
  void Remember(Learner& learner);
  // What the step to this reading is worth to that model.
  double Weigh(bool remembers);

  const Problem& problem_;
  Estimator estimator_;
  Monitor monitor_;
  Step step_;
  bool behind_ = false;   // That step is still to be learned.
  bool alarmed_ = false;  // By that step.
  bool started_ = false;
  ModelKind foresaw_ = ModelKind::kAffine;  // The model that foresaw the latest reading.
  // Of the latest reading, as a Sample.
  double weight_ = 0;
  bool read_ = false;  // The step to it was read in full.
  bool restart_ = true;
  double warming_ = 0;  // Steps until the filters can be trusted again after a break.
  // The mean logarithm of the noise that a model without memory predicts, and over how many steps.
  Eigen::ArrayXd usual_log_noise_;
  double weighed_ = 0;

  Prediction headed_;
  Vector offset_, state_;
};

}  // namespace wary

#endif  // WARY_CORE_RUNTIME_INTAKE_H_
