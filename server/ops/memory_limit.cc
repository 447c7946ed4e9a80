#include "server/ops/memory_limit.h"

#include <malloc.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "server/ops/log.h"

namespace wary {
namespace {

// A session that needs a model with memory nearly always takes its space within this many steps.
constexpr std::int64_t kGrowingSteps = 100;
// Of the limit: above what opening sessions can reach, and below the 1.5 that a container is given.
constexpr double kYoungestShare = 1.3;
constexpr double kOldestShare = 1.4;
// Older sessions stop growing here, short of what a step may use to open its session.
constexpr double kGrowthShare = 1.2;
// A measurement holds up steps, so the next waits until sessions could have used up the room left.
constexpr std::chrono::microseconds kTimeToGrowAMegabyte(500);
constexpr Clock::duration kShortestGrowthPeriod = std::chrono::milliseconds(20);

}  // namespace

std::int64_t HeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

void ReleaseFreePages() { malloc_trim(0); }

std::int64_t MemoryLimit::Measure() { return used_ = (HeapBytes() + reserved_) >> 20; }

std::int64_t MemoryLimit::RecentlyUsed(Clock::time_point now) {
  if (now >= measure_growth_at_.load()) {
    const Clock::duration to_fill = (Share(kGrowthShare) - Measure()) * kTimeToGrowAMegabyte;
    measure_growth_at_ = now + std::max(to_fill, kShortestGrowthPeriod);
  }
  return used_;
}

std::int64_t MemoryLimit::Share(double share) const {
  return static_cast<std::int64_t>(std::ceil(share * static_cast<double>(megabytes_)));
}

absl::Status MemoryLimit::Refusal(std::int64_t used) const {
  return absl::ResourceExhaustedError(absl::StrFormat(
      "the server is using %d MB, and --max_memory_mb is %d: try again once sessions are idle",
      used, megabytes_));
}

absl::Status MemoryLimit::Admit(Use use) {
  const std::int64_t used = Measure();
  const std::int64_t allowed = megabytes_ + (use == Use::kStep ? (megabytes_ + 3) / 4 : 0);
  return used < allowed ? absl::OkStatus() : Refusal(used);
}

absl::Status MemoryLimit::AdmitGrowth(std::int64_t steps, Clock::time_point now) {
  if (steps >= kGrowingSteps) return absl::OkStatus();
  const double share = std::lerp(kYoungestShare, kOldestShare, 1.0 * steps / kGrowingSteps);
  const std::int64_t used = RecentlyUsed(now);
  return used <= Share(share) ? absl::OkStatus() : Refusal(used);
}

// Beyond the share it is left to Tight() to measure, and so to find that there is room again.
bool MemoryLimit::MayGrow(std::int64_t steps, Clock::time_point now) {
  if (steps <= kGrowingSteps) return true;
  const std::int64_t most = Share(kGrowthShare);
  const bool room = used_ <= most && RecentlyUsed(now) <= most;
  if (room == growth_paused_ && room == growth_paused_.exchange(!room)) {
    Log(room ? Level::kInfo : Level::kWarning, room ? "growth_resumed" : "growth_paused");
  }
  return room;
}

absl::StatusOr<MemoryLimit::Reservation> MemoryLimit::Reserve(std::int64_t bytes) {
  reserved_ += bytes;
  Reservation reservation(&reserved_, Release{bytes});
  if (const absl::Status status = Admit(); !status.ok()) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("with %d MB for this call, %s", (bytes >> 20) + 1, status.message()));
  }
  return reservation;
}

bool MemoryLimit::Tight() { return 4 * used_ >= 3 * megabytes_ && 4 * Measure() >= 3 * megabytes_; }

}  // namespace wary
