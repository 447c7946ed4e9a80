// Serves Step, Control and StepBatch on completion queues, so that a stream costs no thread and a
// client that never reads holds up only itself.

#ifndef WARY_SERVER_RPC_STEP_SERVER_H_
#define WARY_SERVER_RPC_STEP_SERVER_H_

#include <grpcpp/server_builder.h>

#include <deque>
#include <thread>
#include <vector>

#include "server/rpc/async_call.h"

namespace wary {

class StepServer {
 public:
  // Adds its queues to the builder.
  StepServer(Service& service, SessionTable& table, const Access& access, Metrics& metrics,
             grpc::ServerBuilder& builder);

  // Call once the gRPC server has started.
  void Start();
  // Returns after that long. On a shared store, routed streams are ended meanwhile, a few at a
  // time.
  void Drain(Clock::duration length);
  // Waits for the last calls. Call between shutting the gRPC server down and destroying it.
  void Stop();

 private:
  std::deque<QueuePair> queues_;
  CallContext shared_;
  std::vector<std::jthread> threads_;
};

}  // namespace wary

#endif  // WARY_SERVER_RPC_STEP_SERVER_H_
