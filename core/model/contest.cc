#include "core/model/contest.h"

#include <algorithm>
#include <cmath>

#include "core/base/clamp.h"
#include "core/base/record_parts.h"
#include "core/model/tuning.h"

namespace wary {
namespace {

double Variance(const Prediction& prediction, Index state) {
  return prediction.noise_covariance(state, state) + prediction.model_variance(state);
}

}  // namespace

double LeadInAStep(const Prediction& holder, const Prediction& challenger, VectorView next,
                   bool means_alone) {
  double score = 0;
  for (Index i = 0; i < next.size(); ++i) {
    double held = Variance(holder, i);
    double challenged = Variance(challenger, i);
    if (means_alone) held = challenged = std::sqrt(held * challenged);
    score += std::pow(next(i) - holder.mean(i), 2) / held -
             std::pow(next(i) - challenger.mean(i), 2) / challenged + std::log(held / challenged);
  }
  return std::isnan(score) ? 0 : Clamp(score / 2, -kLargestLead, kLargestLead);
}

bool Contest::Score(const Prediction& holder, const Prediction& challenger, VectorView next,
                    double toll, bool means_alone) {
  const bool young = ++age_ < kNoiseYouth;
  bool counts = true;
  for (Index i = 0; i < next.size() && !young; ++i) {
    if (std::pow(next(i) - challenger.mean(i), 2) > kBothWrong * Variance(challenger, i))
      counts = false;
  }
  const double fade = kHandicap / static_cast<double>(kNoiseYouth);
  lead_ = std::max(
      lead_ + (counts ? LeadInAStep(holder, challenger, next, young || means_alone) - toll : 0),
      std::min(lead_ + fade, 0.0));
  return lead_ > Convincing();
}

void Contest::PlantChanged() {
  if (age_ > kNoiseYouth) lead_ = std::min(lead_, -kHandicap);
}

bool Contest::seasoned() const { return age_ >= kNoiseYouth / 4; }

// The bar rises with a great age, or chance alone would clear it in a long log.
double Contest::Convincing() const {
  const auto states = static_cast<double>(std::max<Index>(problem_.states(), 2));
  const double chance = std::log(std::max(static_cast<double>(age_) / 10 / kNoiseYouth, 1.0));
  return kConvincingPerState * std::max(states + chance, age_ < kNoiseYouth ? 4.0 : 0.0);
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
