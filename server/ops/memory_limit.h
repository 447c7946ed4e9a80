// Bounds the server's memory by what the allocator really holds, so nothing has to be estimated.

#ifndef WARY_SERVER_OPS_MEMORY_LIMIT_H_
#define WARY_SERVER_OPS_MEMORY_LIMIT_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "server/ops/clock.h"

namespace wary {

// Bytes allocated and not yet freed, by the whole process. Too slow for the step path.
std::int64_t HeapBytes();

// Hands free pages back to the system. The allocator would keep them for the thread that freed
// them, and calls come on ever new threads. Takes milliseconds.
void ReleaseFreePages();

// Thread-safe.
class MemoryLimit {
  struct Release {
    std::int64_t bytes;
    void operator()(std::atomic<std::int64_t>* reserved) const { *reserved -= bytes; }
  };

 public:
  // A step may go a quarter beyond the limit to open its session, so that whatever else has filled
  // memory cannot cost a plant its control.
  enum class Use : std::uint8_t { kStep, kOther };
  using Reservation = std::unique_ptr<std::atomic<std::int64_t>, Release>;

  explicit MemoryLimit(std::int64_t megabytes) : megabytes_(megabytes) {}

  // Asked before anything large is allocated. RESOURCE_EXHAUSTED at the limit.
  absl::Status Admit(Use use = Use::kOther);
  // Asked before a step of a session that has taken this many. In its first steps a session may
  // grow tenfold, so far beyond the limit the youngest are refused. Quick, and a moment out of
  // date.
  absl::Status AdmitGrowth(std::int64_t steps, Clock::time_point now);
  // Whether a session that has taken this many steps may take up a model with memory. An older one
  // is never refused a step, so somewhat beyond the limit it goes without. As quick, and as late.
  bool MayGrow(std::int64_t steps, Clock::time_point now);
  // For memory that will be allocated bit by bit. It counts as used while the result is held.
  absl::StatusOr<Reservation> Reserve(std::int64_t bytes);
  // Whether memory is nearly used up. Costs nothing until a measurement has shown that it is.
  bool Tight();

 private:
  std::int64_t Measure();
  std::int64_t RecentlyUsed(Clock::time_point now);
  std::int64_t Share(double share) const;
  absl::Status Refusal(std::int64_t used) const;

  const std::int64_t megabytes_;
  std::atomic<std::int64_t> reserved_ = 0;
  std::atomic<std::int64_t> used_ = 0;  // Megabytes, when last measured.
  std::atomic<bool> growth_paused_ = false;
  std::atomic<Clock::time_point> measure_growth_at_ = Clock::time_point::min();
};

}  // namespace wary

#endif  // WARY_SERVER_OPS_MEMORY_LIMIT_H_
