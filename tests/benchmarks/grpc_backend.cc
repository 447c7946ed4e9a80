#include <ctime>

#include "absl/time/time.h"
#include "client/cli/commands/remote_session.h"
#include "tests/benchmarks/backend.h"
#include "tests/support/server_process.h"

namespace wary::bench {
namespace {

class Grpc : public Backend {
 public:
  Grpc() { Require(server_.Start()); }

  std::unique_ptr<Session> Open(const Config& config) override {
    return Require(cli::RemoteSession::Create(server_.Connect(), "", config, absl::Minutes(1)));
  }

  double CpuSeconds() const override {
    clockid_t clock = 0;
    timespec used{};
    if (clock_getcpuclockid(server_.pid(), &clock) != 0 || clock_gettime(clock, &used) != 0) {
      Require(absl::InternalError("cannot read the server's CPU time"));
    }
    return absl::ToDoubleSeconds(absl::DurationFromTimespec(used));
  }

 private:
  ServerProcess server_;
};

}  // namespace

std::unique_ptr<Backend> GrpcBackend() { return std::make_unique<Grpc>(); }

}  // namespace wary::bench
