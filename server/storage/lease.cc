#include "server/storage/lease.h"

#include <algorithm>
#include <ctime>

namespace wary {

absl::Status LeaseHasRunOut() {
  return absl::UnavailableError(
      "this replica's lease has run out: it cannot reach the database, or it was paused");
}

Clock::duration Lease::Uptime() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

void Lease::SetWanted(std::vector<Wanted> wanted) {
  const std::lock_guard lock(mutex_);
  wanted_ = std::move(wanted);
  if (!wanted_.empty()) asked_.notify_one();
}

std::vector<Wanted> Lease::TakeWanted(std::size_t limit, Clock::time_point deadline,
                                      const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  asked_.wait_until(lock, stop, deadline, [this] { return !wanted_.empty(); });
  const auto first = wanted_.end() - static_cast<std::ptrdiff_t>(std::min(limit, wanted_.size()));
  std::vector<Wanted> taken(first, wanted_.end());
  wanted_.erase(first, wanted_.end());
  return taken;
}

}  // namespace wary
