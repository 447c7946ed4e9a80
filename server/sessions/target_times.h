// When UpdateSession last set each target of a session. A loop's reminder of its setpoint is
// weighed against these times, so that whichever was meant last stays in force.

#ifndef WARY_SERVER_SESSIONS_TARGET_TIMES_H_
#define WARY_SERVER_SESSIONS_TARGET_TIMES_H_

#include <chrono>
#include <cstdint>

#include "core/config.h"
#include "wary/v1/controller_service.pb.h"

namespace wary {

// Unix microseconds, since they must mean the same after a restart and on another replica. One for
// each state, or none.
using TargetTimes = google::protobuf::RepeatedField<std::int64_t>;
using WallClock = std::chrono::system_clock;

// Marks the targets that the update sets.
void NoteUpdate(const v1::UpdateSessionRequest& update, const Config& config, TargetTimes& times);

// Gives `step` the reminder's setpoint, but for the targets that an update has set since.
void Remind(const v1::Reminder& reminder, WallClock::time_point arrival, const Config& config,
            const TargetTimes& times, v1::StepRequest& step);

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_TARGET_TIMES_H_
