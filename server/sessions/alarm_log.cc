#include "server/sessions/alarm_log.h"

#include "server/ops/log.h"

namespace wary {

void AlarmLog::Flush(const std::string& session_id, v1::Condition present, Clock::time_point now) {
  for (Alarm& alarm : alarms_) {
    const auto log = [&](Level level, const char* event) {
      Log(level, event, {{"session", session_id}, {"condition", alarm.name}});
    };
    if (alarm.seen.exchange(false) || present == alarm.condition) {
      if (!alarm.last_seen) log(Level::kWarning, "alarm_raised");
      alarm.last_seen = now;
    } else if (alarm.last_seen && now - *alarm.last_seen >= kQuiet &&
               present != v1::CONDITION_UNSPECIFIED) {
      log(Level::kInfo, "alarm_cleared");
      alarm.last_seen.reset();
    }
  }
}

}  // namespace wary
