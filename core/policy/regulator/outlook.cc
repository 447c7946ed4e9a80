#include "core/policy/regulator/outlook.h"

#include <algorithm>
#include <cmath>

#include "core/base/clamp.h"
#include "core/linalg/fixed_size.h"

namespace wary {
namespace {

// The variance that the square of each kind of noise adds, over the square of its mean cost.
constexpr double kMultipliedSpread = 2.5;
constexpr double kAdditiveSpread = 0.05;
// The same, at first, for noise that multiplies the action but has not shown yet.
constexpr double kUnseenSpread = 1.5;

// A probe wants to cost about kProbeWorth × √(actions × variance / (age + kProbeHeadStart)).
constexpr double kProbeWorth = 7.5;
constexpr double kProbeHeadStart = 300;
constexpr double kBlurMemory = 500;
// A probe that grows with the state is itself destabilising noise, so it gets only these shares of
// the noise's cost, the state's cost and the cost to go.
constexpr double kNoiseShare = 2.5;
constexpr double kStateShare = 0.6;
constexpr double kValueShare = 0.025;
constexpr double kUnstableValueShare = 0.1;
// The last is for a young loop that runs away, and halves after this many steps per input.
constexpr double kValueShareFade = 20;
// The first two start at this fraction, and are halfway up after this many steps per input.
constexpr double kFirstTrust = 0.08;
constexpr double kTrustHalfway = 200;
// The first step or so per input must find out what the actions do at all.
constexpr double kOpeningShare = 3;
// The largest variance of a probe, in scales², and its growth with the mean square deviation.
constexpr double kLargestProbe = 0.4;
constexpr double kProbeGrowth = 0.03;
// After the opening, an action is probed whatever it costs until its effect is clear.
constexpr double kDoubtFrom = 8;
constexpr double kDoubtFade = 100;
constexpr double kDoubtWeight = 10;

constexpr double kMarginDeviations = 4;
constexpr double kLargestShortfall = 0.5;
// A young model is better served by a short horizon than by a margin, until about this many steps.
constexpr double kMarginHalfway = 150;

}  // namespace

Outlook::Outlook(const LocalModel& shape)
    : offset(shape.point), next_(shape.mean), costate_(shape.mean), factors_(shape.noise.factors) {}

void Outlook::At(const Vector& deviation, const Problem& problem, const LocalModel& model,
                 const Matrix& slope, const Matrix& gain) {
  offset.head(deviation.size()) = deviation;
  SetProduct(gain, deviation, offset.tail(gain.rows()));
  SetProduct(model.jacobian, offset, next_);
  SetProduct(slope, next_, costate_);
  SetProduct(model.noise.jacobians, offset, Eigen::Map<Vector>(factors_.data(), factors_.size()));
  factors_ += model.noise.factors;

  WithRows(deviation.size(), [&](auto size) {
    const auto form = [&](const Matrix& matrix, const double* vector)
                          __attribute__((always_inline)) {
                            return Times(size, matrix.data(), vector).dot(size.At(vector));
                          };
    value = form(slope, deviation.data()) / 2;
    state_cost = form(problem.cost.state_hessian(), deviation.data()) / 2;
    noise_cost = size.All(slope).cwiseProduct(size.All(model.additive_covariance)).sum() / 2;
    variance = form(model.additive_covariance, costate_.data());
    double cost = 0;
    double squares = 0;
    for (Index k = 0; k < factors_.cols(); ++k) {
      cost += form(slope, &factors_(0, k));
      const double spread = size.At(factors_.data(), k).dot(size.At(costate_.data()));
      squares += spread * spread;
    }
    multiplied = cost / 2;
    variance += squares + kMultipliedSpread * multiplied * multiplied +
                kAdditiveSpread * noise_cost * noise_cost;
  });
}

// Probing at a cost c per step leaves the gain wrong by about variance / (c × age) per step. The
// sum of both over a lifetime is least for c ∝ √(variance / age).
void Prober::Choose(const Outlook& outlook, const Matrix& curvature, const Vector& doubt, Need need,
                    Matrix& covariance) {
  const auto actions = static_cast<double>(doubt.size());
  const auto inputs = static_cast<double>(outlook.offset.size());
  const auto age = static_cast<double>(need.age);
  const double maturity = age / (inputs + 1);
  const double square = maturity * maturity;

  // A probe says most, for its cost, when the state is small. So it follows the typical variance
  // rather than this step's.
  const double unseen = kUnseenSpread / (1 + age / kProbeHeadStart);
  const double spread =
      std::sqrt(outlook.variance + unseen * outlook.noise_cost * outlook.noise_cost);
  const double blur = std::fmin(spread / outlook.noise_cost, 10 * blur_ + 1);
  blur_ += (blur - blur_) / std::min(age / 4 + 1, kBlurMemory);
  // Much blur means a thin margin, where an error in the gain costs more than its square.
  const double wanted = kProbeWorth * std::sqrt(std::sqrt(blur_)) *
                        std::sqrt(actions / (age + kProbeHeadStart)) *
                        (blur_ * outlook.noise_cost + spread / 10);
  const double trust =
      kFirstTrust + (1 - kFirstTrust) * square / (square + kTrustHalfway * kTrustHalfway);
  const double affordable =
      trust * (kNoiseShare * outlook.noise_cost + kStateShare * outlook.state_cost) +
      (need.unstable ? kUnstableValueShare : kValueShare / (1 + maturity / kValueShareFade)) *
          outlook.value;
  const double opening =
      square > 25 ? 0 : kOpeningShare * outlook.noise_cost * std::exp(-1.25 * square);
  const double cost = std::min(wanted, affordable) + opening;
  const double largest = kLargestProbe + kProbeGrowth * outlook.offset.squaredNorm() / inputs;
  const double floor =
      maturity < kDoubtFrom ? 0 : kLargestProbe / std::sqrt(1 + maturity / kDoubtFade);

  WithRows(doubt.size(), [&](auto size) {
    auto result = size.All(covariance);
    result = size.All(curvature) * (actions / (2 * cost + 1e-100));
    result.diagonal().array() += 1 / largest;
    InvertDefinite(size, result);
    const auto unclear = (kDoubtWeight * size.At(doubt.data()).cwiseAbs2()).cwiseMin(1);
    result.diagonal() = result.diagonal().cwiseMax(floor * unclear);
  });
}

void MarginGauge::Visit(const Outlook& outlook, const Problem& problem, double steps) {
  const auto action = outlook.offset.tail(problem.actions());
  const double cost = outlook.state_cost + problem.cost.OfMove(action);
  const double evidence = steps * outlook.value * outlook.value / outlook.variance;
  if (!(evidence > 0 && evidence < 1e100)) return;
  evidence_ += evidence;
  steps_ += steps;
  multiplied_share_ += (std::min(outlook.multiplied / outlook.value, 1.0) - multiplied_share_) *
                       evidence / evidence_;
  // The margin moves with the gain, so it follows the latest telling steps.
  const double rate = std::max(evidence / evidence_, std::min(evidence, 1.0) / 2);
  margin_ += rate * (std::min(cost / outlook.value, 1.0) - margin_);
}

double MarginGauge::Shortfall() const {
  if (!(evidence_ > 0)) return 0;
  const double trust = steps_ * steps_ / (steps_ * steps_ + kMarginHalfway * kMarginHalfway);
  // A loop that additive noise drives shows its instability at once, and is then soon corrected.
  // So the margin sought is never more than what multiplied noise takes from it.
  const double sought = std::min(kMarginDeviations / std::sqrt(evidence_), 2 * multiplied_share_);
  return trust * Clamp(sought - margin_, 0.0, kLargestShortfall);
}

void MarginGauge::Transfer(Archive& archive) {
  archive.Number("margin", margin_);
  archive.Number("multiplied_share", multiplied_share_);
  archive.Number("evidence", evidence_);
  archive.Number("steps", steps_);
}

}  // namespace wary
