#include "server/sessions/tenure.h"

#include <algorithm>
#include <thread>

#include "core/base/status_macros.h"

namespace wary {
namespace {

constexpr Clock::duration kHandoverPatience = std::chrono::milliseconds(500);
// Calls share one wait, so that those which queue up behind a dead replica do not each add theirs.
constexpr Clock::duration kAskAfresh = std::chrono::seconds(5);
constexpr Clock::duration kFirstPause = std::chrono::milliseconds(2);
constexpr Clock::duration kLongestPause = std::chrono::milliseconds(40);

}  // namespace

absl::Status Tenure::Acquire(const std::string& id, bool wait) {
  for (Clock::duration pause = kFirstPause;; pause = std::min(pause * 3 / 2, kLongestPause)) {
    WARY_ASSIGN_OR_RETURN(const std::optional<Hold> hold, store_.Acquire(id));
    if (hold) {
      Begin(*hold);
      asked_ = Clock::time_point::min();
      return absl::OkStatus();
    }
    const Clock::time_point now = Clock::now();
    if (now > asked_ + kAskAfresh) asked_ = now;
    if (!wait || now > asked_ + kHandoverPatience) return Moved(id);
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace wary
