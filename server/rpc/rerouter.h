// A proxy routes a stream once, when it opens. This decides when a stream should be ended so that
// its client opens another, and spreads those moments out so that few handovers coincide.

#ifndef WARY_SERVER_RPC_REROUTER_H_
#define WARY_SERVER_RPC_REROUTER_H_

#include <atomic>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "server/storage/lease.h"

namespace wary {

// Thread-safe.
class Rerouter {
 public:
  explicit Rerouter(const Lease& lease) : lease_(lease) {}

  // Call at most once. The first quarter of the time is left for the proxy to notice.
  void Drain(Clock::time_point start, Clock::duration length) {
    drain_length_ = length / 2;
    drain_start_ = start + length / 4;
  }

  bool IsDue(std::uint64_t stream, Clock::time_point opened, Clock::time_point now) const {
    const auto due = [&](Clock::time_point start, Clock::duration length) {
      if (opened >= start || now < start) return false;
      // Multiples of the golden ratio fall evenly, however many streams there are.
      const double share = std::fmod(static_cast<double>(stream) * std::numbers::phi, 1);
      return now - start >= share * length;
    };
    return due(drain_start_, drain_length_) || due(lease_.last_join() + kJoinDelay, kJoinDelay);
  }

 private:
  // Enough for a proxy to find a new replica through DNS.
  static constexpr Clock::duration kJoinDelay = std::chrono::seconds(30);

  const Lease& lease_;
  std::atomic<Clock::time_point> drain_start_ = Clock::time_point::max();
  std::atomic<Clock::duration> drain_length_;
};

}  // namespace wary

#endif  // WARY_SERVER_RPC_REROUTER_H_
