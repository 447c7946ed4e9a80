// Tells the server's log when a session's sensor or control fails or a limit is at risk, and when
// that is over.

#ifndef WARY_SERVER_SESSIONS_ALARM_LOG_H_
#define WARY_SERVER_SESSIONS_ALARM_LOG_H_

#include <array>
#include <atomic>
#include <chrono>
#include <optional>
#include <string>

#include "server/ops/clock.h"
#include "wary/v1/session.pb.h"

namespace wary {

// A step only leaves a mark, and so never waits for the log. A condition that comes and goes is one
// alarm, until it has stayed away for kQuiet.
class AlarmLog {
 public:
  static constexpr std::chrono::seconds kQuiet{10};

  // From any thread.
  void Note(v1::Condition condition) {
    for (Alarm& alarm : alarms_) {
      if (alarm.condition == condition) alarm.seen.store(true, std::memory_order_relaxed);
    }
  }

  // Logs what has changed since the last call. From one thread at a time.
  void Flush(const std::string& session_id, v1::Condition present, Clock::time_point now);

 private:
  struct Alarm {
    v1::Condition condition;
    const char* name;
    std::atomic<bool> seen = false;
    std::optional<Clock::time_point> last_seen = {};  // Set while it is raised.
  };

  std::array<Alarm, 3> alarms_ = {{{v1::CONDITION_SENSOR_FAULT, "sensor_fault"},
                                   {v1::CONDITION_LIMIT_AT_RISK, "limit_at_risk"},
                                   {v1::CONDITION_POOR_CONTROL, "poor_control"}}};
};

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_ALARM_LOG_H_
