#include "client/channels.h"

#include <algorithm>
#include <cstdlib>
#include <regex>
#include <utility>

#include "proto/files.h"
#include "proto/transport.h"

namespace wary {
namespace {

// A channel is replaced once it has been silent for both. Three deadlines leave time for the round
// trips of a handshake, and a second keeps short deadlines from making a storm of handshakes.
constexpr int kSilentDeadlines = 3;
constexpr Channels::Clock::duration kShortestSilence = std::chrono::seconds(1);

// $http_proxy and $https_proxy are set for the web, and such a proxy seldom reaches a plant's
// network. No proxy reaches this machine's loopback.
bool UsesProxy(const std::string& server) {
  static const std::regex kLoopback(R"((^|[:/])(localhost|127(\.\d+){3}|\[::1\])(:\d+)?$)",
                                    std::regex::icase);
  return std::getenv("grpc_proxy") != nullptr && !std::regex_search(server, kLoopback);
}

grpc::ChannelArguments Arguments(const std::string& server) {
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : kKeepalive) arguments.SetInt(name, value);
  arguments.SetMaxReceiveMessageSize(static_cast<int>(kMaxSnapshotBytes));
  // gRPC's back-off grows to two minutes, and it keeps an address for 30 s. A plant cannot wait.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 500);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 500);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Only ControlLoop knows how to retry a step, and the retry layer costs time on every message.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, UsesProxy(server) ? 1 : 0);
  return arguments;
}

}  // namespace

Channels::Channels(std::string server, std::shared_ptr<grpc::ChannelCredentials> credentials)
    : server_(std::move(server)),
      credentials_(std::move(credentials)),
      current_(Fresh()),
      proven_(current_) {}

Channels::SharedLink Channels::Current() {
  const std::lock_guard lock(mutex_);
  return current_;
}

Channels::SharedLink Channels::Fresh() const {
  const auto channel = grpc::CreateCustomChannel(server_, credentials_, Arguments(server_));
  return std::make_shared<Link>(Link{channel, v1::ControllerService::NewStub(channel)});
}

void Channels::Heard(const SharedLink& link) {
  if (!in_doubt_.load(std::memory_order_relaxed)) return;
  const std::lock_guard lock(mutex_);
  current_ = proven_ = link;
  silent_since_.reset();
  in_doubt_ = false;
}

void Channels::Missed(const SharedLink& link, Clock::time_point start) {
  const std::lock_guard lock(mutex_);
  if (link != current_) return;
  in_doubt_ = true;
  if (!silent_since_) silent_since_ = start;
  const Clock::time_point now = Clock::now();
  if (now - *silent_since_ < std::max(kShortestSilence, kSilentDeadlines * (now - start))) return;
  if (current_ != proven_) {
    current_ = proven_;  // For one call, as the silence goes on counting.
    return;
  }
  current_ = Fresh();
  silent_since_.reset();
}

}  // namespace wary
