// A session's model and policy with memory, and when they answer in place of those without.

#ifndef WARY_CORE_RUNTIME_MEMORY_LEARNER_H_
#define WARY_CORE_RUNTIME_MEMORY_LEARNER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "core/controller.h"
#include "core/model/memory/memory_model.h"
#include "core/model/model.h"
#include "core/policy/memory/held_probe.h"
#include "core/policy/memory/memory_policy.h"
#include "core/policy/policy.h"

namespace wary {

// Who gives the plant its actions.
enum class Driver : std::uint8_t {
  kWary,
  kGuided,  // Wary, from a gain or a model that the user gave.
  kOther,   // Another controller, now or in a log.
  kFrozen,
};

// How the model with memory has fared against the one in charge.
struct Rivalry {
  double lead = 0;         // In nats of predictive likelihood.
  bool nonlinear = false;  // The one in charge is.
  bool favoured = false;   // It is likely right, so it gets no step test.
  bool unclear = false;    // The model without memory is unsure of every action's effect.
  double toll = 0;         // Nats per step that a past must gain to be worth trying.
};

// They start as a rival, and lead once the evidence says that the past matters, until it says
// otherwise. A plant that hardly moves in a step and shows no immediate response gets a step test
// first. Calls mean what Learner's do.
//
// Keeps a reference to the Problem. Not thread-safe. Allocates as Allocation says.
class MemoryLearner final : public Predictor {
 public:
  MemoryLearner(const Problem& problem, std::uint64_t seed, Allocation allocation);

  bool leads() const { return role_ != Role::kRival; }
  bool in_step_test() const { return role_ == Role::kStepTest; }
  // Whether nothing here stands against calling the session nominal.
  bool Content() const;
  // Whether an error of over a scale has lasted far longer than the policy should let it.
  bool BreaksPromise() const;
  // Whether the plant has left a setpoint that it was holding. Until it is back, nothing tells a
  // load from an actuator that has stopped.
  bool strayed() const { return role_ == Role::kControl && off_ && calm_for_ > kResidualWindow; }
  // Whether this policy has held the plant for as long as its model took to learn.
  bool has_held() const { return held_for_ >= closed_at_; }
  // Whether recent residuals show something that the model in charge misses.
  bool misfit() const { return misfit_; }
  // Whether the very next reading shows as much of the actions' effect as all later ones add up to.
  // Half will do where there are more readings than actions.
  bool answers_at_once() const { return answers_at_once_; }
  // Whether a model without memory is known to be wrong, so that its surprises mean little.
  bool past_matters() const { return past_matters_; }
  // False while all evidence came from another controller that added no dither.
  bool excited() const { return excited_; }
  const Scout& scout() const { return scout_; }
  bool started() const { return scout_.history().size() > 0; }
  bool fitted() const { return awake_ && model().fitted(); }
  // These need fitted().
  MemoryModel& model() { return networks_->model; }
  const MemoryModel& model() const { return networks_->model; }
  const MemoryPolicy& policy() const { return networks_->policy; }

  // The Problem's free action is now what was applied before the first sample.
  void TellFirstAction();
  void Add(const Sample& sample, Driver driver);
  void Shift(const Vector& readings);  // As Bank's.
  // Does whatever fit or test is due.
  void Rehearse(Rivalry rivalry);
  bool CanRehearseLater() const;
  void AllowGrowth(bool allowed) { may_wake_ = allowed; }  // As Controller's.
  // Fits now.
  void Converge(Rivalry rivalry);
  // The setpoint moved.
  void Retarget() {
    off_for_ = 0;
    calm_for_ = 0;
  }
  // The Problem's weights or rates changed.
  void Reweigh();
  // Another model has proved better.
  void Yield() {
    role_ = Role::kRival;
    opening_ = misfit_ = false;
    responds_ = true;
  }
  // The plant changed, as the model in charge found.
  void Forget(std::int64_t recent_steps);
  // How many steps ago the plant changed, if this found that it did since the last call.
  std::optional<std::int64_t> TakeChange() { return std::exchange(change_, std::nullopt); }

  // Holds another policy's action near rest while no action has shown any effect. With a lag or a
  // dead time its first models are plain wrong, and only look right.
  void Restrain(double reaches, Vector& action) const;

  // The rest need leads(), or for Predict() a fitted model.
  void Predict(VectorView state, VectorView action, Prediction& prediction) override {
    model().Predict(state, action, prediction);
  }
  void Follow(VectorView state);
  void Decide(VectorView state, VectorView lower, VectorView upper, Decision& decision);
  // Adds `share` of the probe to a decision that is about to be sent.
  void Probe(double share, VectorView lower, VectorView upper, Decision& decision);
  // Needs feedback: not in_step_test().
  void Describe(VectorView state, Outlook& outlook) { networks_->policy.Describe(state, outlook); }
  // After Follow(): the plant is off its setpoint by design.
  void Excuse() { error_ = 0; }
  // The response to the latest reading alone. It has no critic's slope.
  Tangent tangent() const;

  void Save(Record& record) const;
  // A session that has run without this part carries on as it was, and starts gathering evidence.
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  enum class Role : std::uint8_t { kRival, kStepTest, kControl };

  struct Networks {
    Networks(const Problem& problem, const Scout& scout)
        : model(problem, scout), policy(problem, model) {}

    MemoryModel model;
    MemoryPolicy policy;
  };

  // The networks run only while the scout gives them a chance.
  void Wake();
  void Sleep();
  void Schedule();
  bool MayLead(const Standings& standings, Rivalry rivalry) const;
  void Fit(Rivalry rivalry);
  // Adopts the winner if the actions are proved to matter, and closes the loop on it if it may.
  void Adopt(const Standings& standings, bool may_lead);
  // The nats by which the scout favours a past. Infinite if the networks must run in any case.
  double ScoutLead(Rivalry rivalry);
  void ChooseOpening(const Standings& standings, bool unclear);
  // An action's mean and deviation over the later half of the history, which must not be empty.
  std::pair<double, double> Lately(Index action) const;
  void CentreStepTest();
  void KeepTestFromLimits(VectorView state);
  void LeaveStepTest();
  void AwaitProof();
  void Close(double odds);
  void Design();
  void DescribeTangent();
  // Whether a policy is stuck without ever having held the plant, so that its proof may be false.
  bool NeverWorked() const;
  // Counts a step under Wary's control by how far off the plant was.
  void TrackError(const Sample& sample);
  void TestResiduals();
  void Restart(std::int64_t recent_steps);

  const Problem& problem_;
  const Allocation allocation_;
  Scout scout_;
  std::unique_ptr<Networks> networks_;
  bool awake_ = false;
  bool may_wake_ = true;
  HeldProbe probe_;

  Role role_ = Role::kRival;
  Driver driver_ = Driver::kWary;
  std::int64_t age_ = 0;  // Samples since the start or the last change of plant.
  std::int64_t fit_at_ = 0;
  std::int64_t test_in_ = 0;
  std::int64_t doubted_ = 0;      // Steps of the opening in which the past showed.
  std::int64_t driven_ = 0;       // Samples in which Wary drove.
  std::int64_t still_steps_ = 0;  // Those in which the plant had hardly moved.
  double closed_at_ = 0;          // The age by which the actions were proved to matter. 0: not yet.
  double first_change_ = 0;       // The size of the very first step, in scales.
  bool opening_ = true;           // No model has yet taken charge on evidence.
  bool responds_ = false;         // The actions have shown an effect within a step.
  bool answers_at_once_ = false;
  std::int64_t tested_for_ = 0;  // Steps of the step test that is running.
  bool tested_ = false;          // The model without memory took over from a long step test.
  bool excited_ = false;
  bool misfit_ = false;
  bool past_matters_ = false;
  std::int64_t suspected_for_ = 0;  // Steps since a first misfit, if that still stands.
  // Between the last two tests an action met a limit, and the error's cost did not fall.
  bool saturated_ = false, stalled_ = false;
  double error_ = 0, tested_error_ = 0;
  // Steps since the error was last within a scale, or halved; and its largest cost since.
  std::int64_t off_for_ = 0;
  double largest_error_ = 0;
  // Steps of this policy within a scale, and pinned without coming nearer.
  double held_for_ = 0, pinned_for_ = 0;
  double patience_ = 1;  // Grows each time that a policy is given up for that.
  bool pinned_ = false;  // The last action was held by a limit or by its reach.
  bool off_ = false;     // By over a scale.
  double calm_for_ = 0;  // Steps within a scale of this setpoint, halved at each return.
  std::optional<std::int64_t> change_;
  // The action stays within `reach_` of `rest_`, which widens as the model grows sure.
  Vector rest_, reach_;
  Vector test_size_;        // Multiplies the step test.
  double tested_from_ = 0;  // The age from which its spells are reckoned.
  double test_error_ = 0;
  bool near_limit_ = false;  // The step test has brought a state there, and turned back.
  Vector steady_point_;

  LocalModel local_;
  Matrix gain_, no_slope_;
  Vector no_bias_, no_pressure_, relative_ignorance_, lower_, upper_;
};

}  // namespace wary

#endif  // WARY_CORE_RUNTIME_MEMORY_LEARNER_H_
