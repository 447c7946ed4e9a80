// The calls that may keep a thread for long. They work beside a session, on a copy or a feed, so
// that no step waits for them.

#ifndef WARY_SERVER_SESSIONS_LONG_CALLS_H_
#define WARY_SERVER_SESSIONS_LONG_CALLS_H_

#include "absl/functional/function_ref.h"
#include "server/sessions/core_share.h"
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

  explicit LongCalls(SessionTable& table) : table_(table) {}

  // These three count toward --max_streams.
  absl::Status Train(absl::FunctionRef<bool(v1::TrainRequest&)> read,
                     const Caller<v1::TrainResponse>& caller);
  absl::Status Watch(const std::string& id, const Caller<v1::WatchResponse>& caller);
  absl::Status ExportPolicy(const std::string& id, absl::FunctionRef<bool()> gone,
                            v1::Policy& policy);

  // Refuses, early on, a call whose results would not fit in memory or would take too much work.
  absl::Status Evaluate(const v1::EvaluateRequest& request, absl::FunctionRef<bool()> gone,
                        v1::EvaluateResponse& response);
  absl::Status Forecast(const v1::ForecastRequest& request, absl::FunctionRef<bool()> gone,
                        v1::ForecastResponse& response);

 private:
  // Runs a call if the limits allow one more.
  absl::Status Admitted(absl::FunctionRef<absl::Status()> call);
  // Runs heavy work on a core of the share.
  absl::Status InTurn(absl::FunctionRef<bool()> gone, absl::FunctionRef<absl::Status()> work);
  absl::Status Learn(const v1::TrainRequest& request, const Slot& slot, const Slot::Fork& fork,
                     absl::FunctionRef<bool()> gone, v1::TrainResponse& progress);

  SessionTable& table_;
  // Far below gRPC's threads, which the short calls need too.
  StreamLimit calls_{256, "Train, Watch and ExportPolicy calls"};
  CoreShare cores_;
};

}  // namespace wary

#endif  // WARY_SERVER_SESSIONS_LONG_CALLS_H_
