// The runtime's part of a Record: which networks answer, and what ties one step to the next.

#include <algorithm>
#include <utility>

#include "core/base/record_parts.h"
#include "core/runtime/actuator.h"
#include "core/runtime/intake.h"
#include "core/runtime/learner.h"
#include "core/runtime/supervisor.h"

namespace wary {

void MemoryLearner::Save(Record& record) const {
  if (record.continuity.steps == 0) return;
  Record::Memory& saved = record.memory.emplace(Record::Memory{});
  saved.answers = leads();
  saved.closed = role_ == Role::kControl;
  saved.dithered = excited_;
  saved.steps = age_;
  saved.closed_after = closed_at_;
  saved.rest_action = Listed(rest_);
  saved.reach = Listed(reach_);
  saved.probe = Listed(probe_.level());
  const auto actions = static_cast<std::size_t>(problem_.actions());
  saved.noise_growth = saved.mean_action = Record::Numbers(actions);
  saved.last_action_gain = saved.action_curvature = Record::Numbers(actions * actions);
  saved.error_gain = Record::Numbers(actions * problem_.states());
  scout_.Save(saved);
  if (awake_) model().Save(saved);
  if (leads()) policy().Save(saved);
  AddHint("opening", opening_, record);
  AddHint("responds", responds_, record);
  AddHint("still_steps", still_steps_, record);
  AddHint("driven", driven_, record);
  AddHint("held_for", held_for_, record);
}

void MemoryLearner::Load(const Record& record) {
  if (record.continuity.steps == 0) return;
  opening_ = false;
  responds_ = excited_ = true;
  rest_ = AsRows(record.continuity.commands, problem_.actions()).bottomRows(1).transpose();
  if (!record.memory) return;
  const Record::Memory& saved = *record.memory;
  TakeHint(record, "opening", opening_, 1);
  TakeHint(record, "responds", responds_, 1);
  TakeHint(record, "still_steps", still_steps_, 1e9);
  TakeHint(record, "driven", driven_);
  held_for_ = saved.closed_after;
  TakeHint(record, "held_for", held_for_);
  excited_ = saved.dithered;
  age_ = saved.steps;
  Schedule();
  closed_at_ = std::clamp<double>(saved.closed_after, saved.closed ? 1 : 0, kMaxCount);
  rest_ = AsColumn(saved.rest_action);
  reach_ = AsColumn(saved.reach);
  probe_.level() = AsColumn(saved.probe);
  scout_.Load(saved);
  if (!started() || saved.banks.size() < 2) return;
  Wake();
  const bool same_filters = model().Load(saved, record.continuity.watched);
  if (!saved.answers) return;
  role_ = saved.closed && fitted() ? Role::kControl : Role::kStepTest;
  if (in_step_test()) return AwaitProof();
  Design();
  if (same_filters) networks_->policy.Load(saved);
  DescribeTangent();
}

void Intake::Save(Record& record) const {
  estimator_.Save(record);
  monitor_.Save(record);
  if (record.memory) record.memory->follows = !restart_;
}

void Intake::Load(const Record& record) {
  estimator_.Load(record);
  monitor_.Load(record);
  started_ = record.continuity.steps > 0;
  if (record.memory && record.memory->answers) foresaw_ = ModelKind::kMemory;
  if (record.curved_memory && record.curved_memory->answers) foresaw_ = ModelKind::kRbfMemory;
  restart_ = !(record.memory && record.memory->follows);
}

void Learner::Save(Record& record) const {
  if (memory_ != nullptr) memory_->Save(record);
  if (curved_ != nullptr) curved_->Save(record);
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
  if (memory_ != nullptr) memory_->Load(record);
  if (curved_ != nullptr) curved_->Load(record);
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
