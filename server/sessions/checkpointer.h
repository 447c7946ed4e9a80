// Keeps the store up to date with the sessions in memory, and moves them out of it: when they are
// idle, when another replica wants them, and at the end.

#ifndef WARY_SERVER_SESSIONS_CHECKPOINTER_H_
#define WARY_SERVER_SESSIONS_CHECKPOINTER_H_

#include <atomic>
#include <functional>
#include <future>
#include <mutex>
#include <stop_token>
#include <vector>

#include "server/sessions/slot_map.h"

namespace wary {

// Thread-safe, but the first four calls are made one at a time. They wait for no session: one that
// is busy is set aside, and written by a thread of its own when it is free.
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

  // Runs a write to the store between checkpoints. The caller has
  // the session's turn. Everyone waits for `write`, so it must not call into any session.
  absl::Status InOrder(absl::FunctionRef<absl::Status()> write);
  // For such a write. Passes on its result, and notes it if the store has failed.
  absl::Status Noted(absl::Status write);
  // A session has left memory.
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
  // A slot whose turn has been taken.
  struct Task {
    std::shared_ptr<Slot> slot;
    std::unique_lock<Turn> turn;
    Clock::time_point idle_since;  // It leaves memory if it has been unused since then.
    Wanted request;                // Of a handover.
    bool busy = false;
    bool unloaded = false;
  };
  using Tasks = std::vector<Task>;

  struct Plan {
    std::size_t snapshot_budget = 0;
    Clock::duration replay_allowance{};  // For each session.
    bool may_wait = false;
  };

  static void Add(const std::shared_ptr<Slot>& slot, Clock::time_point idle_since, Tasks& tasks);
  // Stores what the tasks' sessions have changed and unloads the idle ones, but for those that it
  // marks as busy.
  absl::Status WriteChanges(Tasks& tasks, Plan& plan);
  absl::Status Write(const std::vector<SessionWrite>& writes, const std::vector<Slot*>& slots);
  absl::Status Grant(Tasks& tasks, bool may_wait);
  void SetAside(Task task, std::function<absl::Status(Tasks&)> work);

  Store& store_;
  SlotMap& slots_;
  MemoryLimit& memory_;
  const double idle_seconds_;
  std::atomic<bool> storage_works_ = true;
  std::atomic<Clock::time_point> checkpointed_ = Clock::now();
  std::atomic<std::int64_t> count_ = 0;

  // When next to release the pages of sessions that have left memory, if any have.
  std::atomic<Clock::time_point> release_time_ = Clock::time_point::max();
  Clock::time_point recount_time_ = Clock::now();

  // Taken in this order, after any turn and any slot's lock.
  std::mutex queue_mutex_;  // Changes line up here, so that at most one is ahead of a checkpoint.
  std::mutex write_mutex_;
  std::vector<std::future<void>> set_aside_;  // Last, since destroying it waits for their work.
};

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_CHECKPOINTER_H_
