// What the store lacks of one session, and whether a journal or a snapshot should make it up.

#ifndef WARY_SERVER_SESSIONS_BACKLOG_H_
#define WARY_SERVER_SESSIONS_BACKLOG_H_

#include <algorithm>
#include <string>
#include <utility>

#include "server/ops/clock.h"

namespace wary {

// Not thread-safe.
class Backlog {
 public:
  // The store has all of the session: a snapshot, and perhaps journals to replay on top of it.
  explicit Backlog(std::size_t snapshot_bytes = 0, std::size_t replay_bytes = 0,
                   Clock::duration replay_time = {})
      : snapshot_bytes_(snapshot_bytes), replay_bytes_(replay_bytes), replay_time_(replay_time) {}

  void AddStep(const std::string& entry) {
    replay_bytes_ += entry.size();
    if (journal_.size() > journal_limit_) RequireSnapshot();
    if (!needs_snapshot_) journal_ += entry;
  }
  void AddWork(Clock::duration time) { replay_time_ += time; }
  // The store has missed something, so a journal is of no use.
  void RequireSnapshot() {
    std::string().swap(journal_);
    needs_snapshot_ = true;
  }

  bool empty() const { return journal_.empty() && !needs_snapshot_; }
  bool needs_snapshot() const { return needs_snapshot_; }
  bool snapshot_is_current() const { return !needs_snapshot_ && replay_bytes_ == 0; }
  // Once a journal is as long as the snapshot, a new snapshot no more than doubles the writing. A
  // large one earns a longer replay, or it would be rewritten every few steps.
  bool SnapshotIsDue(Clock::duration replay_allowance) const {
    return needs_snapshot_ || replay_bytes_ > std::max(snapshot_bytes_, kMinReplayBytes) ||
           replay_time_ > replay_allowance + kReplayTimePerByte * snapshot_bytes_;
  }

  // The steps since the last call. They then count as stored, unless they are put back.
  std::string TakeJournal() {
    journal_limit_ = kMaxJournalBytes;
    std::string taken = journal_;  // The buffer stays, so that a step need not allocate.
    journal_.clear();
    return taken;
  }
  // They may have been stored all the same, but replay skips a step that it has seen.
  void PutBack(const std::string& journal) {
    journal_limit_ = snapshot_bytes_;
    if (!needs_snapshot_) journal_.insert(0, journal);
  }

 private:
  static constexpr std::chrono::nanoseconds kReplayTimePerByte{100};
  static constexpr std::size_t kMinReplayBytes = std::size_t{64} << 10;
  static constexpr std::size_t kMaxJournalBytes = std::size_t{4} << 20;

  std::string journal_;
  // If the store stalls or fails, a journal this long gives way to a snapshot.
  std::size_t journal_limit_ = kMaxJournalBytes;
  bool needs_snapshot_ = false;
  std::size_t snapshot_bytes_;
  std::size_t replay_bytes_;
  Clock::duration replay_time_;
};

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_BACKLOG_H_
