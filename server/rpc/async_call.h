// What the calls that run on completion queues have in common: Step, Control and StepBatch.

#ifndef WARY_SERVER_RPC_ASYNC_CALL_H_
#define WARY_SERVER_RPC_ASYNC_CALL_H_

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <atomic>
#include <deque>
#include <memory>
#include <optional>

#include "server/rpc/rerouter.h"
#include "server/rpc/service.h"
#include "server/rpc/worker_pool.h"

namespace wary {

// Two queues, with a thread each. Only the first watches the sockets, because a second watcher
// would add a thread switch to a lone plant's steps. The spare one takes streams once they are
// many.
struct QueuePair {
  struct SpareQueue : grpc::CompletionQueue {
    SpareQueue()
        : CompletionQueue({GRPC_CQ_CURRENT_VERSION, GRPC_CQ_NEXT, GRPC_CQ_NON_POLLING, nullptr}) {}
  };

  std::unique_ptr<grpc::ServerCompletionQueue> polling;
  SpareQueue spare;
  std::atomic<int> polling_streams = 0;
  std::atomic<int> spare_streams = 0;
};

// What the calls share. Thread-safe.
struct CallContext {
  // Workers outnumber the cores, so that the kernel shares time between heavy sessions and none
  // waits for another's whole step.
  CallContext(Service& raw_service, SessionTable& session_table, const Access& access_rules,
              Metrics& server_metrics, unsigned cores)
      : service(raw_service),
        table(session_table),
        access(access_rules),
        metrics(server_metrics),
        workers(4 * cores),
        openers(8 * cores) {
    for (unsigned i = 0; i < cores; ++i) lanes.emplace_back(4);
  }

  Service& service;
  SessionTable& table;
  const Access& access;
  Metrics& metrics;
  Rerouter rerouter{table.lease()};
  std::atomic<int> calls = 0;
  std::atomic<bool> stopping = false;
  std::atomic<std::uint64_t> streams_opened = 0;

  // These are apart, so that no running session's step queues behind the store or a batch.
  WorkerPool workers;
  WorkerPool openers;
  // Of batches. A session of a fleet keeps to one, and so to one core's caches.
  std::deque<WorkerPool> lanes;
};

// A call has one operation under way at a time, tagged with its own address, so it needs no lock.
// It deletes itself after its last one. Messages are raw bytes, so that a session can keep its last
// reply as it was sent, and a request that cannot be parsed is refused like any other.
class AsyncCall {
 public:
  AsyncCall(const AsyncCall&) = delete;
  AsyncCall& operator=(const AsyncCall&) = delete;

  // A queue has returned this call's tag.
  void Complete(bool ok);

 protected:
  AsyncCall(CallContext& shared, grpc::CompletionQueue* queue);
  virtual ~AsyncCall();

  // The operation has completed.
  virtual void Proceed(bool ok) = 0;
  // Sends bytes_, or the refusal.
  virtual void Reply(const absl::Status& status) = 0;

  // Reply() for another thread. Every operation starts on the queue's own, so the order of all that
  // touches a call can be checked without looking inside gRPC. The call may be gone on return.
  void HandBack(const absl::Status& status);
  // Authorises a call that counts toward --max_streams, as it then does until it is deleted.
  absl::Status Admit();
  // Takes the request out of bytes_.
  absl::Status Parse(google::protobuf::Message& request);
  void SetBytes(const std::string& reply);

  CallContext& shared_;
  grpc::ServerContext context_;
  grpc::ByteBuffer bytes_;

 private:
  grpc::CompletionQueue* const queue_;
  std::atomic<bool> handed_back_ = false;
  StreamLimit::Ticket ticket_;
  absl::Status verdict_;
  std::optional<grpc::Alarm> alarm_;
};

// A StepResponse that holds the refusal, serialised.
std::string RefusalReply(const absl::Status& refusal, const v1::StepRequest& request);

// Each waits for a call of its kind, which then waits for the next.
void AcceptSteps(CallContext& shared, QueuePair& queues);
void AcceptStreams(CallContext& shared, QueuePair& queues);
void AcceptBatches(CallContext& shared, QueuePair& queues);

}  // namespace wary

#endif  // WARY_SERVER_RPC_ASYNC_CALL_H_
