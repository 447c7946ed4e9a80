// The clock for the server's own timing.

#ifndef WARY_SERVER_OPS_CLOCK_H_
#define WARY_SERVER_OPS_CLOCK_H_

#include <chrono>

namespace wary {

using Clock = std::chrono::steady_clock;

inline Clock::duration FromSeconds(double seconds) {
  return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

inline double ToSeconds(Clock::duration time) {
  return std::chrono::duration<double>(time).count();
}

}  // namespace wary

#endif  // WARY_SERVER_OPS_CLOCK_H_
