#include "core/model/memory/memory_model.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <string>

#include "core/linalg/product.h"
#include "core/model/memory/tuning.h"

namespace wary {
namespace {

// A large plant gets fewer filters in proportion, so that its design is at most 128 states wide.
constexpr Index kMostFilters = 104;
// In scales. An unstable plant's load is left here, well short of swamping the sums' precision.
constexpr double kFarthestLoad = 1e4;

}  // namespace

BankShape FullShape(const Problem& problem) {
  const Index n = problem.states();
  const Index m = problem.actions();
  const Index wanted =
      std::max(kReadingFilters * (n + problem.disturbances()) + kActionFilters * m, kMostFilters);
  return {n, m, kReadingFilters * kMostFilters / wanted, kActionFilters * kMostFilters / wanted,
          problem.disturbances()};
}

MemoryModel::MemoryModel(const Problem& problem, const Scout& scout)
    : problem_(problem),
      scout_(scout),
      shape_(FullShape(problem)),
      selector_(shape_),
      fit_(shape_),
      forecaster_(shape_),
      lags_(Eigen::VectorX<Index>::Zero(problem.actions())),
      clarity_(Vector::Zero(problem.actions())),
      action_noise_(problem.actions()),
      test_(shape_),
      supposed_(shape_, 1),
      supposed_forecaster_(supposed_),
      work_(supposed_),
      spare_(shape_),
      moments_(Columns(shape_).size, Columns(shape_).size),
      loads_(problem.states(), kLoadSteps * problem.actions()),
      load_steps_(problem.actions()),
      row_(moments_.rows()),
      weighted_(fit_.weights.cols()),
      reading_(problem.states()),
      action_(problem.actions()),
      effect_(problem.states()) {
  banks_.reserve(kStarts * kBanks);
  for (Index k = 0; k < kStarts * kBanks; ++k) {
    // The first is plain delays, which a resonance or a short dead time needs.
    const Index rank = k % kBanks;
    banks_.emplace_back(problem, shape_,
                        rank == 0 ? 0 : kFastestBank * std::pow(kBankRatio, rank - 1));
  }
}

void MemoryModel::Begin() {
  first_ = 0;
  end_ = scout_.start_is_unclear() ? kStarts * kBanks : kBanks;
  fitted_ = own_forecaster_ = false;
  bank_ = forecaster_bank_ = 0;
  selector_.Uncalibrate();
  action_noise_.Clear();
  Replay();
}

void MemoryModel::Replay() {
  for (Index k = first_; k < end_; ++k) scout_.Replay(banks_[k], static_cast<Start>(k / kBanks));
}

void MemoryModel::EndRace(Index winner) {
  first_ = winner / kBanks * kBanks;
  end_ = first_ + kBanks;
}

void MemoryModel::Add(const Sample& sample, bool frozen) {
  if (fitted_ && sample.weight > 0 && !sample.restart) Judge(sample, frozen);
  for (Index k = first_; k < end_; ++k) banks_[k].Add(frozen ? sample.Unweighed() : sample);
  if (fitted_) test_.Act(sample.sent);
}

void MemoryModel::Shift(const Vector& readings) {
  for (Index k = first_; k < end_; ++k) banks_[k].Shift(readings);
}

void MemoryModel::Judge(const Sample& sample, bool frozen) {
  const Bank& bank = banks_[bank_];
  const Columns& at = bank.columns();
  bank.Regressors(bank.past(), bank.past().action(), row_);
  row_.head(at.readings).setZero();
  const auto regressors = row_.head(at.changes);
  auto residual = row_.tail(shape_.states);
  residual = sample.reading - bank.past().reading();
  problem_.Wrap(residual);
  SetProduct(fit_.weights, regressors, effect_);
  residual -= effect_;
  SetProduct(fit_.covariance, regressors, weighted_);
  const double ignorance = weighted_.dot(regressors);
  const double square = residual.cwiseAbs2().cwiseQuotient(fit_.noise.diagonal()).mean();

  for (Index j = 0; j < shape_.actions; ++j) {
    action_(j) = scout_.history().Sent(lags_(j), j);
  }
  const double factor = action_noise_.Factor(action_);
  const double excess = action_noise_.Excess(action_);
  if (!frozen) action_noise_.Add(action_, square * factor / (factor + ignorance));
  test_.Add(row_, 1 / (excess + ignorance), fit_);
}

Standings MemoryModel::Compare() {
  on_changes_ = {};
  for (Index k = first_; k < end_; ++k) {
    if (on_changes_.scored.Merge(selector_.WithPast(banks_[k].moments(), steps(), false)))
      on_changes_.bank = k;
  }
  Winner of_all = on_changes_;
  const Index first = on_changes_.bank / kBanks * kBanks;
  for (Index k = first; k < first + kBanks; ++k) {
    const Scored scored = selector_.WithPast(banks_[k].moments(), steps(), true);
    if (k == first) plain_ = scored.structure;
    if (of_all.scored.Merge(scored)) of_all.bank = k;
  }
  if (selector_.Solve(banks_[of_all.bank].moments(), steps(), of_all.scored.structure, spare_)) {
    reading_ = spare_.noise.diagonal();
  }

  const Standings standings = {selector_.Memoryless(banks_[first_].moments(), steps()),
                               on_changes_.scored,
                               std::max(of_all.scored.evidence, of_all.scored.inert)};
  if (reading_.allFinite()) selector_.Calibrate(banks_[first_].moments(), reading_, steps());
  return standings;
}

double MemoryModel::Excitation() {
  double least = 1;
  for (Index k = first_; k < first_ + kBanks; ++k)
    least = std::min(least, selector_.Excitation(banks_[k].moments()));
  return least;
}

// A load is a step of one scale at the plant's input, which the filters of the actions do not see.
void MemoryModel::ImagineLoads() {
  work_ = banks_[on_changes_.bank].past();
  for (Index j = 0; j < shape_.actions; ++j) {
    reading_.setZero();
    action_.setZero();
    work_.Rest(reading_, action_);
    action_(j) = 1;
    Index& step = load_steps_(j);
    for (step = 0; step < kLoadSteps && static_cast<double>(step) < steps() &&
                   reading_.norm() < kFarthestLoad;
         ++step) {
      work_.Act(action_);
      AddProduct(spare_.weights.rightCols(shape_.size()), work_.filters(), reading_);
      work_.See(reading_);
      loads_.col(j * kLoadSteps + step) = reading_;
    }
  }
}

void MemoryModel::RehearseLoads(const Bank& bank) {
  const double weight = std::clamp(on_changes_.scored.odds() / kLoadProof, 0.0, 1.0);
  moments_ = bank.moments();
  work_ = bank.past();
  row_.setZero();
  action_.setZero();
  for (Index j = 0; j < shape_.actions; ++j) {
    reading_.setZero();
    work_.Rest(reading_, action_);
    for (Index step = 0; step < load_steps_(j); ++step) {
      const auto reading = loads_.col(j * kLoadSteps + step);
      row_.segment(bank.columns().readings, shape_.size()) = work_.filters();
      row_.tail(shape_.states) = reading - work_.reading();
      AddMoments(row_, weight * std::min(kLoadReach / reading.norm(), 1.0), moments_);
      work_.See(reading);
    }
  }
}

// The evidence judges one step, in which a sensor's noise hides a slow store, such as heat in a
// wall. A plan with bands or prices lives on that store, so it takes the slowest bank that fits
// about as well.
Index MemoryModel::ChooseBank(Index first) {
  Index best = 0;
  for (Index k = 0; k < kBanks; ++k) {
    RehearseLoads(banks_[first + k]);
    rehearsed_[k] = selector_.WithPast(moments_, steps(), false);
    if (rehearsed_[k].evidence > rehearsed_[best].evidence) best = k;
  }

  bool plans_far = !problem_.cost.price.isZero(0);
  for (Index i = 0; i < shape_.states; ++i) plans_far = plans_far || problem_.cost.HasBand(i);
  const double bar =
      rehearsed_[best].evidence - kFarTolerance * steps() * static_cast<double>(shape_.states);
  for (Index k = best + 1; plans_far && k < kBanks; ++k) {
    if (rehearsed_[k].evidence > bar) best = k;
  }
  return first + best;
}

// Until it has met a load, a model takes every surprise for sensor noise, and answers it slowly.
bool MemoryModel::Adopt(bool best_forecasts, std::optional<Index> only_bank) {
  if (!selector_.Solve(banks_[on_changes_.bank].moments(), steps(), on_changes_.scored.structure,
                       spare_)) {
    return false;
  }
  ImagineLoads();
  const Index first = on_changes_.bank / kBanks * kBanks;
  Winner rehearsed = {only_bank ? *only_bank : ChooseBank(first), {}};
  RehearseLoads(banks_[rehearsed.bank]);
  rehearsed.scored =
      only_bank ? selector_.WithPast(moments_, steps(), false) : rehearsed_[rehearsed.bank - first];
  const double old_noise = fitted_ ? fit_.noise.diagonal().array().log().mean() : 0;
  if (!std::isfinite(rehearsed.scored.evidence) ||
      !selector_.Solve(moments_, steps(), rehearsed.scored.structure, fit_)) {
    return false;
  }
  if (!fitted_ || rehearsed.bank != bank_ || clarity_.isZero(0))
    test_.Clear(banks_[rehearsed.bank].past());
  action_noise_.Solve(std::exp(fit_.noise.diagonal().array().log().mean() - old_noise));
  bank_ = rehearsed.bank;
  fitted_ = true;
  if (on_changes_.scored.odds() > kLoadProof) EndRace(bank_);
  const Index plain = bank_ / kBanks * kBanks;
  own_forecaster_ =
      best_forecasts && selector_.Solve(banks_[plain].moments(), steps(), plain_, forecaster_);
  forecaster_bank_ = own_forecaster_ ? plain : bank_;
  MeasureActions();
  return true;
}

void MemoryModel::AdoptStillness() {
  fit_.weights.setZero();
  fit_.noise.setZero();
  fit_.noise.diagonal() =
      (banks_[first_].moments().diagonal().tail(shape_.states).array() + kReadingPrior) /
      std::max(steps(), 1.0);
  fit_.covariance.setZero();
  fit_.covariance(0, 0) = 1;
  test_.Clear(banks_[first_].past());
  fitted_ = true;
  own_forecaster_ = false;
  bank_ = forecaster_bank_ = first_;
  action_noise_.Clear();
  MeasureActions();
}

void MemoryModel::MeasureActions() {
  const Index size = shape_.size();
  const auto weights = fit_.weights.rightCols(size);
  const auto square = [&](VectorView filters) {
    SetProduct(weights, filters, effect_);
    return effect_.cwiseAbs2().cwiseQuotient(fit_.noise.diagonal()).mean();
  };
  auto sum = row_.head(size);
  auto weighted = weighted_.head(size);
  work_ = banks_[bank_].past();
  lags_.setZero();
  clarity_.setZero();
  for (Index j = 0; j < shape_.actions; ++j) {
    reading_.setZero();
    action_.setZero();
    work_.Rest(reading_, action_);
    action_(j) = 1;
    sum.setZero();
    double largest = 0;
    for (Index lag = 0; lag < History::kCapacity; ++lag) {
      work_.Act(action_);
      sum += work_.filters();
      const double here = square(work_.filters());
      if (here > largest) lags_(j) = lag;
      largest = std::max(largest, here);
      if (lag % 16 != 0 && !std::has_single_bit(static_cast<std::size_t>(lag))) continue;
      SetProduct(fit_.covariance.bottomRightCorner(size, size), sum, weighted);
      clarity_(j) = std::fmax(clarity_(j), square(sum) / weighted.dot(sum));
    }
  }
}

// The same banks go on, so the adopted model still has its filters.
void MemoryModel::Forget() {
  EndRace(bank_);
  Replay();
  if (fitted_) RestartTest();
}

void MemoryModel::Discount(double share) {
  for (Index k = first_; k < end_; ++k) banks_[k].Discount(share);
  RestartTest();
}

void MemoryModel::See(const Past& from, VectorView reading, Past& past) const {
  if (&past != &from) past = from;
  past.Reach(problem_, reading, problem_.disturbance);
}

void MemoryModel::Suppose(VectorView state, VectorView action) {
  See(past(), state, supposed_);
  supposed_.Act(action);
  See(forecaster_past(), state, supposed_forecaster_);
  supposed_forecaster_.Act(action);
  ++supposed_steps_;
}

double MemoryModel::Expect(const MemoryFit& fit, const Bank& bank, const Past& from,
                           VectorView state, VectorView action, Vector& change) {
  See(from, state, work_);
  work_.Act(action);
  bank.Regressors(work_, action, row_);
  const auto regressors = row_.head(weighted_.size());
  SetProduct(fit.weights, regressors, change);
  SetProduct(fit.covariance, regressors, weighted_);
  return std::max(weighted_.dot(regressors), 0.0);
}

void MemoryModel::Predict(VectorView state, VectorView action, Prediction& prediction) {
  const MemoryFit& fit = forecaster();
  const double ignorance = Expect(fit_, banks_[bank_], past(), state, action, effect_);
  prediction.mean = state + effect_;
  prediction.model_variance = ignorance * fit_.noise.diagonal();
  if (own_forecaster_) {
    // Two unlike models seldom err alike on new ground. Each counts by the inverse of its error:
    // its ignorance, and what it fits worse than the other.
    const double own =
        Expect(fit, banks_[forecaster_bank_], forecaster_past(), state, action, reading_);
    for (Index i = 0; i < shape_.states; ++i) {
      const double worse = fit.noise(i, i) - fit_.noise(i, i);
      const double rival = own * fit.noise(i, i) + std::max(worse, 0.0);
      const double adopted = prediction.model_variance(i) + std::max(-worse, 0.0);
      const double share = rival > 0 ? adopted / (adopted + rival) : 1;
      prediction.mean(i) += share * (reading_(i) - effect_(i));
      prediction.model_variance(i) = share * rival;
    }
  }
  action_ = action;
  for (Index j = 0; j < shape_.actions; ++j) {
    if (lags_(j) == 0) continue;
    const Index ago = lags_(j) - 1 - supposed_steps_;
    action_(j) = ago < 0 ? past().action()(j) : scout_.history().Sent(ago, j);
  }
  const Matrix& noise = fit.noise.trace() < fit_.noise.trace() ? fit.noise : fit_.noise;
  prediction.noise_covariance = action_noise_.Factor(action_) * noise;
}

void MemoryModel::Transfer(Archive& archive) {
  archive.Part("prior", selector_);
  archive.Part("action_noise", action_noise_);
  Index set = first_ / kBanks;
  bool races = racing();
  archive.Count("set", set, kStarts - 1);
  archive.Count("racing", races, set == 0);
  EndRace(set * kBanks);
  if (races) end_ = kStarts * kBanks;
  for (Index k = first_; k < end_; ++k) archive.Part("bank" + std::to_string(k), banks_[k]);
  archive.Count("fitted", fitted_, true);
  if (!fitted_) return;
  archive.Integer("bank", bank_, first_, end_ - 1);
  archive.Integer("forecaster_bank", forecaster_bank_, first_, end_ - 1);
  archive.Part("fit", fit_);
  archive.Count("own_forecaster", own_forecaster_, true);
  if (own_forecaster_) archive.Part("forecaster", forecaster_);
  archive.Enter("test");
  test_.Transfer(archive, banks_[bank_].past());
  archive.Leave();
  MeasureActions();
}

}  // namespace wary
