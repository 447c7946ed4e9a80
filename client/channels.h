// The gRPC channel that a client's calls share, and its replacement when it falls silent.
//
// gRPC takes half a minute to give up on a connection that has died without a word, and up to two
// minutes to look a name up again. A fresh channel does both at once.

#ifndef WARY_CLIENT_CHANNELS_H_
#define WARY_CLIENT_CHANNELS_H_

#include <grpcpp/grpcpp.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "wary/v1/controller_service.grpc.pb.h"

namespace wary {

// Thread-safe. While calls go unanswered, fresh channels take turns with the last one that worked,
// since a fresh one may fare worse: it needs the name server, and time for its handshake.
class Channels {
 public:
  using Clock = std::chrono::steady_clock;

  struct Link {
    std::shared_ptr<grpc::Channel> channel;
    std::unique_ptr<v1::ControllerService::Stub> stub;
  };
  using SharedLink = std::shared_ptr<const Link>;

  Channels(std::string server, std::shared_ptr<grpc::ChannelCredentials> credentials);

  // For the next call. Calls that are under way keep the one that they began on.
  SharedLink Current();
  const std::shared_ptr<grpc::ChannelCredentials>& credentials() const { return credentials_; }

  // The server has answered, if only to refuse.
  void Heard(const SharedLink& link);
  // What was asked at `start` has met its deadline, or found no server.
  void Missed(const SharedLink& link, Clock::time_point start);

 private:
  SharedLink Fresh() const;

  const std::string server_;
  const std::shared_ptr<grpc::ChannelCredentials> credentials_;
  std::atomic<bool> in_doubt_ = false;  // Missed() has come since Heard().

  std::mutex mutex_;
  SharedLink current_;
  SharedLink proven_;
  std::optional<Clock::time_point> silent_since_;
};

}  // namespace wary

#endif  // WARY_CLIENT_CHANNELS_H_
