// StepBatch. The steps are dealt by session into lanes, one for each core, and the last lane to
// finish replies.

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"
#include "core/base/status_macros.h"
#include "proto/transport.h"
#include "server/rpc/async_call.h"

namespace wary {
namespace {

// Together these keep a reply under 10 MB, and under gRPC's usual 4 MiB without covariances.
constexpr int kMaxBatchSteps = 1024;
constexpr int kMaxBatchCovariances = 64;

// Appends a serialised StepResponse as one of a StepBatchResponse's results.
void AppendResult(const std::string& reply, std::string& results) {
  using google::protobuf::io::CodedOutputStream;
  constexpr std::uint8_t kTag = v1::StepBatchResponse::kResultsFieldNumber << 3 | 2;
  std::array<std::uint8_t, 11> head = {kTag};
  results.append(head.data(), CodedOutputStream::WriteVarint64ToArray(reply.size(), &head[1]));
  results += reply;
}

class BatchCall final : public AsyncCall {
 public:
  BatchCall(CallContext& shared, QueuePair& queues)
      : AsyncCall(shared, queues.polling.get()), queues_(queues) {
    grpc::ServerCompletionQueue* const queue = queues.polling.get();
    shared.service.RequestStepBatch(&context_, &bytes_, &responder_, queue, queue, this);
  }

 private:
  struct alignas(64) Lane {
    std::vector<const v1::StepRequest*> steps;
    std::vector<absl::StatusOr<std::shared_ptr<Slot>>> slots;
    std::string results;
    std::vector<std::size_t> ends = {0};  // Of each of the results.
    std::size_t packed = 0;
    std::int64_t answered = 0;
  };

  static constexpr const char* kMethod = "StepBatch";

  static google::protobuf::ArenaOptions Blocks() {
    google::protobuf::ArenaOptions options;
    options.start_block_size = options.max_block_size = std::size_t{32} << 10;
    return options;
  }

  void Proceed(bool ok) override {
    if (!ok || arrived_) {
      delete this;
      return;
    }
    arrived_ = true;
    arrival_ = Clock::now();
    if (const absl::Status status = Admit(); status.ok()) {
      shared_.lanes[0].Post([this] { Deal(); });
    } else {
      Reply(status);
    }
    AcceptBatches(shared_, queues_);
  }

  absl::Status Check() {
    WARY_RETURN_IF_ERROR(Parse(request_));
    if (request_.steps_size() > kMaxBatchSteps) {
      return absl::InvalidArgumentError(
          absl::StrFormat("steps has %d entries, but a batch takes at most %d",
                          request_.steps_size(), kMaxBatchSteps));
    }
    const auto full = std::ranges::count_if(request_.steps(), &v1::StepRequest::full_covariances);
    if (full <= kMaxBatchCovariances) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrFormat("%d steps ask for full_covariances, but in a batch at most %d may", full,
                        kMaxBatchCovariances));
  }

  void Deal() {
    if (const absl::Status status = Check(); !status.ok()) return HandBack(status);
    lanes_.resize(std::clamp<std::size_t>(request_.steps_size(), 1, shared_.lanes.size()));
    for (const v1::StepRequest& step : request_.steps()) {
      Lane& lane = lanes_[std::hash<std::string>()(step.session_id()) % lanes_.size()];
      lane.steps.push_back(&step);
      dealt_.push_back(&lane);
    }
    running_ = lanes_.size();
    for (std::size_t lane = 1; lane < lanes_.size(); ++lane) {
      shared_.lanes[lane].Post([this, lane] { Gather(lanes_[lane]); });
    }
    Gather(lanes_[0]);
  }

  void Gather(Lane& lane) {
    bool ready = true;
    lane.slots.reserve(lane.steps.size());
    for (const v1::StepRequest* step : lane.steps) {
      const auto& slot = lane.slots.emplace_back(shared_.table.Find(step->session_id()));
      ready = ready && (!slot.ok() || (*slot)->Ready());
    }
    if (ready) return Run(lane);
    shared_.openers.Post([this, &lane] {
      // Asks for all that other replicas hold before waiting for any.
      for (const auto& slot : lane.slots) {
        if (slot.ok() && !(*slot)->resident()) (*slot)->Acquire(/*wait=*/false).IgnoreError();
      }
      Run(lane);
    });
  }

  void Run(Lane& lane) {
    const auto slots = std::move(lane.slots);
    std::string reply;
    for (std::size_t i = 0; i < slots.size(); ++i) {
      const v1::StepRequest& step = *lane.steps[i];
      const absl::Status status = slots[i].ok() ? Step(**slots[i], step, reply) : slots[i].status();
      if (status.ok()) {
        ++lane.answered;
      } else {
        shared_.metrics.CountRefusal(kMethod, status);
        reply = RefusalReply(status, step);
      }
      AppendResult(reply, lane.results);
      lane.ends.push_back(lane.results.size());
    }
    if (--running_ == 0) Pack();
    // The call may be gone by now.
    for (const auto& slot : slots) {
      if (slot.ok() && !(*slot)->pace().light()) (*slot)->CatchUp(true);
    }
  }

  absl::Status Step(Slot& slot, const v1::StepRequest& step, std::string& reply) const {
    if (shared_.stopping) return absl::UnavailableError("the server is stopping");
    const auto keep = [&](const std::string& bytes) { reply = bytes; };
    return slot.Step(step, nullptr, true, keep).value_or(absl::OkStatus());
  }

  void Pack() {
    std::size_t size = 0;
    for (const Lane& lane : lanes_) {
      size += lane.results.size();
      shared_.metrics.CountSteps(lane.answered, Clock::now() - arrival_);
    }
    std::string results;
    results.reserve(size);
    for (Lane* lane : dealt_) {
      const std::size_t start = lane->ends[lane->packed++];
      results.append(lane->results, start, lane->ends[lane->packed] - start);
    }
    SetBytes(results);
    HandBack(absl::OkStatus());
  }

  void Reply(const absl::Status& status) override {
    if (!status.ok()) shared_.metrics.CountRefusal(kMethod, status);
    responder_.Finish(bytes_, ToGrpc(status), this);
  }

  QueuePair& queues_;
  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> responder_{&context_};
  bool arrived_ = false;
  Clock::time_point arrival_;
  google::protobuf::Arena arena_{Blocks()};
  v1::StepBatchRequest& request_ = *v1::StepBatchRequest::default_instance().New(&arena_);
  std::vector<Lane> lanes_;
  std::vector<Lane*> dealt_;  // For each step.
  std::atomic<std::size_t> running_ = 0;
};

}  // namespace

void AcceptBatches(CallContext& shared, QueuePair& queues) { new BatchCall(shared, queues); }

}  // namespace wary
