// The regulator's part of a Record.

#include "core/base/record_parts.h"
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
  record.regulator.disturbance = Listed(bias_);
  AddHint("quiet_steps", quiet_steps_, record);
}

void SteadyState::Load(const Record& record) {
  point_ << AsColumn(record.regulator.steady_state), AsColumn(record.regulator.steady_action);
  pressure_ = AsColumn(record.regulator.limit_prices);
  bias_ = AsColumn(record.regulator.disturbance);
  // A bias that was being followed must go on being followed, hint or no hint.
  if (!bias_.isZero(0)) Unsettle();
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

}  // namespace wary
