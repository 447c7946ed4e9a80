#include "client/cli/formats/resampler.h"

#include <utility>

#include "core/base/status_macros.h"

namespace wary::cli {
namespace {

// In periods. A line drawn across a longer gap would teach the line, and not the plant.
constexpr double kLongestInterpolation = 4;
// In periods. After this long without a reading no command is in flight, so a break loses nothing.
constexpr double kLongestSilence = kMaxDelaySteps;
// In periods: above the rounding of a time stamp.
constexpr double kSlack = 1e-3;

}  // namespace

Resampler::Resampler(const Config& config, double period)
    : period_(period),
      slack_(kSlack * period),
      measured_(config.states.size() + config.disturbances.size()),
      samples_(measured_ + config.actions.size()) {
  for (const Signal& state : config.states) {
    turns_.push_back(state.periodic ? *state.max - *state.min : 0);
  }
}

bool Resampler::ReadingIsAhead() const {
  for (std::size_t i = 0; i < ahead_.values.size() && ahead_.first + i < turns_.size(); ++i) {
    if (!std::isnan(ahead_.values[i].value_or(NAN))) return true;
  }
  return false;
}

absl::Status Resampler::Advance(LogEntries& entries) {
  for (std::size_t i = 0; i < ahead_.values.size(); ++i) {
    if (ahead_.values[i]) samples_[ahead_.first + i].push_back({ahead_.time, *ahead_.values[i]});
  }
  if (ReadingIsAhead()) last_reading_ = ahead_.time;
  last_sample_ = ahead_.time;
  const int episode = ahead_.episode;
  bool broken = false;
  do {
    WARY_ASSIGN_OR_RETURN(more_, entries.Next(ahead_));
    broken = broken || ahead_.after_break || !(ahead_.time >= last_sample_);
  } while (more_ && std::isnan(ahead_.time));
  ahead_.after_break = broken || ahead_.episode != episode;
  return absl::OkStatus();
}

absl::Status Resampler::FindFirstReading(LogEntries& entries) {
  while (more_) {
    if (std::exchange(ahead_.after_break, false)) {
      for (std::deque<Sample>& samples : samples_) samples.clear();
    }
    if (ReadingIsAhead()) break;
    WARY_RETURN_IF_ERROR(Advance(entries));
    ForgetBefore(last_sample_);
  }
  origin_ = ahead_.time;
  return absl::OkStatus();
}

// Leaves each signal's last sample up to the time, and those after it.
void Resampler::ForgetBefore(double time) {
  for (std::deque<Sample>& samples : samples_) {
    while (samples.size() > 1 && samples[1].time <= time + slack_) samples.pop_front();
  }
}

double Resampler::ReadingAt(std::size_t signal, double time) const {
  const std::deque<Sample>& samples = samples_[signal];
  if (samples.empty() || samples[0].time > time + slack_) return NAN;
  if (samples[0].time >= time - slack_) return samples[0].value;
  const bool is_state = signal < turns_.size();
  const double in_gap = is_state ? NAN : samples[0].value;
  if (samples.size() < 2) return in_gap;
  const double gap = samples[1].time - samples[0].time;
  if (gap > kLongestInterpolation * period_ + slack_) return in_gap;
  double change = samples[1].value - samples[0].value;
  if (is_state && turns_[signal] > 0) change = std::remainder(change, turns_[signal]);
  return samples[0].value + change * (time - samples[0].time) / gap;
}

double Resampler::ActionFrom(std::size_t signal, double time) const {
  const std::deque<Sample>& samples = samples_[signal];
  if (samples.empty() || samples[0].time > time + slack_) return NAN;
  const double end = time + period_;
  double mean = samples[0].value;
  for (std::size_t i = 1; i < samples.size() && samples[i].time < end - slack_; ++i) {
    mean += (samples[i].value - samples[i - 1].value) * (end - samples[i].time) / period_;
  }
  return mean;
}

absl::StatusOr<bool> Resampler::Next(LogEntries& entries, LogEntry& row) {
  for (;; rows_ = 0) {
    if (rows_ == 0) WARY_RETURN_IF_ERROR(FindFirstReading(entries));
    if (rows_ == 0 && !more_) return false;
    row.time = origin_ + static_cast<double>(rows_) * period_;
    if (row.time + period_ == row.time) {
      return entries.table().Error("--period is too short to tell one of its times from the next");
    }
    const double horizon = row.time + kLongestInterpolation * period_ + slack_;
    while (more_ && !ahead_.after_break && ahead_.time <= horizon) {
      WARY_RETURN_IF_ERROR(Advance(entries));
    }
    const bool ended = (!more_ || ahead_.after_break) && row.time > last_sample_ + slack_;
    const bool silent = row.time - last_reading_ > kLongestSilence * period_;
    if (!ended && !silent) break;
  }
  ForgetBefore(row.time);
  row.values.clear();
  for (std::size_t i = 0; i < samples_.size(); ++i) {
    row.values.emplace_back(i < measured_ ? ReadingAt(i, row.time) : ActionFrom(i, row.time));
  }
  row.after_break = rows_++ == 0;
  return true;
}

}  // namespace wary::cli
