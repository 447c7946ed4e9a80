// Every session of the server: finds them, limits them, and keeps the store up to date.

#ifndef WARY_SERVER_SESSION_TABLE_H_
#define WARY_SERVER_SESSION_TABLE_H_

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "server/options.h"
#include "server/slot.h"

namespace wary {

struct TableStatistics {
  // Sessions by v1::Condition. Those that are only on disk count as unspecified.
  std::array<std::int64_t, v1::Condition_ARRAYSIZE> sessions{};
  Clock::duration checkpoint_age{};  // All that happened longer ago than this is stored.
};

absl::Status TooManyStreams(int limit);

// Thread-safe. A change other than a step is stored before its call returns, and is not made if
// it cannot be stored. Steps are stored by Checkpoint().
class SessionTable {
 public:
  static absl::StatusOr<std::unique_ptr<SessionTable>> Open(std::unique_ptr<Store> store,
                                                            const Limits& limits);

  // Fails only on a malformed id: whether the session exists shows when the slot is used.
  absl::StatusOr<std::shared_ptr<Slot>> Find(const std::string& id);

  // Adds the session that `make` returns. An empty id picks one.
  absl::StatusOr<v1::Session> Add(
      std::string id, absl::FunctionRef<absl::StatusOr<std::unique_ptr<Session>>()> make);
  absl::StatusOr<v1::Session> Describe(const std::string& id);
  absl::StatusOr<v1::Snapshot> Save(const std::string& id);
  absl::StatusOr<v1::ListSessionsResponse> List(const v1::ListSessionsRequest& request);
  absl::Status Update(const v1::UpdateSessionRequest& request);
  absl::Status Delete(const std::string& id);
  absl::Status Merge(const std::string& id, Slot& slot, Slot::Fork fork);

  // Stores the steps since the last call, and moves idle sessions out of memory.
  absl::Status Checkpoint();
  // Stores a snapshot of every session, and fails if any step is lost. Call it once nothing else
  // is using the table.
  absl::Status Close();

  // False from a failed write until a checkpoint has succeeded.
  bool storage_works() const { return storage_works_; }
  TableStatistics Statistics();
  MemoryLimit& memory() { return memory_; }
  const Limits& limits() const { return limits_; }

 private:
  SessionTable(std::unique_ptr<Store> store, const Limits& limits, std::int64_t count)
      : store_(std::move(store)), limits_(limits), memory_(limits.max_memory_mb), count_(count) {}

  std::shared_ptr<Slot> FindIfPresent(const std::string& id);
  std::vector<std::shared_ptr<Slot>> ResidentSlots();
  absl::Status CheckRoom() const;
  absl::Status WriteChanges(Clock::time_point idle_since, std::size_t snapshot_budget);
  void ScheduleRelease();
  absl::Status Noted(absl::Status write);

  const std::unique_ptr<Store> store_;
  const Limits limits_;
  MemoryLimit memory_;
  std::atomic<std::int64_t> count_;
  std::atomic<bool> storage_works_ = true;
  std::atomic<Clock::time_point> checkpointed_ = Clock::now();
  // When next to release the pages of sessions that have left memory, if any have.
  std::optional<Clock::time_point> release_time_;  // Under write_mutex_.

  // Locks are taken in this order, then a slot's.
  std::mutex queue_mutex_;  // Calls line up here, so that at most one is ahead of a checkpoint.
  std::mutex write_mutex_;  // Orders writes to the store with the changes that they record.
  std::shared_mutex slots_mutex_;
  std::unordered_map<std::string, std::shared_ptr<Slot>> slots_;
};

}  // namespace wary

#endif  // WARY_SERVER_SESSION_TABLE_H_
