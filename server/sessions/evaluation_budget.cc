#include "server/sessions/evaluation_budget.h"

#include <ctime>

#include "absl/strings/str_format.h"
#include "core/base/status_macros.h"

namespace wary {
namespace {

// A third of the clients' default timeout.
constexpr std::chrono::seconds kMaxCpuTime(20);
constexpr std::chrono::milliseconds kSlice(50);
// Less work than this is too noisy to project from.
constexpr std::chrono::milliseconds kLeastSample(100);
constexpr std::int64_t kLargeResultBytes = std::int64_t{8} << 20;

Clock::duration ThreadCpuTime() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

EvaluationBudget::EvaluationBudget(int points, MemoryLimit& memory, CoreShare& cores)
    : points_(points),
      memory_(memory),
      cores_(cores),
      cpu_at_start_(ThreadCpuTime()),
      slice_end_(Clock::now() + kSlice) {}

absl::Status EvaluationBudget::Allow(const v1::EvaluateResponse& so_far,
                                     absl::FunctionRef<bool()> gone) {
  const int done = so_far.results_size();
  if (done == 1) WARY_RETURN_IF_ERROR(Reserve(so_far.results(0)));
  if (done == 0 || Clock::now() < slice_end_) return absl::OkStatus();

  const Clock::duration spent = ThreadCpuTime() - cpu_at_start_;
  if (spent >= kLeastSample && spent / done * points_ > kMaxCpuTime) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "points has %d entries, but one call may use %d s of CPU, which with this session is about "
        "%d points",
        points_, kMaxCpuTime.count(), kMaxCpuTime / (spent / done)));
  }
  core_.reset();
  core_ = cores_.Take(gone);
  slice_end_ = Clock::now() + kSlice;
  return core_ ? absl::OkStatus() : absl::CancelledError("the caller has gone");
}

// The results are held twice: as messages, and serialised while they are sent.
absl::Status EvaluationBudget::Reserve(const v1::Evaluation& result) {
  const auto each = static_cast<std::int64_t>(result.SpaceUsedLong() + result.ByteSizeLong());
  WARY_ASSIGN_OR_RETURN(reservation_, memory_.Reserve(each * points_));
  // What earlier calls have freed is kept for their own threads, and would add up.
  if (each * points_ > kLargeResultBytes) ReleaseFreePages();
  return absl::OkStatus();
}

}  // namespace wary
