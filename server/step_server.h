// Serves Step and Control on completion queues, so that a stream costs no thread and a client that
// never reads holds up only itself. A brief step is answered on the queue's own thread; one that
// may be slow goes to a worker.

#ifndef WARY_SERVER_STEP_SERVER_H_
#define WARY_SERVER_STEP_SERVER_H_

#include <grpcpp/server_builder.h>

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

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
  // Waits for the last calls. Call between shutting the gRPC server down and destroying it.
  void Stop();

 private:
  class Call;
  class UnaryCall;
  class StreamCall;

  Service& service_;
  SessionTable& table_;
  const Access& access_;
  Metrics& metrics_;
  const int max_streams_;

  std::atomic<int> calls_ = 0;
  std::atomic<std::uint64_t> streams_opened_ = 0;
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues_;
  std::vector<std::jthread> pollers_;
  WorkerPool workers_;
};

}  // namespace wary

#endif  // WARY_SERVER_STEP_SERVER_H_
