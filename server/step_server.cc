#include "server/step_server.h"

#include <grpcpp/alarm.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <unordered_map>

#include "absl/strings/str_format.h"
#include "core/status_macros.h"
#include "proto/convert.h"
#include "proto/transport.h"

namespace wary {
namespace {

// Together these keep a reply under 10 MB, and under gRPC's usual 4 MiB without covariances.
constexpr int kMaxBatchSteps = 1024;
constexpr int kMaxBatchCovariances = 64;

unsigned Cores() {
  static const unsigned cores = std::max(2U, std::thread::hardware_concurrency());
  return cores;
}

}  // namespace

// A call has one operation under way at a time, tagged with its own address, so it needs no lock.
// It deletes itself after its last one.
class StepServer::Call {
 public:
  Call(StepServer& server, grpc::ServerCompletionQueue* queue) : server_(server), queue_(queue) {
    ++server_.calls_;
  }
  virtual ~Call() {
    if (--server_.calls_ == 0) server_.calls_.notify_all();
  }

  // The queue has returned this call's tag.
  void Complete(bool ok) {
    if (!handed_back_.load(std::memory_order_acquire)) return Proceed(ok);
    handed_back_.store(false, std::memory_order_relaxed);
    Reply(verdict_);
  }

 protected:
  // The operation has completed.
  virtual void Proceed(bool ok) = 0;
  // Sends the response, or the refusal.
  virtual void Reply(const absl::Status& status) = 0;

  // Reply() for a worker. Every operation starts on the queue's thread, so the order of all that
  // touches a call can be checked without looking inside gRPC. The call may be gone on return.
  void HandBack(const absl::Status& status) {
    verdict_ = status;
    grpc::Alarm& alarm = alarm_.emplace();
    grpc::CompletionQueue* const queue = queue_;
    handed_back_.store(true, std::memory_order_release);
    alarm.Set(queue, gpr_timespec{0, 0, GPR_CLOCK_MONOTONIC}, this);
  }

  StepServer& server_;
  grpc::ServerCompletionQueue* const queue_;
  grpc::ServerContext context_;

 private:
  std::atomic<bool> handed_back_ = false;
  absl::Status verdict_;
  std::optional<grpc::Alarm> alarm_;
};

// A call that takes one step at a time.
class StepServer::StepCall : public Call {
 protected:
  using Call::Call;

  // Steps with request_, calls Reply(), and then learns while the plant moves.
  void Answer(const char* method, const std::shared_ptr<Slot>& slot, Claim* claim) {
    const auto attempt = [this, method, slot, claim, arrival = Clock::now()](bool may_wait) {
      const std::optional<absl::Status> status = slot->Step(request_, claim, may_wait, response_);
      if (!status) return false;
      if (status->ok()) {
        server_.metrics_.CountSteps(1, Clock::now() - arrival);
      } else {
        server_.metrics_.CountRefusal(method, *status);
      }
      WorkerPool& workers = server_.workers_;
      may_wait ? HandBack(*status) : Reply(*status);  // The call may be gone after this.
      if (status->ok() && !slot->CatchUp(may_wait)) workers.Post([slot] { slot->CatchUp(true); });
      return true;
    };
    if (attempt(false)) return;
    (slot->Ready() ? server_.workers_ : server_.openers_).Post([attempt] { attempt(true); });
  }

  void Refuse(const char* method, const absl::Status& refusal) {
    server_.metrics_.CountRefusal(method, refusal);
    Reply(refusal);
  }

  v1::StepRequest request_;
  v1::StepResponse response_;
};

class StepServer::UnaryCall final : public StepCall {
 public:
  UnaryCall(StepServer& server, grpc::ServerCompletionQueue* queue) : StepCall(server, queue) {
    server.service_.RequestStep(&context_, &request_, &responder_, queue, queue, this);
  }

  void Proceed(bool ok) override {
    if (!ok || replied_) {
      delete this;
      return;
    }
    if (const absl::Status status = FindSlot(); status.ok()) {
      Answer("Step", slot_, nullptr);
    } else {
      Refuse("Step", status);
    }
    new UnaryCall(server_, queue_);  // Last, so that the reply does not wait for it.
  }

 private:
  absl::Status FindSlot() {
    WARY_RETURN_IF_ERROR(server_.access_.Authorize(context_));
    WARY_ASSIGN_OR_RETURN(slot_, server_.table_.Find(request_.session_id()));
    return absl::OkStatus();
  }

  void Reply(const absl::Status& status) override {
    replied_ = true;
    responder_.Finish(response_, ToGrpc(status), this);
  }

  grpc::ServerAsyncResponseWriter<v1::StepResponse> responder_{&context_};
  std::shared_ptr<Slot> slot_;
  bool replied_ = false;
};

class StepServer::StreamCall final : public StepCall {
 public:
  StreamCall(StepServer& server, grpc::ServerCompletionQueue* queue) : StepCall(server, queue) {
    server.service_.RequestControl(&context_, &stream_, queue, queue, this);
  }
  ~StreamCall() override {
    if (number_ != 0) --server_.metrics_.open_streams();
  }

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

 private:
  enum class Stage : std::uint8_t { kAccepting, kReading, kWriting, kFinishing };

  struct Known {
    std::shared_ptr<Slot> slot;
    Claim claim;
    std::uint64_t endings = 0;  // Of the slot's tenure, when this stream first came to it.
    bool fetched = false;       // This stream has since brought the session back.
  };

  static constexpr const char* kMethod = "Control";
  static constexpr std::size_t kMinPruneSize = 64;

  void Accept() {
    new StreamCall(server_, queue_);
    number_ = ++server_.streams_opened_;
    if (server_.table_.lease().shared() && context_.client_metadata().count(kRoutingKey) > 0) {
      routed_at_ = Clock::now();
    }
    const absl::Status status = server_.Admit(context_);
    if (status.ok()) return Read();
    server_.metrics_.CountRefusal(kMethod, status);
    Finish(status);
  }

  void Read() {
    stage_ = Stage::kReading;
    stream_.Read(&bytes_, this);
  }

  void Handle() {
    if (!grpc::SerializationTraits<v1::StepRequest>::Deserialize(&bytes_, &request_).ok()) {
      request_.Clear();
      return Refuse(kMethod, absl::InvalidArgumentError("the message is not a valid StepRequest"));
    }
    const absl::StatusOr<Known*> known = Find(request_.session_id());
    if (!known.ok()) return Refuse(kMethod, known.status());
    if (NeedsRerouting(**known)) {
      return Finish(
          absl::UnavailableError("the stream may belong on another replica: open a new one"));
    }
    Answer(kMethod, (*known)->slot, &(*known)->claim);
  }

  // A session that other calls draw away is routed elsewhere by now, and its stream should follow.
  // It is fetched once more first, because a displaced stream must get ABORTED and not reconnect.
  bool NeedsRerouting(Known& known) const {
    const Slot& slot = *known.slot;
    if (!routed_at_ || !slot.Remembers(known.claim) || slot.Displaced(known.claim)) return false;
    if (slot.tenure().endings() != known.endings) return std::exchange(known.fetched, true);
    return server_.rerouter_.IsDue(number_, *routed_at_, Clock::now());
  }

  // Only a stream's first step of a session goes through the table and its lock.
  absl::StatusOr<Known*> Find(const std::string& id) {
    if (const auto found = known_.find(id); found != known_.end()) return &found->second;
    if (known_.size() >= prune_size_) {
      std::erase_if(known_, [](const auto& entry) {
        return !entry.second.slot->Remembers(entry.second.claim);
      });
      prune_size_ = std::max(kMinPruneSize, 2 * known_.size());
    }
    WARY_ASSIGN_OR_RETURN(auto slot, server_.table_.Find(id));
    const std::uint64_t endings = slot->tenure().endings();
    return &(
        known_[id] = {.slot = std::move(slot), .claim = {.stream = number_}, .endings = endings});
  }

  void Reply(const absl::Status& status) override {
    if (!status.ok()) Fill(status, request_, response_);
    bool owned = false;
    bytes_.Clear();
    grpc::SerializationTraits<v1::StepResponse>::Serialize(response_, &bytes_, &owned);
    stage_ = Stage::kWriting;
    stream_.Write(bytes_, this);
  }

  void Finish(const absl::Status& status) {
    stage_ = Stage::kFinishing;
    stream_.Finish(ToGrpc(status), this);
  }

  grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer> stream_{&context_};
  grpc::ByteBuffer bytes_;
  Stage stage_ = Stage::kAccepting;
  std::uint64_t number_ = 0;
  std::optional<Clock::time_point>
      routed_at_;  // Set if it names a session for a proxy to route on.
  std::unordered_map<std::string, Known> known_;
  std::size_t prune_size_ = kMinPruneSize;
};

// The steps are dealt by session into lanes, one for each core. The last lane to finish replies.
class StepServer::BatchCall final : public Call {
 public:
  BatchCall(StepServer& server, grpc::ServerCompletionQueue* queue) : Call(server, queue) {
    server.service_.RequestStepBatch(&context_, &bytes_, &responder_, queue, queue, this);
  }
  ~BatchCall() override {
    if (arrived_) --server_.metrics_.open_streams();
  }

  void Proceed(bool ok) override {
    if (!ok || arrived_) {
      delete this;
      return;
    }
    arrived_ = true;
    arrival_ = Clock::now();
    if (const absl::Status status = server_.Admit(context_); status.ok()) {
      server_.batch_workers_.Post([this] { Deal(); });
    } else {
      Reply(status);
    }
    new BatchCall(server_, queue_);
  }

 private:
  static constexpr const char* kMethod = "StepBatch";

  static google::protobuf::ArenaOptions Blocks() {
    google::protobuf::ArenaOptions options;
    options.start_block_size = options.max_block_size = std::size_t{32} << 10;
    return options;
  }

  absl::Status Parse() {
    if (!grpc::SerializationTraits<v1::StepBatchRequest>::Deserialize(&bytes_, &request_).ok()) {
      return absl::InvalidArgumentError("the message is not a valid StepBatchRequest");
    }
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
    if (const absl::Status status = Parse(); !status.ok()) return HandBack(status);
    lanes_.resize(std::clamp<std::size_t>(request_.steps_size(), 1, Cores()));
    for (int i = 0; i < request_.steps_size(); ++i) {
      lanes_[std::hash<std::string>()(request_.steps(i).session_id()) % lanes_.size()].push_back(i);
      response_.add_results();
    }
    running_ = lanes_.size();
    for (std::size_t lane = 1; lane < lanes_.size(); ++lane) {
      server_.batch_workers_.Post([this, lane] { Run(lanes_[lane]); });
    }
    Run(lanes_[0]);
  }

  void Run(const std::vector<int>& lane) {
    std::vector<absl::StatusOr<std::shared_ptr<Slot>>> slots;
    slots.reserve(lane.size());
    for (const int i : lane) {
      const auto& slot = slots.emplace_back(server_.table_.Find(request_.steps(i).session_id()));
      // Asks for all that other replicas hold before waiting for any.
      if (slot.ok() && !(*slot)->resident()) (*slot)->Acquire(/*wait=*/false).IgnoreError();
    }
    std::int64_t answered = 0;
    for (std::size_t k = 0; k < lane.size(); ++k) {
      const v1::StepRequest& request = request_.steps(lane[k]);
      v1::StepResponse& result = *response_.mutable_results(lane[k]);
      const absl::Status status =
          slots[k].ok() ? Step(**slots[k], request, result) : slots[k].status();
      if (status.ok()) {
        ++answered;
        continue;
      }
      server_.metrics_.CountRefusal(kMethod, status);
      Fill(status, request, result);
    }
    answered_ += answered;
    if (--running_ == 0) Pack();
    // The call may be gone by now.
    for (const auto& slot : slots) {
      if (slot.ok()) (*slot)->CatchUp(true);
    }
  }

  absl::Status Step(Slot& slot, const v1::StepRequest& request, v1::StepResponse& result) const {
    if (server_.stopping_) return absl::UnavailableError("the server is stopping");
    return slot.Step(request, nullptr, true, result).value_or(absl::OkStatus());
  }

  void Pack() {
    bool owned = false;
    bytes_.Clear();
    grpc::SerializationTraits<v1::StepBatchResponse>::Serialize(response_, &bytes_, &owned);
    server_.metrics_.CountSteps(answered_, Clock::now() - arrival_);
    HandBack(absl::OkStatus());
  }

  void Reply(const absl::Status& status) override {
    if (status.ok()) return responder_.Finish(bytes_, grpc::Status::OK, this);
    server_.metrics_.CountRefusal(kMethod, status);
    responder_.FinishWithError(ToGrpc(status), this);
  }

  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> responder_{&context_};
  grpc::ByteBuffer bytes_;
  bool arrived_ = false;
  Clock::time_point arrival_;
  google::protobuf::Arena arena_{Blocks()};
  v1::StepBatchRequest& request_ =
      *google::protobuf::Arena::CreateMessage<v1::StepBatchRequest>(&arena_);
  v1::StepBatchResponse& response_ =
      *google::protobuf::Arena::CreateMessage<v1::StepBatchResponse>(&arena_);
  std::vector<std::vector<int>> lanes_;
  std::atomic<std::size_t> running_ = 0;
  std::atomic<std::int64_t> answered_ = 0;
};

// Workers outnumber the cores, so that the kernel shares time between heavy sessions and none
// waits for another's whole step.
StepServer::StepServer(Service& service, SessionTable& table, const Access& access,
                       Metrics& metrics, int max_streams, grpc::ServerBuilder& builder)
    : service_(service),
      table_(table),
      access_(access),
      metrics_(metrics),
      max_streams_(max_streams),
      rerouter_(table.lease()),
      workers_(4 * Cores()),
      batch_workers_(4 * Cores()),
      openers_(8 * Cores()) {
  for (unsigned i = 0; i < Cores() / 2; ++i) queues_.push_back(builder.AddCompletionQueue());
}

absl::Status StepServer::Admit(const grpc::ServerContext& context) {
  const bool room = ++metrics_.open_streams() <= max_streams_;
  WARY_RETURN_IF_ERROR(access_.Authorize(context));
  return room ? absl::OkStatus() : TooManyStreams(max_streams_);
}

void StepServer::Start() {
  for (const auto& queue : queues_) {
    new UnaryCall(*this, queue.get());
    new StreamCall(*this, queue.get());
    new BatchCall(*this, queue.get());
    pollers_.emplace_back([&queue] {
      void* tag = nullptr;
      for (bool ok = false; queue->Next(&tag, &ok);) static_cast<Call*>(tag)->Complete(ok);
    });
  }
}

void StepServer::Drain(Clock::duration length) {
  rerouter_.Drain(Clock::now(), length);
  std::this_thread::sleep_for(length);
}

void StepServer::Stop() {
  stopping_ = true;
  for (int calls = calls_; calls != 0; calls = calls_) calls_.wait(calls);
  for (const auto& queue : queues_) queue->Shutdown();
}

}  // namespace wary
