#include "server/ops/memory_limit.h"

#include <malloc.h>

#include "absl/strings/str_format.h"

namespace wary {

std::int64_t HeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

void ReleaseFreePages() { malloc_trim(0); }

absl::Status MemoryLimit::Admit(Use use) {
  const std::int64_t used = (HeapBytes() + reserved_) >> 20;
  tight_ = 4 * used >= 3 * megabytes_;
  if (used < megabytes_ + (use == Use::kStep ? (megabytes_ + 3) / 4 : 0)) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrFormat(
      "the server is using %d MB, and --max_memory_mb is %d: try again once sessions are idle",
      used, megabytes_));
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

bool MemoryLimit::Tight() {
  if (tight_) Admit().IgnoreError();
  return tight_;
}

}  // namespace wary
