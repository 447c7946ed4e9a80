// Every session of the server: finds, limits, adds, changes and removes them.

#ifndef WARY_SERVER_SESSIONS_SESSION_TABLE_H_
#define WARY_SERVER_SESSIONS_SESSION_TABLE_H_

#include <array>
#include <memory>
#include <stop_token>
#include <string>

#include "server/ops/options.h"
#include "server/sessions/checkpointer.h"
#include "server/sessions/stream_limit.h"

namespace wary {

struct TableStatistics {
  // Sessions by v1::Condition. Those that are not in memory count as unspecified.
  std::array<std::int64_t, v1::Condition_ARRAYSIZE> sessions{};
  Clock::duration checkpoint_age{};  // All that happened longer ago than this is stored.
};

// Thread-safe. A change other than a step is stored before its call returns, and is not made if
// it cannot be stored. Steps are stored by the checkpointer.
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

  // Opens the stored sessions whose opening a plant would notice, so that their next steps need
  // not. Stops once memory is tight. Does nothing on a shared store, whose sessions follow their
  // calls.
  void OpenAhead(const std::stop_token& stop);

  TableStatistics Statistics();
  Checkpointer& checkpointer() { return checkpointer_; }
  const Lease& lease() { return store_->lease(); }
  MemoryLimit& memory() { return memory_; }
  StreamLimit& streams() { return streams_; }

 private:
  SessionTable(std::unique_ptr<Store> store, const Limits& limits)
      : store_(std::move(store)), limits_(limits) {}

  absl::Status CheckRoom();
  absl::Status Write(const SessionWrite& write);

  const std::unique_ptr<Store> store_;
  const Limits limits_;
  MemoryLimit memory_{limits_.max_memory_mb};
  StreamLimit streams_{limits_.max_streams, "streams (--max_streams)"};
  SlotMap slots_{*store_, memory_};
  Checkpointer checkpointer_{*store_, slots_, memory_, limits_.idle_seconds};
};

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_SESSION_TABLE_H_
