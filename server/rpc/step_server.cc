#include "server/rpc/step_server.h"

#include <algorithm>

namespace wary {
namespace {

unsigned Cores() { return std::max(2U, std::thread::hardware_concurrency()); }

// gRPC looks at the sockets only when a queue is empty, and a client that sends far ahead of its
// replies can keep one from ever being so. Asking an empty queue now and then makes it look.
void Poll(grpc::CompletionQueue* queue, bool watches_sockets) {
  constexpr unsigned kEventsPerLook = 64;
  grpc::CompletionQueue empty;
  void* tag = nullptr;
  bool ok = false;
  for (unsigned events = 1; queue->Next(&tag, &ok); ++events) {
    static_cast<AsyncCall*>(tag)->Complete(ok);
    if (watches_sockets && events % kEventsPerLook == 0) {
      empty.AsyncNext(&tag, &ok, gpr_timespec{0, 0, GPR_CLOCK_MONOTONIC});
    }
  }
}

}  // namespace

StepServer::StepServer(Service& service, SessionTable& table, const Access& access,
                       Metrics& metrics, grpc::ServerBuilder& builder)
    : queues_(Cores() / 2), shared_(service, table, access, metrics, Cores()) {
  for (QueuePair& queues : queues_) queues.polling = builder.AddCompletionQueue();
}

void StepServer::Start() {
  for (QueuePair& queues : queues_) {
    for (const auto accept : {AcceptSteps, AcceptStreams, AcceptBatches}) accept(shared_, queues);
    threads_.emplace_back(Poll, queues.polling.get(), true);
    threads_.emplace_back(Poll, &queues.spare, false);
  }
}

void StepServer::Drain(Clock::duration length) {
  shared_.rerouter.Drain(Clock::now(), length);
  std::this_thread::sleep_for(length);
}

void StepServer::Stop() {
  shared_.stopping = true;
  for (int calls = shared_.calls; calls != 0; calls = shared_.calls) shared_.calls.wait(calls);
  for (QueuePair& queues : queues_) {
    queues.polling->Shutdown();
    queues.spare.Shutdown();
  }
}

}  // namespace wary
