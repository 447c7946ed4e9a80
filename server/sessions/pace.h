// How long a session's steps take, and how often they come.

#ifndef WARY_SERVER_SESSIONS_PACE_H_
#define WARY_SERVER_SESSIONS_PACE_H_

#include <algorithm>
#include <atomic>
#include <optional>

#include "server/ops/clock.h"

namespace wary {

// Not thread-safe, but for the calls that say so.
class Pace {
 public:
  // About the longest that a reply takes to reach a client on the same machine.
  static constexpr Clock::duration kDelivery = std::chrono::milliseconds(1);

  void NoteStep(Clock::time_point start, Clock::duration time) {
    Track(time, step_time_);
    behind_ = true;
    light_.store(NextStepTime() < kLight, std::memory_order_relaxed);
    const Clock::time_point last = last_step_;
    last_step_.store(start, std::memory_order_relaxed);
    if (last == kNever) return;
    // A long pause is forgotten slowly, because some plants step in bursts.
    period_.store(std::max(start - last, period_.load() * 15 / 16), std::memory_order_relaxed);
    const Clock::duration catch_up = catch_up_time_.value_or(Clock::duration());
    leisurely_.store(catch_up > kDelivery / 2 && start - last > 2 * (kDelivery + catch_up),
                     std::memory_order_relaxed);
  }
  void NoteCatchUp(Clock::duration time) {
    Track(time, catch_up_time_);
    behind_ = false;
  }
  void Forget() {
    step_time_ = catch_up_time_ = std::nullopt;
    last_step_ = kNever;
    period_ = Clock::duration::zero();
  }

  // The next step would have to catch up first.
  bool behind() const { return behind_; }
  Clock::duration NextStepTime() const {
    return step_time_.value_or(kBrief) +
           (behind_ ? catch_up_time_.value_or(kBrief) : Clock::duration());
  }
  bool StepIsBrief() const { return NextStepTime() < kBrief; }
  bool CatchUpIsBrief() const { return catch_up_time_.value_or(kBrief) < kBrief; }

  // Thread-safe.
  // Its steps take so little time that a second visit, to catch up, would add much to them.
  bool light() const { return light_.load(std::memory_order_relaxed); }
  // Catching up takes long enough to hold up a reply, and has the time to wait for its delivery.
  bool leisurely() const { return leisurely_.load(std::memory_order_relaxed); }
  bool SteppedSince(Clock::time_point time) const { return last_step_.load() > time; }
  // Whether another step is to be expected.
  bool Running(Clock::time_point now) const {
    return SteppedSince(now - std::max(kShortestStop, kPeriodsToStop * period_.load()));
  }

 private:
  // Work shorter than this is done on the spot: handing it to another thread would gain little.
  static constexpr Clock::duration kBrief = std::chrono::microseconds(100);
  static constexpr Clock::duration kLight = std::chrono::microseconds(3);
  // A plant has stopped once it has been silent for both.
  static constexpr int kPeriodsToStop = 3;
  static constexpr Clock::duration kShortestStop = std::chrono::seconds(5);
  static constexpr Clock::time_point kNever = Clock::time_point::min();

  // The caps keep one pre-empted step from making a light session look heavy.
  static void Track(Clock::duration sample, std::optional<Clock::duration>& typical) {
    const Clock::duration last = typical.value_or(sample);
    typical = (3 * std::min(last, 2 * sample) + std::min(sample, 2 * last)) / 4;
  }

  // Typical, and unknown before the first step.
  std::optional<Clock::duration> step_time_;
  std::optional<Clock::duration> catch_up_time_;
  bool behind_ = false;
  std::atomic<bool> light_ = false;
  std::atomic<bool> leisurely_ = false;
  std::atomic<Clock::time_point> last_step_ = kNever;
  std::atomic<Clock::duration> period_ = Clock::duration::zero();
};

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_PACE_H_
