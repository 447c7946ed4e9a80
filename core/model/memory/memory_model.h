// The forward model of a plant whose readings are not its whole state. Only the readings' next
// change is learned, on the filters of a Past, whose own rows are known. Regressing changes on
// changes builds in an integrator: a load is then a few large residuals, and leaves no offset.

#ifndef WARY_CORE_MODEL_MEMORY_MEMORY_MODEL_H_
#define WARY_CORE_MODEL_MEMORY_MEMORY_MODEL_H_

#include <array>
#include <optional>
#include <vector>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/model/memory/action_noise.h"
#include "core/model/memory/bank.h"
#include "core/model/memory/history.h"
#include "core/model/memory/residual_test.h"
#include "core/model/memory/scout.h"
#include "core/model/memory/selection.h"
#include "core/problem/local.h"
#include "core/problem/problem.h"

namespace wary {

// Whether a session of these sizes can have memory.
inline bool CanRemember(const Problem& problem) {
  return problem.states() <= kMaxMemoryStates && problem.actions() <= kMaxMemoryActions;
}

// Of each of its banks.
BankShape FullShape(const Problem& problem);

// Keeps references to its arguments. Not thread-safe. Allocates only on construction.
class MemoryModel {
 public:
  MemoryModel(const Problem& problem, const Scout& scout);

  // Forgets all else, and starts from the scout's history. Unless that says how the plant began,
  // a set of banks races for each Start. Comes before any call but Load() and Transfer().
  void Begin();
  // Before the scout takes the same sample. A `frozen` model is tested by it, and learns nothing.
  void Add(const Sample& sample, bool frozen);
  void Shift(const Vector& readings);  // As Bank's.
  double steps() const { return banks_[first_].steps(); }

  // Scores every bank and order.
  Standings Compare();
  // Adopts the winner on changes of the last Compare(), having let it rehearse a load. With
  // `best_forecasts`, predictions also draw on a model of plain delays and levels, as suits a plant
  // that Wary does not drive. Returns false if that would not be finite.
  bool Adopt(bool best_forecasts, std::optional<Index> only_bank = {});
  // Adopts the model that no reading changes, which cannot be confidently wrong.
  void AdoptStillness();
  bool fitted() const { return fitted_; }
  double Excitation();

  // Keeps only the evidence that the scout's history still owns.
  void Forget();
  // Makes all evidence so far count for this share.
  void Discount(double share);
  // Call every `interval` steps. Must be fitted, as for all below.
  Misfit TestResiduals(double interval) { return test_.Judge(interval, fit_, selector_, spare_); }

  void RestartTest() { test_.Clear(banks_[bank_].past()); }

  // The adopted model, and the filters that it reads as of the last sample.
  const MemoryFit& fit() const { return fit_; }
  const Past& past() const { return supposed_steps_ > 0 ? supposed_ : banks_[bank_].past(); }
  const ActionNoise& action_noise() const { return action_noise_; }
  // Of each action: the square of its effect over its variance, at the horizon where that is most.
  const Vector& clarity() const { return clarity_; }
  // The model that predicts, and its filters.
  const MemoryFit& forecaster() const { return own_forecaster_ ? forecaster_ : fit_; }
  const Past& forecaster_past() const {
    return supposed_steps_ > 0 ? supposed_forecaster_ : banks_[forecaster_bank_].past();
  }

  // As Predictor's, where `state` is the reading after the last sample.
  void Predict(VectorView state, VectorView action, Prediction& prediction);
  // Carries the past on by a step that has not been added, until Withdraw().
  void Suppose(VectorView state, VectorView action);
  void Withdraw() { supposed_steps_ = 0; }
  // Sets `past` to `from` carried on to this reading, and to the Problem's disturbances.
  void See(const Past& from, VectorView reading, Past& past) const;

  void Save(Record::Memory& saved) const;
  // Returns whether the bank that the policy reads is back as it was, with a model adopted on it.
  bool Load(const Record::Memory& saved, bool best_forecasts);
  void Transfer(Archive& archive);

 private:
  static constexpr Index kBanks = 5;  // In a set.
  static constexpr Index kStarts = 3;

  void Replay();
  // Scores the adopted model on a sample.
  void Judge(const Sample& sample, bool frozen);
  // Sets `change` to what the fit expects of the next reading. Returns its ignorance, over the
  // noise.
  double Expect(const MemoryFit& fit, const Bank& bank, const Past& from, VectorView state,
                VectorView action, Vector& change);
  void ImagineLoads();
  // Sets moments_ to the bank's, with those of the imagined loads.
  void RehearseLoads(const Bank& bank);
  // Of the set that begins at `first`, the bank to adopt once each has rehearsed its loads.
  Index ChooseBank(Index first);
  // Sets lags_ and clarity_.
  void MeasureActions();
  bool racing() const { return end_ - first_ > kBanks; }
  // Only the set with this bank runs on.
  void EndRace(Index winner);

  const Problem& problem_;
  const Scout& scout_;
  BankShape shape_;
  Index first_ = 0, end_ = kBanks;  // The banks that run.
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
  std::array<Scored, kBanks> rehearsed_;
  Winner on_changes_;
  Structure plain_;  // The likeliest on the first bank of the winner's set, levels included.
  Index supposed_steps_ = 0;
  Past supposed_, supposed_forecaster_, work_;
  MemoryFit spare_;
  Matrix moments_, loads_;
  Eigen::VectorX<Index> load_steps_;
  Vector row_, weighted_, reading_, action_, effect_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_MEMORY_MEMORY_MODEL_H_
