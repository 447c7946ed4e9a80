// Bounds the server's memory by what the allocator really holds, so nothing has to be estimated.

#ifndef WARY_SERVER_OPS_MEMORY_LIMIT_H_
#define WARY_SERVER_OPS_MEMORY_LIMIT_H_

#include <atomic>
#include <cstdint>

#include "absl/status/status.h"

namespace wary {

// Bytes allocated and not yet freed, by the whole process. Too slow for the step path.
std::int64_t HeapBytes();

// Hands free pages back to the system. The allocator would keep them for the thread that freed
// them, and calls come on ever new threads. Takes milliseconds.
void ReleaseFreePages();

// Thread-safe.
class MemoryLimit {
 public:
  explicit MemoryLimit(std::int64_t megabytes) : megabytes_(megabytes) {}

  // Asked before anything large is allocated. RESOURCE_EXHAUSTED at the limit.
  absl::Status Admit();
  // Whether memory is nearly used up. Costs nothing until Admit() has seen that it is.
  bool Tight();

 private:
  const std::int64_t megabytes_;
  std::atomic<bool> tight_ = false;
};

}  // namespace wary

#endif  // WARY_SERVER_OPS_MEMORY_LIMIT_H_
