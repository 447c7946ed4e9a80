// The runtime's part of a Record: which networks answer, and what ties one step to the next.

#include <algorithm>
#include <utility>

#include "core/base/record_parts.h"
#include "core/runtime/actuator.h"
#include "core/runtime/learner.h"
#include "core/runtime/supervisor.h"

namespace wary {

void Learner::Save(Record& record) const {
  if (!handed_over_) {
    affine_.model->Save(record);
    affine_.policy->Save(record);
  }
  if (rbf_model_ == nullptr) return;
  rbf_.model->Save(record);
  Record::Radial& radial = record.radial.value();
  radial.answers = handed_over_;
  if (handed_over_) {
    record.runs = std::exchange(radial.runs, {});
  } else {
    contest_.Save(record);
  }
  rbf_.policy->Save(record);
}

void Learner::Load(const Record& record) {
  handed_over_ = record.radial && record.radial->answers;
  if (Contested()) contest_.Load(record);
  ForEach([&](Networks& networks) {
    networks.model->Load(record);
    networks.policy->Load(record);
  });
}

void Actuator::Save(Record& record) const {
  Record::Continuity& saved = record.continuity;
  for (const Vector& command : commands_) Append(command, saved.commands);
  saved.last_action = last_;
  saved.known_commands = known_;
  saved.commanded = started_;
}

void Actuator::Load(const Record& record) {
  const Record::Continuity& saved = record.continuity;
  const auto commands = AsRows(saved.commands, problem_.actions());
  for (Index k = 0; k < commands.rows(); ++k) commands_[k] = commands.row(k);
  last_ = saved.last_action;
  known_ = static_cast<int>(std::min<std::int64_t>(saved.known_commands, problem_.delay + 1));
  started_ = saved.commanded;
}

void Supervisor::Save(Record& record) const {
  Record::Continuity& saved = record.continuity;
  saved.initial_gain_share = initial_share_;
  saved.fell_back = fell_back_;
  saved.trim = Listed(trim_);
  saved.takeover_offset = Listed(bump_);
  saved.takeover_share = takeover_;
}

void Supervisor::Load(const Record& record) {
  const Record::Continuity& saved = record.continuity;
  initial_share_ = saved.initial_gain_share;
  fell_back_ = saved.fell_back;
  trim_ = AsColumn(saved.trim);
  bump_ = AsColumn(saved.takeover_offset);
  takeover_ = saved.takeover_share;
}

}  // namespace wary
