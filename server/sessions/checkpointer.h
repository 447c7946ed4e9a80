// Keeps the store up to date with the sessions in memory, and moves them out of it: when they are
// idle, when another replica wants them, and at the end.

#ifndef WARY_SERVER_SESSIONS_CHECKPOINTER_H_
#define WARY_SERVER_SESSIONS_CHECKPOINTER_H_

#include <atomic>
#include <mutex>
#include <optional>
#include <stop_token>

#include "server/sessions/slot_map.h"

namespace wary {

// Thread-safe.
class Checkpointer {
 public:
  Checkpointer(Store& store, SlotMap& slots, MemoryLimit& memory, double idle_seconds)
      : store_(store), slots_(slots), memory_(memory), idle_seconds_(idle_seconds) {}

  // Checkpoints and hands over until it is stopped.
  void Run(const std::stop_token& stop);
  // Stores the steps since the last call, and moves idle sessions out of memory.
  absl::Status Checkpoint();
  // Stores and releases sessions that other replicas have asked for, unless the store is failing.
  absl::Status HandOver(const std::vector<Wanted>& requests);
  // Stores a snapshot of every session, and fails if any step is lost. Call it once nothing else
  // is using them.
  absl::Status Close();

  // Runs a change that writes to the store, between checkpoints.
  absl::Status InOrder(absl::FunctionRef<absl::Status()> change);
  // For such a change. Passes on a write's result, and notes it if the store has failed.
  absl::Status Noted(absl::Status write);
  // For such a change, when a session has left memory.
  void ScheduleRelease();

  // False from a failed write until a checkpoint has succeeded, while the lease has run out, and
  // while the store is damaged.
  bool storage_works() const {
    return storage_works_ && store_.lease().Runs() && !store_.damaged();
  }
  // All that happened longer ago than this is stored.
  Clock::duration age() const { return Clock::now() - checkpointed_.load(); }
  // Sessions in the store. Other replicas' changes show within seconds.
  std::atomic<std::int64_t>& count() { return count_; }

 private:
  // Returns whether it has stored every change.
  absl::StatusOr<bool> WriteChanges(const Slots& slots, Clock::time_point idle_since,
                                    std::size_t snapshot_budget);

  Store& store_;
  SlotMap& slots_;
  MemoryLimit& memory_;
  const double idle_seconds_;
  std::atomic<bool> storage_works_ = true;
  std::atomic<Clock::time_point> checkpointed_ = Clock::now();
  std::atomic<std::int64_t> count_ = 0;

  // Locks are taken in this order, then the map's, then a slot's.
  std::mutex queue_mutex_;  // Changes line up here, so that at most one is ahead of a checkpoint.
  std::mutex write_mutex_;  // Orders writes to the store with the changes that they record.
  // When next to release the pages of sessions that have left memory, if any have.
  std::optional<Clock::time_point> release_time_;
  Clock::time_point recount_time_ = Clock::now();
};

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_CHECKPOINTER_H_
