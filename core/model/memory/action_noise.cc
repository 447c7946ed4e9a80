#include "core/model/memory/action_noise.h"

#include <algorithm>

#include "core/model/memory/bank.h"
#include "core/model/memory/tuning.h"

namespace wary {

ActionNoise::ActionNoise(Index actions)
    : mean_(Vector::Zero(actions)),
      growth_(mean_),
      sums_(Matrix::Zero(actions + 2, actions + 2)),
      row_(actions + 2) {}

double ActionNoise::Factor(VectorView action) const {
  return base_ + growth_.dot((action - mean_).cwiseAbs2());
}

void ActionNoise::Add(VectorView action, double square) {
  mean_ += (action - mean_) / std::min(++steps_, kResidualWindow);
  const double factor = Factor(action);
  // A load or a kick is no noise.
  row_ << 1, (action - mean_).cwiseAbs2(),
      std::min(square, kClearActionNoise * kClearActionNoise * factor);
  // Nor may one wide swing of the action settle the slope alone.
  AddMoments(row_,
             1 / (factor * factor + row_.segment(1, mean_.size()).squaredNorm() / kResidualWindow),
             sums_);
}

// Each action is regressed on its own: actions that move together are then each charged in full,
// which errs toward caution.
void ActionNoise::Solve(double rescaled) {
  const Index last = sums_.rows() - 1;
  sums_.row(last) /= rescaled;
  sums_(last, last) /= rescaled;
  const double total = sums_(0, 0);
  if (steps_ < kLeastNoiseSteps || !(total > 0)) return;
  const double mean = sums_(last, 0) / total;
  const double scatter = sums_(last, last) - total * mean * mean;
  base_ = mean;
  for (Index j = 0; j < growth_.size(); ++j) {
    const double centre = sums_(1 + j, 0) / total;
    const double spread = sums_(1 + j, 1 + j) - total * centre * centre;
    const double slope = (sums_(last, 1 + j) - total * centre * mean) / spread;
    const bool clear = slope > 0 && slope * slope * spread >
                                        kClearActionNoise * kClearActionNoise * scatter / steps_;
    growth_(j) = clear ? slope : 0;
    base_ -= growth_(j) * (clear ? centre : 0);
  }
  base_ = growth_.isZero(0) ? 1 : std::max(base_, mean / kResidualWindow);
}

void ActionNoise::Transfer(Archive& archive) {
  archive.Array("mean", mean_);
  archive.Array("growth", growth_);
  archive.Number("base", base_);
  archive.Number("steps", steps_);
  archive.Array("sums", sums_);
}

}  // namespace wary
