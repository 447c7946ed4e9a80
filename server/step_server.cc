#include "server/step_server.h"

#include <algorithm>

namespace wary {
namespace {

unsigned Cores() { return std::max(2U, std::thread::hardware_concurrency()); }

void Poll(grpc::CompletionQueue* queue) {
  void* tag = nullptr;
  for (bool ok = false; queue->Next(&tag, &ok);) static_cast<AsyncCall*>(tag)->Complete(ok);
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
    threads_.emplace_back(Poll, queues.polling.get());
    threads_.emplace_back(Poll, &queues.spare);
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
