#include "core/model/noise/refit.h"

#include <algorithm>
#include <cmath>

#include "core/base/clamp.h"
#include "core/model/noise/tuning.h"

namespace wary {

NoiseRefit::NoiseRefit(ErrorModel& model, StoredSteps& steps, Index workspace)
    : model_(model),
      steps_(steps),
      memory_(model.terms().cols() + model.terms().rows() + 2 * model.states() +
              std::max(workspace, model.workspace())) {}

void NoiseRefit::Spend(double age) {
  const double boost = Clamp(1 + kUnsettledBoost * model_.progress(), 1, kUnsettledBoost);
  const double sweeps = Clamp(boost * kRefitBudget / (age * std::sqrt(age)), kFewestSweeps, 1);
  const double afforded = std::min(kFullBudgetStates / static_cast<double>(model_.states()), 1.0);
  const double batches = std::ceil(static_cast<double>(steps_.stored()) / kBatchSteps);
  // The bound is for an imported credit.
  credit_ = Clamp(credit_, 0, 1) + afforded * sweeps * batches;
  for (; credit_ >= 1; --credit_) Advance();
}

void NoiseRefit::Sweep(Index sweeps) {
  while (sweeps > 0) sweeps -= Advance() ? 1 : 0;
}

void NoiseRefit::Converge() { Sweep(1 + kConvergingSteps / model_.terms().cols()); }

bool NoiseRefit::Advance() {
  if (next_ < steps_.stored()) memory_.Lend([&](Workspace work) { AddBatch(work); });
  if (next_ < steps_.stored()) return false;
  next_ = 0;
  if (!memory_.Lend([&](Workspace work) { return model_.FinishRefit(work); })) ++undone_;
  steps_.Swept();
  return true;
}

void NoiseRefit::AddBatch(Workspace work) {
  RefitBatch batch = {.first = next_,
                      .count = 0,
                      .features = work.Take(model_.terms().cols()),
                      .noises = work.Take(model_.states()),
                      .residuals = work.Take(model_.states()),
                      .freedom = BatchColumn::Zero()};
  batch.features.setZero();
  batch.residuals.setZero();
  next_ = steps_.Read(batch);
  Batch factors = work.Take(model_.terms().rows());
  model_.Factors(batch.features, factors, batch.noises);
  steps_.Explain(batch, work);
  model_.AddToRefit(batch.count, batch.features, factors, batch.residuals, batch.freedom, work);
}

void NoiseRefit::Restart() {
  next_ = 0;
  model_.Restart();
}

void NoiseRefit::Transfer(Archive& archive) {
  archive.Count("next", next_, kMaxCount);
  archive.Number("credit", credit_);
}

}  // namespace wary
