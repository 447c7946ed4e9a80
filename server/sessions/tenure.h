// This server's hold on one session in the store: getting it, keeping it under the lease, and
// handing it to another replica. It knows nothing of the session itself.

#ifndef WARY_SERVER_SESSIONS_TENURE_H_
#define WARY_SERVER_SESSIONS_TENURE_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>

#include "server/storage/store.h"

namespace wary {

// Thread-safe, but Secure() and Adopt() are called one at a time. Only Secure() waits for the
// store. Once a tenure has ended, whatever is in memory of its session is out of date.
class Tenure {
 public:
  Tenure(std::string id, Store& store) : id_(std::move(id)), store_(store), lease_(store.lease()) {}

  // Takes hold, unless it has it. Another replica that has the session is asked to hand it over:
  // Moved() if it has not half a second after it was first asked, or at once unless `wait`. Returns
  // whether a stream took the session over while it was away.
  absl::StatusOr<bool> Secure(bool wait);
  // Begins with the hold on a new session. Returns false if Secure() has been quicker.
  bool Adopt(const Hold& hold);
  Hold hold() const;
  void NoteTakeover();

  // The store has turned this hold down.
  void Lose(const Hold& hold);
  void EndIfRevoked();
  // The session has been deleted.
  void Forget();

  // A handover starts, is committed once the session has left memory, and finishes in any case.
  // The first two return false if the request is out of date, or the handover has been cancelled.
  bool StartHandover(const Wanted& request);
  bool CommitHandover(const Wanted& request);
  void FinishHandover();
  // Returns once there is no handover. One that is slow to be committed is cancelled.
  void AwaitHandover();

  // These take no lock.
  bool begun() const { return term_ != 0; }
  bool leaving() const { return stage_ != Stage::kStaying; }
  bool Valid() const { return lease_.Covers(term_); }
  // The lease's term is over, so the hold will never be valid again.
  bool Revoked() const { return begun() && term_ != lease_.term(); }
  std::uint64_t endings() const { return endings_; }

 private:
  enum class Stage : std::uint8_t { kStaying, kLeaving, kLeft };

  absl::StatusOr<Hold> Acquire(bool wait);
  void Begin(const Hold& hold);
  void End();

  const std::string id_;
  Store& store_;
  const Lease& lease_;
  Clock::time_point asked_ = Clock::time_point::min();

  // Written under the lock.
  std::atomic<std::int64_t> term_ = 0;
  std::atomic<std::uint64_t> endings_ = 0;
  std::atomic<Stage> stage_ = Stage::kStaying;

  mutable std::mutex mutex_;
  std::condition_variable settled_;
  Hold hold_;
  std::int64_t takeovers_at_leaving_ = 0;
  Clock::time_point staying_until_ = Clock::time_point::min();
};

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_TENURE_H_
