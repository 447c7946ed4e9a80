// An interceptor, because the reflection service is gRPC's own and cannot be wrapped.

#include "server/rpc/open_streams.h"

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_interceptor.h>

#include <deque>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

namespace wary {
namespace {

using grpc::experimental::InterceptionHookPoints;
using grpc::experimental::ServerRpcInfo;

class OpenStreams final : public grpc::experimental::ServerInterceptorFactoryInterface {
 public:
  explicit OpenStreams(std::size_t limit) : limit_(limit) {}

  grpc::experimental::Interceptor* CreateServerInterceptor(ServerRpcInfo* call) override {
    const bool open = call->type() != ServerRpcInfo::Type::UNARY && call->method() != nullptr &&
                      std::string_view(call->method()).starts_with("/grpc.");
    return open ? new Counted(*this, call->server_context()) : nullptr;
  }

 private:
  // The context is alive from the first of these hooks to the second.
  class Counted final : public grpc::experimental::Interceptor {
   public:
    Counted(OpenStreams& streams, grpc::ServerContextBase* context)
        : streams_(streams), context_(context) {}

    void Intercept(grpc::experimental::InterceptorBatchMethods* batch) override {
      if (batch->QueryInterceptionHookPoint(InterceptionHookPoints::POST_RECV_INITIAL_METADATA)) {
        streams_.Add(context_);
      }
      if (batch->QueryInterceptionHookPoint(InterceptionHookPoints::PRE_SEND_STATUS)) {
        streams_.Remove(context_);
      }
      batch->Proceed();
    }

   private:
    OpenStreams& streams_;
    grpc::ServerContextBase* const context_;
  };

  void Add(grpc::ServerContextBase* context) {
    const std::lock_guard lock(mutex_);
    open_.push_back(context);
    if (open_.size() <= limit_) return;
    open_.front()->TryCancel();
    open_.pop_front();
  }

  void Remove(grpc::ServerContextBase* context) {
    const std::lock_guard lock(mutex_);
    std::erase(open_, context);
  }

  const std::size_t limit_;
  std::mutex mutex_;
  std::deque<grpc::ServerContextBase*> open_;  // Oldest first.
};

}  // namespace

void LimitOpenStreams(std::size_t limit, grpc::ServerBuilder& builder) {
  std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> factories;
  factories.push_back(std::make_unique<OpenStreams>(limit));
  builder.experimental().SetInterceptorCreators(std::move(factories));
}

}  // namespace wary
