#include "server/rpc/async_call.h"

#include "absl/strings/str_cat.h"
#include "core/base/status_macros.h"
#include "proto/convert.h"

namespace wary {

AsyncCall::AsyncCall(CallContext& shared, grpc::CompletionQueue* queue)
    : shared_(shared), queue_(queue) {
  ++shared_.calls;
}

AsyncCall::~AsyncCall() {
  if (--shared_.calls == 0) shared_.calls.notify_all();
}

void AsyncCall::Complete(bool ok) {
  if (!handed_back_.load(std::memory_order_acquire)) return Proceed(ok);
  handed_back_.store(false, std::memory_order_relaxed);
  Reply(verdict_);
}

void AsyncCall::HandBack(const absl::Status& status) {
  verdict_ = status;
  grpc::Alarm& alarm = alarm_.emplace();
  grpc::CompletionQueue* const queue = queue_;
  handed_back_.store(true, std::memory_order_release);
  alarm.Set(queue, gpr_timespec{0, 0, GPR_CLOCK_MONOTONIC}, this);
}

absl::Status AsyncCall::Admit() {
  WARY_RETURN_IF_ERROR(shared_.access.Authorize(context_));
  WARY_ASSIGN_OR_RETURN(ticket_, shared_.table.streams().Admit());
  return absl::OkStatus();
}

absl::Status AsyncCall::Parse(google::protobuf::Message& request) {
  if (grpc::SerializationTraits<google::protobuf::Message>::Deserialize(&bytes_, &request).ok()) {
    return absl::OkStatus();
  }
  request.Clear();
  return absl::InvalidArgumentError(
      absl::StrCat("the message is not a valid ", request.GetDescriptor()->name()));
}

void AsyncCall::SetBytes(const std::string& reply) {
  const grpc::Slice slice(reply);
  grpc::ByteBuffer buffer(&slice, 1);
  bytes_.Swap(&buffer);
}

std::string RefusalReply(const absl::Status& refusal, const v1::StepRequest& request) {
  v1::StepResponse response;
  Fill(refusal, request, response);
  if (const auto details = refusal.GetPayload(kErrorDetails)) {
    response.mutable_error()->MergeFromString(std::string(*details));
  }
  return response.SerializeAsString();
}

}  // namespace wary
