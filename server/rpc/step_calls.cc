// Step and Control. A brief step is answered on the queue's own thread, and one that may be slow
// goes to a worker.

#include <algorithm>
#include <thread>
#include <unordered_map>
#include <utility>

#include "core/base/status_macros.h"
#include "proto/transport.h"
#include "server/rpc/async_call.h"

namespace wary {
namespace {

// With few cores, the threads that carry the reply may be woken on this one, and would wait there
// for the learning to end.
void CatchUpOnWorker(Slot& slot, WorkerPool& workers) {
  if (slot.pace().leisurely() && workers.HasIdleThread())
    std::this_thread::sleep_for(Pace::kDelivery);
  slot.CatchUp(true);
}

// A call that takes one step at a time.
class StepCall : public AsyncCall {
 protected:
  StepCall(CallContext& shared, QueuePair& queues, grpc::CompletionQueue* queue, const char* method)
      : AsyncCall(shared, queue), queues_(queues), method_(method) {}

  // Steps with request_, calls Reply(), and then learns while the plant moves.
  void Answer(const std::shared_ptr<Slot>& slot, Claim* claim) {
    const auto attempt = [this, slot, claim, arrival = Clock::now()](bool may_wait) {
      const auto send = [&](const std::string& reply) {
        SetBytes(reply);
        shared_.metrics.CountSteps(1, Clock::now() - arrival);
        // On the queue's own thread the call lasts until this returns to the queue.
        if (!may_wait) Reply(absl::OkStatus());
      };
      const std::optional<absl::Status> status = slot->Step(request_, claim, may_wait, send);
      if (!status) return false;
      if (!status->ok()) shared_.metrics.CountRefusal(method_, *status);
      WorkerPool& workers = shared_.workers;
      if (may_wait) HandBack(*status);  // The call may be gone after this.
      if (!may_wait && !status->ok()) Reply(*status);
      if (!status->ok()) return true;
      if (may_wait) {
        CatchUpOnWorker(*slot, workers);
      } else if (!slot->CatchUp(false)) {
        workers.Post([slot, &workers] { CatchUpOnWorker(*slot, workers); });
      }
      return true;
    };
    if (attempt(false)) return;
    (slot->Ready() ? shared_.workers : shared_.openers).Post([attempt] { attempt(true); });
  }

  void Refuse(const absl::Status& refusal) {
    shared_.metrics.CountRefusal(method_, refusal);
    Reply(refusal);
  }

  QueuePair& queues_;
  const char* const method_;
  v1::StepRequest request_;
};

class UnaryCall final : public StepCall {
 public:
  UnaryCall(CallContext& shared, QueuePair& queues)
      : StepCall(shared, queues, queues.polling.get(), "Step") {
    grpc::ServerCompletionQueue* const queue = queues.polling.get();
    shared.service.RequestStep(&context_, &bytes_, &responder_, queue, queue, this);
  }

 private:
  void Proceed(bool ok) override {
    if (!ok || replied_) {
      delete this;
      return;
    }
    if (const auto slot = FindSlot(); slot.ok()) {
      Answer(*slot, nullptr);
    } else {
      Refuse(slot.status());
    }
    AcceptSteps(shared_, queues_);  // Last, so that the reply does not wait for it.
  }

  absl::StatusOr<std::shared_ptr<Slot>> FindSlot() {
    WARY_RETURN_IF_ERROR(shared_.access.Authorize(context_));
    WARY_RETURN_IF_ERROR(Parse(request_));
    return shared_.table.Find(request_.session_id());
  }

  void Reply(const absl::Status& status) override {
    replied_ = true;
    responder_.Finish(bytes_, ToGrpc(status), this);
  }

  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> responder_{&context_};
  bool replied_ = false;
};

class StreamCall final : public StepCall {
 public:
  // `load` counts the streams on `queue`.
  StreamCall(CallContext& shared, QueuePair& queues, grpc::CompletionQueue* queue,
             std::atomic<int>& load)
      : StepCall(shared, queues, queue, "Control"), load_(load) {
    ++load_;
    shared.service.RequestControl(&context_, &stream_, queue, queues.polling.get(), this);
  }

 private:
  enum class Stage : std::uint8_t { kAccepting, kReading, kWriting, kFinishing };

  struct Known {
    std::shared_ptr<Slot> slot;
    Claim claim;
    std::uint64_t endings = 0;  // Of the slot's tenure, when this stream first came to it.
    bool fetched = false;       // This stream has since brought the session back.
  };

  static constexpr std::size_t kMinPruneSize = 64;
  static constexpr Clock::duration kStalledStore = std::chrono::seconds(2);

  ~StreamCall() override { --load_; }

  void Proceed(bool ok) override {
    if (stage_ == Stage::kFinishing || (stage_ == Stage::kAccepting && !ok)) {
      delete this;
    } else if (!ok) {
      Finish(absl::OkStatus());
    } else if (stage_ == Stage::kAccepting) {
      Accept();
    } else if (stage_ == Stage::kReading) {
      Handle();
    } else {
      Read();
    }
  }

  void Accept() {
    AcceptStreams(shared_, queues_);
    number_ = ++shared_.streams_opened;
    if (shared_.table.lease().shared() && context_.client_metadata().count(kRoutingKey) > 0) {
      routed_at_ = Clock::now();
    }
    const absl::Status status = Admit();
    if (!status.ok()) shared_.metrics.CountRefusal(method_, status);
    HandBack(status);  // It may belong to the spare queue.
  }

  void Read() {
    stage_ = Stage::kReading;
    stream_.Read(&bytes_, this);
  }

  void Handle() {
    const absl::StatusOr<Known*> known = Find();
    if (!known.ok()) return Refuse(known.status());
    if (NeedsRerouting(**known)) {
      return Finish(
          absl::UnavailableError("the stream may belong on another replica: open a new one"));
    }
    Answer((*known)->slot, &(*known)->claim);
  }

  // Only a stream's first step of a session goes through the table and its lock.
  absl::StatusOr<Known*> Find() {
    WARY_RETURN_IF_ERROR(Parse(request_));
    const std::string& id = request_.session_id();
    if (const auto found = known_.find(id); found != known_.end()) return &found->second;
    if (known_.size() >= prune_size_) {
      std::erase_if(known_, [](const auto& entry) {
        return !entry.second.slot->ownership().Remembers(entry.second.claim);
      });
      prune_size_ = std::max(kMinPruneSize, 2 * known_.size());
    }
    WARY_ASSIGN_OR_RETURN(auto slot, shared_.table.Find(id));
    const std::uint64_t endings = slot->tenure().endings();
    return &(
        known_[id] = {.slot = std::move(slot), .claim = {.stream = number_}, .endings = endings});
  }

  // A session that other calls draw away is routed elsewhere by now, and its stream should follow.
  // It is fetched once more first, because a displaced stream must get ABORTED and not reconnect.
  bool NeedsRerouting(Known& known) const {
    Slot& slot = *known.slot;
    const Ownership& ownership = slot.ownership();
    if (!routed_at_ || !ownership.Remembers(known.claim) || ownership.Displaced(known.claim)) {
      return false;
    }
    if (slot.tenure().endings() != known.endings) return std::exchange(known.fetched, true);
    // A session that cannot be stored cannot follow, and is better controlled from here.
    const Checkpointer& checkpointer = shared_.table.checkpointer();
    return shared_.rerouter.IsDue(number_, *routed_at_, Clock::now()) &&
           checkpointer.storage_works() && checkpointer.age() < kStalledStore;
  }

  void Reply(const absl::Status& status) override {
    if (stage_ == Stage::kAccepting) return status.ok() ? Read() : Finish(status);
    if (!status.ok()) SetBytes(RefusalReply(status, request_));
    stage_ = Stage::kWriting;
    stream_.Write(bytes_, this);
  }

  void Finish(const absl::Status& status) {
    stage_ = Stage::kFinishing;
    stream_.Finish(ToGrpc(status), this);
  }

  std::atomic<int>& load_;
  Stage stage_ = Stage::kAccepting;
  std::uint64_t number_ = 0;
  std::optional<Clock::time_point> routed_at_;  // Set if it names a session to be routed by.
  std::unordered_map<std::string, Known> known_;
  std::size_t prune_size_ = kMinPruneSize;
  grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer> stream_{&context_};
};

}  // namespace

void AcceptSteps(CallContext& shared, QueuePair& queues) { new UnaryCall(shared, queues); }

void AcceptStreams(CallContext& shared, QueuePair& queues) {
  // With fewer, waking a second thread would cost more than it saved.
  constexpr int kStreamsForOneThread = 256;
  if (queues.polling_streams < std::max<int>(kStreamsForOneThread, queues.spare_streams)) {
    new StreamCall(shared, queues, queues.polling.get(), queues.polling_streams);
  } else {
    new StreamCall(shared, queues, &queues.spare, queues.spare_streams);
  }
}

}  // namespace wary
