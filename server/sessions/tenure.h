// This server's hold on one session in the store, and the wait for it if another replica has it.

#ifndef WARY_SERVER_SESSIONS_TENURE_H_
#define WARY_SERVER_SESSIONS_TENURE_H_

#include <atomic>
#include <string>

#include "server/storage/store.h"

namespace wary {

// Not thread-safe, but for the calls that say so.
class Tenure {
 public:
  explicit Tenure(Store& store) : store_(store), lease_(store.lease()) {}

  // Moved() if the other replica has not let go half a second after it was first asked, or at
  // once unless `wait`.
  absl::Status Acquire(const std::string& id, bool wait);
  void Begin(const Hold& hold) {
    hold_ = hold;
    term_ = hold.term;
  }
  void End() {
    Begin({});
    ++endings_;
  }
  Hold& hold() { return hold_; }

  // Thread-safe.
  bool begun() const { return term_ != 0; }
  bool Valid() const { return lease_.Covers(term_); }
  // The lease's term is over, so the hold will never be valid again.
  bool Revoked() const { return begun() && term_ != lease_.term(); }
  std::uint64_t endings() const { return endings_; }

 private:
  Store& store_;
  const Lease& lease_;
  std::atomic<std::int64_t> term_ = 0;
  std::atomic<std::uint64_t> endings_ = 0;
  Hold hold_;
  Clock::time_point asked_ = Clock::time_point::min();
};

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_TENURE_H_
