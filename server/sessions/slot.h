// The place of one session id in the server: its lock, and its changes that are not yet stored. The
// session itself comes into memory on demand, and may not exist at all.

#ifndef WARY_SERVER_SESSIONS_SLOT_H_
#define WARY_SERVER_SESSIONS_SLOT_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "server/ops/memory_limit.h"
#include "server/sessions/alarm_log.h"
#include "server/sessions/backlog.h"
#include "server/sessions/ownership.h"
#include "server/sessions/pace.h"
#include "server/sessions/session.h"
#include "server/sessions/step_feed.h"
#include "server/sessions/target_times.h"
#include "server/sessions/tenure.h"
#include "server/sessions/turn.h"

namespace wary {

// A refusal's payload under this name is a serialised v1::Error, with what the status cannot hold.
inline constexpr const char* kErrorDetails = "type.googleapis.com/wary.v1.Error";

// When to write a snapshot in place of a journal.
enum class Snapshots : std::uint8_t { kNever, kWhenDue, kAlways };

// Thread-safe. Any call into the session may keep the lock for seconds, so whoever serves other
// sessions too passes false for `may_wait`.
class Slot {
 public:
  using Writer = absl::FunctionRef<absl::Status(const SessionWrite&)>;

  // A copy of the session, and the moment at which it was taken.
  struct Fork {
    std::unique_ptr<Session> session;
    std::uint64_t version = 0;
    TargetTimes target_times;
  };

  Slot(std::string id, Store& store, MemoryLimit& memory)
      : id_(std::move(id)), store_(store), memory_(memory), tenure_(id_, store) {}

  // On success gives `send` a serialised StepResponse, under the lock and before the step is
  // journalled, so that the plant need not wait for that. `claim` is null for a unary call. Unless
  // `may_wait`, returns nothing and does nothing if the step could be slow: the session is heavy,
  // busy or not Ready(). UNAVAILABLE if another step has long been waiting.
  std::optional<absl::Status> Step(const v1::StepRequest& request, Claim* claim, bool may_wait,
                                   absl::FunctionRef<void(const std::string&)> send);
  // Does the learning that the last step left for later, unless the session is busy. Returns false
  // and does nothing if that could be slow and not `may_wait`.
  bool CatchUp(bool may_wait);

  // Runs a reader that takes about as long as this many steps, unless the session's plant would
  // notice the wait. Returns nothing in that case, and the reader should have a fork. The reader
  // may also decide so itself.
  std::optional<absl::Status> Read(int steps,
                                   absl::FunctionRef<std::optional<absl::Status>(Session&)> reader);
  absl::StatusOr<v1::Snapshot> Save();
  // RESOURCE_EXHAUSTED if there is no room for it.
  absl::StatusOr<Fork> MakeFork();
  // ABORTED if the session has been stepped, updated, replaced, deleted or moved since.
  absl::Status CheckUnchangedSince(const Fork& fork) const;
  // Nothing unless the session is Ready(), and free by the deadline.
  std::optional<v1::SessionSummary> Summarize(Clock::time_point deadline);
  // Takes hold of the session without opening it, as Tenure::Secure() does.
  absl::StatusOr<Hold> Acquire(bool wait);

  // The calls from here to Unload() need this.
  Turn& turn() { return turn_; }
  void Adopt(std::unique_ptr<Session> session, const Hold& hold, std::size_t snapshot_bytes);
  void Forget();
  // Applies the update once `write` has stored it. Steps go on during the write.
  absl::Status Update(const v1::UpdateSessionRequest& request, Writer write);
  // Puts the fork in the session's place once `write` has stored `whole`, unless the session has
  // changed. Steps wait for this write, since they would otherwise be lost.
  absl::Status Merge(Fork fork, SessionWrite whole, Writer write);
  // What the store lacks, if anything. It then counts as stored, unless WriteFailed() is called.
  // Fails only if it would have to wait.
  absl::StatusOr<std::optional<SessionWrite>> TakeChanges(Snapshots snapshots,
                                                          Clock::duration replay_allowance,
                                                          bool may_wait);
  // Never waits.
  void WriteFailed(const SessionWrite& write);
  // Drops the session if its tenure has ended, or if its stored snapshot is current and it has been
  // idle since. Returns whether it is out of memory, and not being opened.
  bool Unload(Clock::time_point idle_since, bool may_wait);

  // These do not wait for the lock.
  bool unsaved() const { return unsaved_since() != kSaved; }
  Clock::time_point unsaved_since() const { return unsaved_since_; }
  bool IdleSince(Clock::time_point time) const { return last_used_.load() <= time; }
  bool resident() const { return condition() != v1::CONDITION_UNSPECIFIED; }
  // Whether a call would be served without the store.
  bool Ready() const { return resident() && !tenure_.leaving() && tenure_.Valid(); }
  v1::Condition condition() const { return condition_; }
  std::uint64_t updates() const { return updates_; }
  Tenure& tenure() { return tenure_; }
  const Ownership& ownership() const { return ownership_; }
  const Pace& pace() const { return pace_; }
  StepFeed& feed() { return feed_; }
  // From one thread at a time.
  void LogAlarms(Clock::time_point now) { alarms_.Flush(id_, condition(), now); }

 private:
  using Lock = std::unique_lock<std::mutex>;

  // A write that the backlog has yet to take back.
  struct Failed {
    std::int64_t fence = 0;
    std::optional<std::string> journal;  // None if only a snapshot can make up for it.
  };

  static constexpr Clock::time_point kSaved = Clock::time_point::max();

  absl::Status StepReminded(const v1::StepRequest& request, WallClock::time_point arrival,
                            absl::FunctionRef<void()> answered);
  absl::Status WithNumbers(absl::Status refusal) const;
  absl::Status CheckOwner(const Claim* claim) const;
  void Record(Clock::time_point start);
  void NoteUnsaved(Clock::time_point time);
  std::uint64_t version() const { return changes_ + tenure_.endings(); }

  Lock LockOnceSettled();
  absl::StatusOr<Lock> LockForStep();
  Lock LockForWriter(bool may_wait);
  absl::Status TakeHold(bool wait);
  absl::Status Load(MemoryLimit::Use use = MemoryLimit::Use::kOther);
  absl::Status LoadRecords(MemoryLimit::Use use);
  void Install(std::unique_ptr<Session> session, Backlog backlog);
  SessionWrite Take(bool snapshot, const std::string& tail, Lock lock);

  const std::string id_;
  Store& store_;
  MemoryLimit& memory_;
  Tenure tenure_;
  std::atomic<Clock::time_point> unsaved_since_ = kSaved;
  std::atomic<Clock::time_point> step_waiting_since_ = Clock::time_point::max();

  // Written under the lock.
  std::atomic<v1::Condition> condition_ = v1::CONDITION_UNSPECIFIED;
  std::atomic<Clock::time_point> last_used_ = Clock::now();
  std::atomic<std::uint64_t> changes_ = 0;  // Steps, updates, merges and adoptions.
  std::atomic<std::uint64_t> updates_ = 0;  // Updates and merges.
  Ownership ownership_;
  Pace pace_;
  AlarmLog alarms_;

  std::mutex mutex_;
  std::unique_ptr<Session> session_;
  Backlog backlog_;
  TargetTimes target_times_;
  bool damage_logged_ = false;
  StepFeed feed_;

  // Each of these is taken before the lock.
  std::mutex fork_mutex_;  // So that each fork is admitted with the last one's memory counted.
  Turn turn_;
  std::optional<Failed> failed_;  // Belongs to whoever has the turn.
};

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_SLOT_H_
