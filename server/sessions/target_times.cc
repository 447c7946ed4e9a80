#include "server/sessions/target_times.h"

#include <algorithm>

namespace wary {
namespace {

std::int64_t UnixMicroseconds(WallClock::time_point time) {
  return std::chrono::duration_cast<std::chrono::microseconds>(time.time_since_epoch()).count();
}

}  // namespace

void NoteUpdate(const v1::UpdateSessionRequest& update, const Config& config, TargetTimes& times) {
  for (const v1::UpdateSessionRequest::SignalChange& change : update.signals()) {
    const auto state = std::ranges::find(config.states, change.name(), &Signal::name);
    if (!change.has_target() || state == config.states.end()) continue;
    times.Resize(static_cast<int>(config.states.size()), 0);
    times[static_cast<int>(state - config.states.begin())] = UnixMicroseconds(WallClock::now());
  }
}

void Remind(const v1::Reminder& reminder, WallClock::time_point arrival, const Config& config,
            const TargetTimes& times, v1::StepRequest& step) {
  *step.mutable_setpoint() = reminder.setpoint();
  const double given =
      static_cast<double>(UnixMicroseconds(arrival)) - 1e6 * reminder.age_seconds();
  const int states = static_cast<int>(config.states.size());
  for (int i = 0; i < std::min({states, times.size(), step.setpoint_size()}); ++i) {
    if (times[i] == 0 || static_cast<double>(times[i]) < given) continue;
    step.set_setpoint(i, config.states[i].target.value_or(0));
  }
}

}  // namespace wary
