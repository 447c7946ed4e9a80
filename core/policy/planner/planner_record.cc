// The part of a Record that every planner shares.

#include "core/base/record_parts.h"
#include "core/policy/planner/local_regulator.h"
#include "core/policy/planner/terminals.h"

namespace wary {

void LinearZone::Save(Record& record) const { AddHint("linear_zone", size_, record); }

void LinearZone::Load(const Record& record) { TakeHint(record, "linear_zone", size_); }

// The record's regulator is that of the policy that answers. A challenger only starts from it.
void LocalRegulator::Save(Record& record) const {
  if (record.radial && record.radial->answers) regulator_.Save(record);
  zone_.Save(record);
}

void LocalRegulator::Load(const Record& record) {
  regulator_.Load(record);
  Rehearse(1);
  if (record.radial && record.radial->answers) regulator_.Load(record);
  zone_.Load(record);
}

void Terminals::Save(Record& record) const {
  for (std::int64_t k = added_ - size(); k < added_; ++k) {
    Append(origin_ + states_.col(k % states_.cols()), record.plan.terminal_states);
  }
  if (lowest_(0) > highest_(0)) return;
  Append(origin_ + lowest_, record.plan.survived_bounds);
  Append(origin_ + highest_, record.plan.survived_bounds);
}

void Terminals::Load(const Record& record) {
  const auto survived = AsRows(record.plan.survived_bounds, problem_.states());
  for (Index k = 0; k < survived.rows(); ++k) Survive(survived.row(k).transpose());
  const auto terminal = AsRows(record.plan.terminal_states, problem_.states());
  for (Index k = 0; k < terminal.rows(); ++k) Add(terminal.row(k).transpose());
}

}  // namespace wary
