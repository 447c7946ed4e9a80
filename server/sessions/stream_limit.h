// Counts the open calls of some kind, and refuses one too many.

#ifndef WARY_SERVER_SESSIONS_STREAM_LIMIT_H_
#define WARY_SERVER_SESSIONS_STREAM_LIMIT_H_

#include <atomic>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"

namespace wary {

// Thread-safe.
class StreamLimit {
  struct Leave {
    void operator()(std::atomic<int>* open) const { --*open; }
  };

 public:
  // A call counts for as long as it holds one.
  using Ticket = std::unique_ptr<std::atomic<int>, Leave>;

  StreamLimit(int limit, const char* kind) : limit_(limit), kind_(kind) {}

  absl::StatusOr<Ticket> Admit() {
    Ticket ticket(&open_);
    if (++open_ <= limit_) return ticket;
    return absl::ResourceExhaustedError(
        absl::StrFormat("the server has its limit of %d %s", limit_, kind_));
  }
  int open() const { return open_; }

 private:
  const int limit_;
  const char* const kind_;
  std::atomic<int> open_ = 0;
};

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_STREAM_LIMIT_H_
