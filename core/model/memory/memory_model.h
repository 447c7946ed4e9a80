// The forward model of a plant whose readings are not its whole state. Only the readings' next
// change is learned, on the filters of a Past, whose own rows are known. Regressing changes on
// changes builds in an integrator: a load is then a few large residuals, and leaves no offset.

#ifndef WARY_CORE_MODEL_MEMORY_MEMORY_MODEL_H_
#define WARY_CORE_MODEL_MEMORY_MEMORY_MODEL_H_

#include <optional>
#include <vector>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/model/memory/action_noise.h"
#include "core/model/memory/bank.h"
#include "core/model/memory/history.h"
#include "core/model/memory/residual_test.h"
#include "core/model/memory/selection.h"
#include "core/problem/local.h"
#include "core/problem/problem.h"

namespace wary {

// Whether a session of these sizes can have memory.
inline bool CanRemember(const Problem& problem) {
  return problem.states() <= kMaxMemoryStates && problem.actions() <= kMaxMemoryActions;
}

// The evidence for each kind of model, in nats.
struct Standings {
  Scored memoryless;
  Scored changes;    // With a past, on changes alone.
  double with_past;  // The best with a past, levels or not.
};

// Keeps a reference to the Problem. Not thread-safe. Allocates only on construction, and touches
// most of that only once awake.
class MemoryModel {
 public:
  explicit MemoryModel(const Problem& problem);

  // Says what was applied before the first sample. Unless told, the banks race "at rest under the
  // free action" against "off".
  void TellFirstAction() { told_ = true; }
  // The same for the first sample's own action, as in a log.
  void BeginInMidRun() { mid_run_ = true; }
  // If `frozen`, the sample only moves the filters and tests the model.
  void Add(const Sample& sample, bool frozen);
  void Shift(const Vector& readings);  // As Bank's.
  const History& history() const { return history_; }

  // A small bank always runs, and says cheaply whether the past may matter.
  Standings Scout();
  double scouted_steps() const { return scout_.steps(); }
  // The root mean square of the largest reading's change in a step.
  double Liveliness() const;

  // The full banks run only while awake. They start from the history.
  bool awake() const { return awake_; }
  void Wake();
  void Sleep() { awake_ = fitted_ = false; }
  double steps() const { return banks_.front().steps(); }

  // Scores every bank and order. Must be awake, as for all below.
  Standings Compare();
  // Adopts the winner on changes of the last Compare(), having let it rehearse a load. With
  // `best_forecasts`, predictions come from the likeliest model of all instead, as suits a plant
  // that Wary does not drive. Returns false if that would not be finite.
  bool Adopt(bool best_forecasts, std::optional<Index> only_bank = {});
  // Adopts the model that no reading changes, which cannot be confidently wrong.
  void AdoptStillness();
  bool fitted() const { return fitted_; }
  double Excitation();

  // Drops all evidence but the latest steps'.
  void Forget(Index recent_steps);
  // Makes all evidence so far count for this share.
  void Discount(double share);
  // Call every `interval` steps. Must be fitted, as for all below.
  Misfit TestResiduals(double interval) { return test_.Judge(interval, selector_, spare_); }

  void RestartTest() { test_.Clear(banks_[bank_].past()); }

  // The adopted model, and the filters that it reads as of the last sample.
  const MemoryFit& fit() const { return fit_; }
  const Past& past() const { return supposing_ ? supposed_ : banks_[bank_].past(); }
  const ActionNoise& action_noise() const { return action_noise_; }
  // Of each action: the square of its effect over its variance, at the horizon where that is most.
  const Vector& clarity() const { return clarity_; }
  // The model that predicts, and its filters.
  const MemoryFit& forecaster() const { return own_forecaster_ ? forecaster_ : fit_; }
  const Past& forecaster_past() const {
    return supposing_ ? supposed_forecaster_ : banks_[forecaster_bank_].past();
  }

  // As Predictor's, where `state` is the reading after the last sample.
  void Predict(VectorView state, VectorView action, Prediction& prediction);
  // Carries the past on by a step that has not been added, until Withdraw().
  void Suppose(VectorView state, VectorView action);
  void Withdraw() { supposing_ = false; }
  // Sets `past` to `from` carried on to this reading.
  void See(const Past& from, VectorView reading, Past& past) const;

  void Save(Record::Memory& saved) const;
  // Returns whether the bank that the policy reads is back as it was, with a model adopted on it.
  bool Load(const Record::Memory& saved, bool best_forecasts);
  void Transfer(Archive& archive);

 private:
  static constexpr Index kBanks = 5;

  void Replay(Bank& bank, bool off);
  // Scores the adopted model on a sample.
  void Judge(const Sample& sample, bool frozen);
  // Sets `change` to what the fit expects of the next reading. Returns its ignorance, over the
  // noise.
  double Expect(const MemoryFit& fit, const Bank& bank, const Past& from, VectorView state,
                VectorView action, Vector& change);
  void ImagineLoads();
  // Sets moments_ to the bank's, with those of the imagined loads.
  void RehearseLoads(const Bank& bank);
  // Sets lags_ and clarity_.
  void MeasureActions();
  Index BankCount() const;

  const Problem& problem_;
  BankShape shape_;
  History history_;
  Vector first_action_, off_action_;
  bool told_ = false, mid_run_ = false;
  Bank scout_;
  Selector scout_selector_;

  bool awake_ = false;
  bool racing_ = false;  // The later half of the banks started from "off".
  std::vector<Bank> banks_;
  Selector selector_;

  bool fitted_ = false;
  bool own_forecaster_ = false;
  Index bank_ = 0, forecaster_bank_ = 0;
  MemoryFit fit_, forecaster_;
  Eigen::VectorX<Index> lags_;  // At which each action shows most in the prediction.
  Vector clarity_;

  ActionNoise action_noise_;
  ResidualTest test_;

  struct Winner {
    Index bank = 0;
    Scored scored;
  };
  Winner on_changes_, of_all_;
  bool supposing_ = false;
  Past supposed_, supposed_forecaster_, work_;
  MemoryFit spare_, scouted_;
  Matrix moments_, loads_;
  Eigen::VectorX<Index> load_steps_;
  Vector row_, weighted_, reading_, action_, effect_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_MEMORY_MEMORY_MODEL_H_
