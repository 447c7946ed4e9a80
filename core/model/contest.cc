#include "core/model/contest.h"

#include <algorithm>
#include <cmath>

#include "core/base/clamp.h"
#include "core/base/record_parts.h"

namespace wary {
namespace {

// In nats of predictive likelihood. A needless handover is dear during start-up, and to a plant
// with many weights to estimate. No one step may count for much: it could be a spike.
constexpr double kConvincingEarly = 12;
constexpr double kConvincingPerState = 3;
constexpr double kLargestLead = 2;
// Past this age the bar rises, or chance alone would clear it in a long log.
constexpr double kLongRun = 2000;
// Steps before the nonlinear critic is worth asking, and before the two error models are compared.
constexpr std::int64_t kFirstVerdict = 50;
constexpr std::int64_t kNoiseYouth = 200;

// A fault makes both models wrong, and then the vaguer one wins without being the better. So a step
// that the nonlinear model misses by this many variances does not count, and after a change that
// model starts this far behind, which wears off by this much a step.
constexpr double kBothWrong = 9;
constexpr double kHandicap = 20;
constexpr double kHandicapFade = 0.1;

}  // namespace

bool Contest::Score(const Prediction& affine, const Prediction& nonlinear, VectorView next) {
  ++age_;
  lead_ = std::max(lead_ + Lead(affine, nonlinear, next), std::min(lead_ + kHandicapFade, 0.0));
  return lead_ > Convincing();
}

void Contest::PlantChanged() {
  if (age_ > kNoiseYouth) lead_ = std::min(lead_, -kHandicap);
}

bool Contest::seasoned() const { return age_ >= kFirstVerdict; }

double Contest::Convincing() const {
  const auto states = static_cast<double>(std::max<Index>(problem_.states(), 2));
  const double chance = 3 * std::log(std::max(static_cast<double>(age_) / kLongRun, 1.0));
  return std::max(kConvincingPerState * states + chance, age_ < kNoiseYouth ? kConvincingEarly : 0);
}

// How much better the nonlinear model predicted the step. While young, the error models differ
// mostly by their priors, so both means are judged under one variance.
double Contest::Lead(const Prediction& by_affine, const Prediction& by_nonlinear,
                     VectorView next) const {
  double score = 0;
  for (Index i = 0; i < next.size(); ++i) {
    double linear = by_affine.noise_covariance(i, i) + by_affine.model_variance(i);
    double nonlinear = by_nonlinear.noise_covariance(i, i) + by_nonlinear.model_variance(i);
    if (age_ < kNoiseYouth) {
      linear = nonlinear = std::sqrt(linear * nonlinear);
    } else if (std::pow(next(i) - by_nonlinear.mean(i), 2) > kBothWrong * nonlinear) {
      return 0;
    }
    score += std::pow(next(i) - by_affine.mean(i), 2) / linear -
             std::pow(next(i) - by_nonlinear.mean(i), 2) / nonlinear + std::log(linear / nonlinear);
  }
  return std::isnan(score) ? 0 : Clamp(score / 2, -kLargestLead, kLargestLead);
}

void Contest::Transfer(Archive& archive) {
  archive.Count("age", age_, kMaxCount);
  archive.Number("lead", lead_);
}

void Contest::Save(Record& record) const {
  AddHint("challenger_age", age_, record);
  AddHint("challenger_lead", lead_, record);
}

void Contest::Load(const Record& record) {
  TakeHint(record, "challenger_age", age_);
  TakeHint(record, "challenger_lead", lead_);
}

}  // namespace wary
