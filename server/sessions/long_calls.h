// Train, Watch and ExportPolicy, which each keep a thread for long. They work beside a session, on
// a copy or a feed, so that no step waits for them.

#ifndef WARY_SERVER_SESSIONS_LONG_CALLS_H_
#define WARY_SERVER_SESSIONS_LONG_CALLS_H_

#include <atomic>
#include <semaphore>

#include "absl/functional/function_ref.h"
#include "server/sessions/session_table.h"

namespace wary {

// Thread-safe. Knows nothing of the network.
class LongCalls {
 public:
  // The other end of a call.
  template <typename Response>
  struct Caller {
    absl::FunctionRef<bool()> gone;
    absl::FunctionRef<bool(const Response&)> write;
  };

  // Each call counts toward --max_streams.
  explicit LongCalls(SessionTable& table);

  absl::Status Train(absl::FunctionRef<bool(v1::TrainRequest&)> read,
                     const Caller<v1::TrainResponse>& caller);
  absl::Status Watch(const std::string& id, const Caller<v1::WatchResponse>& caller);
  absl::Status ExportPolicy(const std::string& id, absl::FunctionRef<bool()> gone,
                            v1::Policy& policy);

 private:
  // Runs a call if the limits allow one more.
  absl::Status Admitted(absl::FunctionRef<absl::Status()> call);
  // Runs heavy work on at most half the cores, between all calls.
  absl::Status InTurn(absl::FunctionRef<bool()> gone, absl::FunctionRef<absl::Status()> work);
  absl::Status Learn(const v1::TrainRequest& request, const Slot& slot, const Slot::Fork& fork,
                     absl::FunctionRef<bool()> gone, v1::TrainResponse& progress);

  SessionTable& table_;
  std::atomic<int> calls_ = 0;
  std::counting_semaphore<> turns_;
};

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_LONG_CALLS_H_
