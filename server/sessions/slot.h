// The place of one session id in the server: its lock, its owning stream, and its changes that are
// not yet stored. The session itself comes into memory on demand, and may not exist at all.

#ifndef WARY_SERVER_SESSIONS_SLOT_H_
#define WARY_SERVER_SESSIONS_SLOT_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "server/ops/memory_limit.h"
#include "server/sessions/backlog.h"
#include "server/sessions/session.h"
#include "server/sessions/step_feed.h"
#include "server/sessions/target_times.h"
#include "server/sessions/tenure.h"

namespace wary {

// A stream's standing with one slot.
struct Claim {
  std::uint64_t stream = 0;      // Later streams have higher numbers.
  std::uint64_t generation = 0;  // Of the session that it stepped; 0 if it has stepped none.
};

// A refusal's payload under this name is a serialised v1::Error, with what the status cannot hold.
inline constexpr const char* kErrorDetails = "type.googleapis.com/wary.v1.Error";

// When to write a snapshot in place of a journal.
enum class Snapshots : std::uint8_t { kNever, kWhenDue, kAlways };

// Thread-safe. Only Merge() holds the lock while the store is written.
class Slot {
 public:
  Slot(std::string id, Store& store, MemoryLimit& memory)
      : id_(std::move(id)), store_(store), memory_(memory), tenure_(store) {}

  // Sets `reply` to a serialised StepResponse. `claim` is null for a unary call. Unless `may_wait`,
  // returns nothing and does nothing if the step could be slow: the session is heavy, busy or not
  // Ready().
  std::optional<absl::Status> Step(const v1::StepRequest& request, Claim* claim, bool may_wait,
                                   std::string& reply);
  // Does the learning that the last step left for later, unless the session is busy. Returns false
  // and does nothing if that could be slow and not `may_wait`.
  bool CatchUp(bool may_wait);

  // Runs a reader that takes about as long as this many steps. If the session's plant would
  // notice the wait, the reader gets a copy.
  absl::Status Read(int steps, absl::FunctionRef<absl::Status(Session&)> reader);
  absl::StatusOr<v1::Snapshot> Save();
  // A copy of the session, and the moment at which it was taken.
  struct Fork {
    std::unique_ptr<Session> session;
    std::uint64_t changes = 0;
    TargetTimes target_times;
  };
  absl::StatusOr<Fork> MakeFork();
  // ABORTED if the session has been stepped, updated, replaced, deleted or moved since.
  absl::Status CheckUnchangedSince(const Fork& fork) const;
  // Nothing unless the session is Ready().
  std::optional<v1::SessionSummary> Summarize();
  // Takes hold of the session without opening it. Another replica that has it is asked to hand it
  // over, and is waited for only if `wait`.
  absl::StatusOr<Hold> Acquire(bool wait);

  // The rest are called one at a time, each in order with its write to the store.
  void Adopt(std::unique_ptr<Session> session, const Hold& hold, std::size_t snapshot_bytes);
  void Forget();
  // What the store lacks, if anything. It then counts as stored, unless one of the next two is
  // called.
  std::optional<SessionWrite> TakeChanges(Snapshots snapshots, Clock::duration replay_allowance);
  void WriteFailed(const SessionWrite& write = {});
  // The store has turned this hold down, so what is in memory is out of date.
  void FencedOff(const Hold& hold);
  // TakeChanges(), followed by the update, which is checked but not applied.
  absl::StatusOr<SessionWrite> TakeChangesAndUpdate(const v1::UpdateSessionRequest& request);
  absl::Status Update(const v1::UpdateSessionRequest& request);
  // Puts the fork in the session's place once `write` has stored it, unless the session has
  // changed. Steps wait for this write, since they would otherwise be lost.
  absl::Status Merge(Fork fork, std::size_t snapshot_bytes,
                     absl::FunctionRef<absl::Status(const Hold&)> write);
  // Drops the session from memory if its stored snapshot is current and it has been idle since.
  void Unload(Clock::time_point idle_since);
  // Drops it if its lease was revoked and nothing is left to store.
  void UnloadIfRevoked();
  // Calls wait between these two, and the hold ends if the session has been unloaded meanwhile. If
  // that takes long, a call cancels the handover instead. Returns false, and does nothing, if the
  // session is being opened, the request is out of date, or a handover was just cancelled.
  bool StartHandover(const Wanted& request);
  void FinishHandover();
  // Between them: it has been unloaded, so the handover can no longer be cancelled.
  bool HasLeft() const { return !resident() && leaving_; }

  // These do not wait for the lock.
  bool unsaved() const { return unsaved_; }
  // Its steps take so little time that a second visit, for CatchUp(), would add much to them.
  bool light() const { return light_.load(std::memory_order_relaxed); }
  bool IdleSince(Clock::time_point time) const { return last_used_.load() <= time; }
  bool resident() const { return condition() != v1::CONDITION_UNSPECIFIED; }
  // Whether a call would be served without the store.
  bool Ready() const { return resident() && !leaving_ && tenure_.Valid(); }
  const Tenure& tenure() const { return tenure_; }
  // Whether the claim is on the session that is here now, as owner or displaced.
  bool Remembers(const Claim& claim) const { return claim.generation == generation_; }
  bool Displaced(const Claim& claim) const { return claim.stream != owner_ && Remembers(claim); }
  v1::Condition condition() const { return condition_; }
  std::uint64_t generation() const { return generation_; }
  std::uint64_t updates() const { return updates_; }
  StepFeed& feed() { return feed_; }

 private:
  std::unique_lock<std::mutex> LockOnceSettled();
  absl::Status TakeHold(bool wait);
  absl::Status Load();
  absl::Status LoadRecords();
  void Install(std::unique_ptr<Session> session, Backlog backlog);
  void LetGo();
  absl::Status StepReminded(const v1::StepRequest& request, WallClock::time_point arrival);
  absl::Status WithNumbers(absl::Status refusal) const;
  absl::Status CheckOwner(const Claim* claim) const;
  Clock::duration ExpectedStepTime() const;
  void Record(Clock::duration step_time);
  SessionWrite Take(bool snapshot, const std::string& tail, std::unique_lock<std::mutex> lock);

  const std::string id_;
  Store& store_;
  MemoryLimit& memory_;

  // Written under the lock.
  std::atomic<v1::Condition> condition_ = v1::CONDITION_UNSPECIFIED;
  std::atomic<bool> unsaved_ = false;
  std::atomic<bool> leaving_ = false;
  std::atomic<bool> light_ = false;
  std::atomic<Clock::time_point> last_used_ = Clock::now();
  std::atomic<std::uint64_t> owner_ = 0;
  std::atomic<std::uint64_t> generation_ = 1;  // Rises when the session is deleted.
  std::atomic<std::uint64_t> changes_ = 0;     // Steps, updates, merges, deletions and moves.
  std::atomic<std::uint64_t> updates_ = 0;     // Updates and merges.
  Tenure tenure_;

  std::mutex mutex_;
  std::unique_ptr<Session> session_;
  Backlog backlog_;
  TargetTimes target_times_;
  std::uint64_t stream_sequence_ = 0;  // The last number that came on a stream.
  // Typical, and unknown before the first step.
  std::optional<Clock::duration> step_time_;
  std::optional<Clock::duration> catch_up_time_;
  bool behind_ = false;  // The next step would have to catch up first.
  bool damage_logged_ = false;
  std::int64_t takeovers_at_leaving_ = 0;
  Clock::time_point staying_until_ = Clock::time_point::min();
  StepFeed feed_;
  std::condition_variable settled_;
};

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_SLOT_H_
