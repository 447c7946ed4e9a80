#include "server/step_server.h"

#include <algorithm>
#include <unordered_map>

#include "core/status_macros.h"
#include "proto/convert.h"
#include "proto/transport.h"

namespace wary {
namespace {

unsigned Cores() { return std::max(2U, std::thread::hardware_concurrency()); }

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

  // The operation has completed.
  virtual void Proceed(bool ok) = 0;

 protected:
  // Steps with request_, calls Reply(), and then learns while the plant moves.
  void Answer(const char* method, const std::shared_ptr<Slot>& slot, Claim* claim) {
    const auto attempt = [this, method, slot, claim, arrival = Clock::now()](bool may_wait) {
      const std::optional<absl::Status> status = slot->Step(request_, claim, may_wait, response_);
      if (!status) return false;
      if (!status->ok()) {
        Refuse(method, *status);
        return true;
      }
      server_.metrics_.CountStep(Clock::now() - arrival);
      WorkerPool& workers = server_.workers_;
      Reply(*status);  // The call may be gone after this.
      if (!slot->CatchUp(may_wait)) workers.Post([slot] { slot->CatchUp(true); });
      return true;
    };
    if (!attempt(false)) server_.workers_.Post([attempt] { attempt(true); });
  }

  void Refuse(const char* method, const absl::Status& refusal) {
    server_.metrics_.CountRefusal(method, refusal);
    Reply(refusal);
  }

  // Sends response_, or the refusal.
  virtual void Reply(const absl::Status& status) = 0;

  StepServer& server_;
  grpc::ServerCompletionQueue* const queue_;
  grpc::ServerContext context_;
  v1::StepRequest request_;
  v1::StepResponse response_;
};

class StepServer::UnaryCall final : public Call {
 public:
  UnaryCall(StepServer& server, grpc::ServerCompletionQueue* queue) : Call(server, queue) {
    server.service_.RequestStep(&context_, &request_, &responder_, queue, queue, this);
  }

  void Proceed(bool ok) override {
    if (!ok || replied_) {
      delete this;
      return;
    }
    new UnaryCall(server_, queue_);
    if (const absl::Status status = FindSlot(); !status.ok()) return Refuse("Step", status);
    Answer("Step", slot_, nullptr);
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

class StepServer::StreamCall final : public Call {
 public:
  StreamCall(StepServer& server, grpc::ServerCompletionQueue* queue) : Call(server, queue) {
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
  };

  static constexpr const char* kMethod = "Control";
  static constexpr std::size_t kMinPruneSize = 64;

  void Accept() {
    new StreamCall(server_, queue_);
    number_ = ++server_.streams_opened_;
    const bool room = ++server_.metrics_.open_streams() <= server_.max_streams_;
    absl::Status status = server_.access_.Authorize(context_);
    if (status.ok() && !room) status = TooManyStreams(server_.max_streams_);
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
    Answer(kMethod, (*known)->slot, &(*known)->claim);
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
    return &(known_[id] = {.slot = std::move(slot), .claim = {.stream = number_}});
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
  std::unordered_map<std::string, Known> known_;
  std::size_t prune_size_ = kMinPruneSize;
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
      workers_(4 * Cores()) {
  for (unsigned i = 0; i < Cores() / 2; ++i) queues_.push_back(builder.AddCompletionQueue());
}

void StepServer::Start() {
  for (const auto& queue : queues_) {
    new UnaryCall(*this, queue.get());
    new StreamCall(*this, queue.get());
    pollers_.emplace_back([&queue] {
      void* tag = nullptr;
      for (bool ok = false; queue->Next(&tag, &ok);) static_cast<Call*>(tag)->Proceed(ok);
    });
  }
}

void StepServer::Stop() {
  for (int calls = calls_; calls != 0; calls = calls_) calls_.wait(calls);
  for (const auto& queue : queues_) queue->Shutdown();
}

}  // namespace wary
