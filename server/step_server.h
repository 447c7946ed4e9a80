// Serves Step, Control and StepBatch on completion queues, so that a stream costs no thread and a
// client that never reads holds up only itself. A brief step is answered on the queue's own thread;
// one that may be slow goes to a worker, and so does every batch.

#ifndef WARY_SERVER_STEP_SERVER_H_
#define WARY_SERVER_STEP_SERVER_H_

#include <grpcpp/server_builder.h>

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "server/rerouter.h"
#include "server/service.h"
#include "server/worker_pool.h"

namespace wary {

class StepServer {
 public:
  // Adds its queues to the builder.
  StepServer(Service& service, SessionTable& table, const Access& access, Metrics& metrics,
             int max_streams, grpc::ServerBuilder& builder);

  // Call once the gRPC server has started.
  void Start();
  // Returns after that long. On a shared store, routed streams are ended meanwhile, a few at a
  // time.
  void Drain(Clock::duration length);
  // Waits for the last calls. Call between shutting the gRPC server down and destroying it.
  void Stop();

 private:
  class Call;
  class StepCall;
  class UnaryCall;
  class StreamCall;
  class BatchCall;

  // Authorises a call that counts toward --max_streams. The caller lowers the count in any case.
  absl::Status Admit(const grpc::ServerContext& context);

  Service& service_;
  SessionTable& table_;
  const Access& access_;
  Metrics& metrics_;
  const int max_streams_;
  Rerouter rerouter_;

  std::atomic<int> calls_ = 0;
  std::atomic<bool> stopping_ = false;
  std::atomic<std::uint64_t> streams_opened_ = 0;
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues_;
  std::vector<std::jthread> pollers_;
  WorkerPool workers_;
  // These are apart, so that no running session's step queues behind a batch or the store.
  WorkerPool batch_workers_;
  WorkerPool openers_;
};

}  // namespace wary

#endif  // WARY_SERVER_STEP_SERVER_H_
