// The place of one session id in the server: its lock, its owning stream, and its changes that are
// not yet stored. The session itself comes into memory on demand, and may not exist at all.

#ifndef WARY_SERVER_SLOT_H_
#define WARY_SERVER_SLOT_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "server/memory_limit.h"
#include "server/session.h"
#include "server/step_feed.h"
#include "server/store.h"

namespace wary {

using Clock = std::chrono::steady_clock;

// A stream's standing with one slot.
struct Claim {
  std::uint64_t stream = 0;      // Later streams have higher numbers.
  std::uint64_t generation = 0;  // Of the session that it stepped; 0 if it has stepped none.
};

// When to write a snapshot in place of a journal.
enum class Snapshots : std::uint8_t { kNever, kWhenDue, kAlways };

// Thread-safe. Only Merge() holds the lock while the store is written.
class Slot {
 public:
  Slot(std::string id, Store& store, MemoryLimit& memory)
      : id_(std::move(id)), store_(store), memory_(memory) {}

  // `claim` is null for a unary call. Unless `may_wait`, returns nothing and does nothing if the
  // step could be slow: the session is heavy, busy or on disk.
  std::optional<absl::Status> Step(const v1::StepRequest& request, Claim* claim, bool may_wait,
                                   v1::StepResponse& response);
  // Does the learning that the last step left for later, unless the session is busy. Returns false
  // and does nothing if that could be slow and not `may_wait`.
  bool CatchUp(bool may_wait);
  // Whether the claim is on the session that is here now, as owner or displaced.
  bool Remembers(const Claim& claim) const { return claim.generation == generation_; }

  // Runs a reader that takes about as long as this many steps. If the session's plant would
  // notice the wait, the reader gets a copy.
  absl::Status Read(int steps, absl::FunctionRef<absl::Status(Session&)> reader);
  absl::StatusOr<v1::Snapshot> Save();
  // A copy of the session, and the moment at which it was taken.
  struct Fork {
    std::unique_ptr<Session> session;
    std::uint64_t changes = 0;
  };
  absl::StatusOr<Fork> MakeFork();
  // ABORTED if the session has been stepped, updated, replaced or deleted since.
  absl::Status CheckUnchangedSince(const Fork& fork) const;
  // Nothing unless the session is in memory.
  std::optional<v1::SessionSummary> Summarize();

  // The table calls the rest one at a time, each in order with its write to the store.
  void Adopt(std::unique_ptr<Session> session, std::size_t snapshot_bytes);
  void Forget();
  // What the store lacks, if anything. It then counts as stored, unless WriteFailed() is called.
  std::optional<SessionWrite> TakeChanges(Snapshots snapshots);
  // The same, followed by the update, which is checked but not applied.
  absl::StatusOr<SessionWrite> TakeChangesAndUpdate(const v1::UpdateSessionRequest& request);
  absl::Status Update(const v1::UpdateSessionRequest& request);
  // Puts the fork in the session's place once `write` has stored it, unless the session has
  // changed. Steps wait for this write, since they would otherwise be lost.
  absl::Status Merge(Fork fork, std::size_t snapshot_bytes,
                     absl::FunctionRef<absl::Status()> write);
  void WriteFailed();
  // Drops the session from memory if its stored snapshot is current and it has been idle since.
  void Unload(Clock::time_point idle_since);

  // These do not wait for the lock.
  bool unsaved() const { return unsaved_; }
  bool IdleSince(Clock::time_point time) const { return last_used_.load() <= time; }
  bool resident() const { return condition() != v1::CONDITION_UNSPECIFIED; }
  v1::Condition condition() const { return condition_; }
  std::uint64_t generation() const { return generation_; }
  std::uint64_t updates() const { return updates_; }
  StepFeed& feed() { return feed_; }

 private:
  absl::Status Load();
  absl::Status LoadRecords();
  void Install(std::unique_ptr<Session> session);
  Clock::duration ExpectedStepTime() const;
  void Record(Clock::duration step_time);
  SessionWrite Take(bool snapshot, const std::string& tail, std::unique_lock<std::mutex> lock);

  const std::string id_;
  Store& store_;
  MemoryLimit& memory_;

  // Written under the lock.
  std::atomic<v1::Condition> condition_ = v1::CONDITION_UNSPECIFIED;
  std::atomic<Clock::time_point> last_used_ = Clock::now();
  std::atomic<bool> unsaved_ = false;
  std::atomic<std::uint64_t> generation_ = 1;  // Rises when the session is deleted.
  std::atomic<std::uint64_t> changes_ = 0;     // Steps, updates, merges and deletions.
  std::atomic<std::uint64_t> updates_ = 0;     // Updates and merges.
  StepFeed feed_;

  std::mutex mutex_;
  std::unique_ptr<Session> session_;
  std::uint64_t owner_ = 0;
  // Typical, and unknown before the first step.
  std::optional<Clock::duration> step_time_;
  std::optional<Clock::duration> catch_up_time_;
  bool behind_ = false;  // The next step would have to catch up first.
  bool damage_logged_ = false;

  std::string journal_;          // Steps since the last write.
  bool needs_snapshot_ = false;  // The store has missed something, so a journal is of no use.
  std::size_t snapshot_bytes_ = 0;
  // What loading would have to replay on top of the stored snapshot.
  std::size_t replay_bytes_ = 0;
  Clock::duration replay_time_{};
};

}  // namespace wary

#endif  // WARY_SERVER_SLOT_H_
