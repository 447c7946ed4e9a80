// The regulator's part of a Record.

#include "core/base/record_parts.h"
#include "core/policy/regulator/rate_governor.h"
#include "core/policy/regulator/regulator.h"

namespace wary {

void Prober::Save(Record& record) const { AddHint("probe_spread", spread_, record); }

void Prober::Load(const Record& record) { TakeHint(record, "probe_spread", spread_); }

void MarginGauge::Save(Record& record) const {
  AddHint("margin", margin_, record);
  AddHint("margin_noise_share", noise_share_, record);
  AddHint("margin_evidence", evidence_, record);
}

void MarginGauge::Load(const Record& record) {
  TakeHint(record, "margin", margin_);
  TakeHint(record, "margin_noise_share", noise_share_);
  TakeHint(record, "margin_evidence", evidence_);
}

void SteadyState::Save(Record& record) const {
  record.regulator.steady_state = Listed(point_.head(problem_.states()));
  record.regulator.steady_action = Listed(point_.tail(problem_.actions()));
  record.regulator.limit_prices = Listed(pressure_);
  record.regulator.disturbance = Listed(disturbance_);
  AddHint("quiet_steps", quiet_steps_, record);
}

void SteadyState::Load(const Record& record) {
  point_ << AsColumn(record.regulator.steady_state), AsColumn(record.regulator.steady_action);
  pressure_ = AsColumn(record.regulator.limit_prices);
  disturbance_ = AsColumn(record.regulator.disturbance);
  // A disturbance that was being followed must go on being followed, hint or no hint.
  if (!disturbance_.isZero(0)) Unsettle();
  TakeHint(record, "quiet_steps", quiet_steps_);
}

void Regulator::Assume(MatrixView gain, MatrixView slope) {
  actor_.gain = gain;
  noise_slope_ = critic_.slope = slope;
}

void Regulator::Save(Record& record) const {
  record.regulator.gain = Listed(actor_.gain);
  record.regulator.costate = Listed(critic_.costate);
  record.regulator.costate_slope = Listed(critic_.slope);
  record.regulator.action_curvature = Listed(curvature_);
  steady_state_.Save(record);
  margin_.Save(record);
  prober_.Save(record);
}

void Regulator::Load(const Record& record) {
  const Record::Regulator& saved = record.regulator;
  Assume(AsRows(saved.gain, problem_.states()), AsRows(saved.costate_slope, problem_.states()));
  critic_.costate = AsColumn(saved.costate);
  curvature_ = AsRows(saved.action_curvature, problem_.actions());
  steady_state_.Load(record);
  margin_.Load(record);
  prober_.Load(record);
}

void RateGovernor::Save(Record& record) const {
  for (const Rung& rung : rungs_) {
    Append(rung.regulator.gain(), record.regulator.rate_gains);
    Append(rung.regulator.critic().slope, record.regulator.rate_costate_slopes);
    record.regulator.rate_reaches.push_back(rung.reach);
  }
}

void RateGovernor::Load(const Record& record) {
  const Index m = problem_.actions();
  const Index size = problem_.states() + m;
  const auto gains = AsRows(record.regulator.rate_gains, size);
  const auto slopes = AsRows(record.regulator.rate_costate_slopes, size);
  const Index saved = std::min({gains.rows() / m, slopes.rows() / size, std::ssize(rungs_),
                                std::ssize(record.regulator.rate_reaches)});
  for (Index k = 0; k < saved; ++k) {
    rungs_[k].regulator.Assume(gains.middleRows(k * m, m), slopes.middleRows(k * size, size));
    rungs_[k].reach = record.regulator.rate_reaches[k];
  }
}

}  // namespace wary
