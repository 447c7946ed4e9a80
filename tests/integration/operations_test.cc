// Access control, limits, metrics, health and reflection, on servers that the tests start.

#include <gmock/gmock.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <deque>
#include <thread>

#include "absl/strings/str_cat.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "proto/transport.h"
#include "tests/support/server_process.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_plant.h"

namespace wary {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kToken = "0123456789-not-a-real-token";

std::shared_ptr<grpc::Channel> Channel(const ServerProcess& server) {
  return grpc::CreateChannel(server.address(), grpc::InsecureChannelCredentials());
}

// A stream of raw messages to any method. Destroying it cancels it.
class RawCall {
 public:
  RawCall(grpc::GenericStub& stub, const std::string& method,
          const std::string& authorization = "") {
    if (!authorization.empty()) context_.AddMetadata(kAuthorizationKey, authorization);
    call_ = stub.PrepareCall(&context_, method, &queue_);
    call_->StartCall(this);
    Done();
  }

  void Write(const std::string& message) {
    const grpc::Slice slice(message);
    call_->Write(grpc::ByteBuffer(&slice, 1), this);
    Done();
  }
  std::optional<std::string> Read() {
    grpc::ByteBuffer reply;
    call_->Read(&reply, this);
    if (!Done()) return std::nullopt;
    grpc::Slice slice;
    reply.DumpToSingleSlice(&slice);
    return std::string(slice.begin(), slice.end());
  }
  // Returns the remaining replies, or the call's failure.
  absl::StatusOr<std::vector<std::string>> Finish() {
    call_->WritesDone(this);
    Done();
    std::vector<std::string> replies;
    while (const auto reply = Read()) replies.push_back(*reply);
    grpc::Status status;
    call_->Finish(&status, this);
    Done();
    if (!status.ok()) return FromGrpc(status);
    return replies;
  }

 private:
  bool Done() {
    void* tag = nullptr;
    bool ok = false;
    return queue_.Next(&tag, &ok) && ok;
  }

  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
};

absl::StatusOr<std::vector<std::string>> CallRaw(const ServerProcess& server,
                                                 const std::string& method,
                                                 const std::vector<std::string>& messages,
                                                 const std::string& authorization = "") {
  grpc::GenericStub stub(Channel(server));
  RawCall call(stub, method, authorization);
  for (const std::string& message : messages) call.Write(message);
  return call.Finish();
}

std::string Scrape(const ServerProcess& server) {
  const std::string log = server.Log();
  const std::string before_port = "event=metrics_listening address=\"127.0.0.1:";
  const sockaddr_in address{
      .sin_family = AF_INET,
      .sin_port = htons(std::stoi(log.substr(log.find(before_port) + before_port.size()))),
      .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const int connection = socket(AF_INET, SOCK_STREAM, 0);
  EXPECT_EQ(connect(connection, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  dprintf(connection, "GET /metrics HTTP/1.0\r\n\r\n");
  std::string page(1 << 16, '\0');
  page.resize(std::max<ssize_t>(0, recv(connection, page.data(), page.size(), MSG_WAITALL)));
  close(connection);
  return page;
}

TEST(Access, EveryRpcRefusesAMissingOrWrongToken) {
  const TempDir files;
  const std::string token_file =
      WriteFile(files / "token", absl::StrCat("\xEF\xBB\xBF", kToken, "\r\n"));
  ServerProcess server({"--token_file=" + token_file});
  ASSERT_THAT(server.Start(), IsOk());
  const auto& service = *v1::StepRequest::descriptor()->file()->service(0);
  ASSERT_GE(service.method_count(), 15);
  const std::string right = absl::StrCat("Bearer ", kToken);
  for (int i = 0; i < service.method_count(); ++i) {
    const std::string method =
        absl::StrCat("/", service.full_name(), "/", service.method(i)->name());
    for (const std::string& wrong : {std::string(), std::string(kToken), right + "x",
                                     right.substr(0, 20), "Bearer x" + right.substr(8)}) {
      EXPECT_THAT(CallRaw(server, method, {""}, wrong), Fails(Code::kUnauthenticated, "token"))
          << method;
    }
    EXPECT_NE(CallRaw(server, method, {""}, right).status().code(), Code::kUnauthenticated)
        << method;
  }
  EXPECT_THAT(server.Connect({.token_file = token_file}).CreateSession("", TestConfig()), IsOk());
  EXPECT_THAT(server.Connect().CheckHealth(), IsOk());
  EXPECT_THAT(server.Log(), Not(HasSubstr("0123456789")));
}

TEST(Access, TlsAdmitsOnlyTheRightCertificates) {
  const TempDir files;
  const std::string ours = MakeCertificate(files / "server");
  const std::string plant = MakeCertificate(files / "plant");
  const std::string stranger = MakeCertificate(files / "stranger");
  ServerProcess server(
      {"--tls_cert=" + ours, "--tls_key=" + ours + ".key", "--tls_client_ca=" + plant});
  ASSERT_THAT(server.Start(), IsOk());
  const auto list = [&](const std::string& trusted, const std::string& identity) {
    ClientOptions options{.tls_ca_file = trusted};
    if (!identity.empty()) {
      options.tls_cert_file = identity;
      options.tls_key_file = identity + ".key";
    }
    return server.Connect(options).ListSessions();
  };
  EXPECT_THAT(list(ours, plant), IsOk());
  EXPECT_THAT(list(ours, ""), Not(IsOk()));
  EXPECT_THAT(list(ours, stranger), Not(IsOk()));
  EXPECT_THAT(list(stranger, plant), Not(IsOk()));
  EXPECT_THAT(server.Connect().ListSessions(), Not(IsOk()));
  EXPECT_THAT(ServerProcess({"--tls_cert=" + ours, "--tls_key=" + plant + ".key"}).Start(),
              Fails(Code::kUnavailable, "does not fit the certificate"));
}

TEST(Access, UnsafeOrMalformedSettingsStopTheServerStarting) {
  const TempDir files;
  const std::string ours = MakeCertificate(files / "server");
  const std::string token = "--token_file=" + WriteFile(files / "token", kToken);
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{"--listen=0.0.0.0:0"}, "beyond loopback"},
      {{"--listen=[::]:0", token}, "beyond loopback"},
      {{"--listen=0.0.0.0:0", "--tls_cert=" + ours, "--tls_key=" + ours + ".key"},
       "beyond loopback"},
      {{"--metrics_listen=0.0.0.0:0"}, "--public_metrics"},
      {{"--listen=127.0.0.1"}, "HOST:PORT"},
      {{"--listen=127.0.0.1:70000"}, "HOST:PORT"},
      {{"--tls_cert=" + ours}, "--tls_key"},
      {{"--tls_cert=" + ours, "--tls_key=" + files / "token"}, "not a PEM file"},
      {{"--token_file=" + files / "absent"}, "No such file"},
      {{"--token_file=" + WriteFile(files / "empty", "\n")}, "must hold one token"},
      {{"--token_file=" + WriteFile(files / "short", "abc")}, "at least 16"},
      {{"--data_dir=" + files / "token"}, "data directory"},
      {{"--idle_seconds=nan"}, "exited with 2"},
  };
  for (const auto& [flags, words] : cases) {
    EXPECT_THAT(ServerProcess(flags).Start(), Fails(Code::kUnavailable, words)) << flags[0];
  }
}

TEST(Access, AUnixSocketIsNotTakenFromALiveServer) {
  const TempDir files;
  const std::string listen = "--listen=unix:" + files / "socket";
  ServerProcess server({listen});
  ASSERT_THAT(server.Start(), IsOk());
  EXPECT_THAT(ServerProcess({listen}).Start(), Fails(Code::kUnavailable, "already in use"));
  server.Stop(SIGKILL);
  ASSERT_THAT(server.Start(), IsOk());
  EXPECT_THAT(server.Connect().CheckHealth(), IsOk());
}

TEST(Limits, SessionsAndStreamsAreRefusedUntilThereIsRoom) {
  ServerProcess server({"--max_sessions=1", "--max_streams=1"});
  ASSERT_THAT(server.Start(), IsOk());
  const Client client = server.Connect();
  ASSERT_THAT(client.CreateSession("a", TestConfig()), IsOk());
  EXPECT_THAT(client.CreateSession("b", TestConfig()),
              Fails(Code::kResourceExhausted, "--max_sessions"));
  EXPECT_THAT(client.CloneSession("a", "b"), Fails(Code::kResourceExhausted, "--max_sessions"));
  ASSERT_THAT(client.DeleteSession("a"), IsOk());
  ASSERT_THAT(client.CreateSession("b", TestConfig()), IsOk());

  TestPlant plant("b");
  auto stream = client.OpenStream();
  plant.Run(*stream, 1);
  EXPECT_THAT(client.OpenStream()->Step(plant.request()),
              Fails(Code::kResourceExhausted, "--max_streams"));
  stream.reset();
  EXPECT_TRUE(Eventually([&] { return client.OpenStream()->Step(plant.request()).ok(); }));
}

class Memory : public ::testing::Test {
  void SetUp() override {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "a sanitizer's allocator does not report its use";
#endif
  }
};

v1::EvaluateRequest Points(const std::string& id, int points, int states) {
  v1::EvaluateRequest request;
  request.set_session_id(id);
  for (int i = 0; i < points; ++i) request.add_points()->mutable_state()->Resize(states, 0.5);
  return request;
}

TEST_F(Memory, IsRefusedUntilIdleSessionsLeaveIt) {
  ServerProcess server({"--max_memory_mb=8"});
  ASSERT_THAT(server.Start(), IsOk());
  const Client client = server.Connect();
  const auto create = [&] { return client.CreateSession("", TestConfig(false, 32, 16)).status(); };
  absl::Status status;
  for (int i = 0; i < 200 && status.ok(); ++i) status = create();
  EXPECT_THAT(status, Fails(Code::kResourceExhausted, "--max_memory_mb"));
  EXPECT_TRUE(Eventually([&] { return create().ok(); }));
}

TEST_F(Memory, ASlowPlantKeepsItsPlaceAndAStoppedOneIsLetBack) {
  ServerProcess server({"--max_memory_mb=24"});
  ASSERT_THAT(server.Start(), IsOk());
  const Client client = server.Connect();
  TestPlant slow(client.CreateSession("", TestConfig()).value().session_id());
  TestPlant stopped(client.CreateSession("", TestConfig()).value().session_id());
  slow.Run(client, 20);
  stopped.Run(client, 20);
  std::atomic<int> refusals = 0;
  const std::jthread filler([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (client.CreateSession("", TestConfig(false, 12, 6)).ok()) continue;
      ++refusals;
      absl::SleepFor(absl::Milliseconds(5));
    }
  });
  for (int i = 0; i < 2 || refusals == 0; ++i) {
    ASSERT_LT(i, 20) << "memory never filled";
    absl::SleepFor(absl::Seconds(3));
    EXPECT_NO_THROW(slow.Run(client, 1));
  }
  EXPECT_NO_THROW(stopped.Run(client, 1));
}

// A watching session takes the space for a model with memory in its first steps.
TEST_F(Memory, SessionsThatOutgrowItAreRefusedAndAnEstablishedPlantIsNot) {
  ServerProcess server({"--max_memory_mb=32"});
  ASSERT_THAT(server.Start(), IsOk());
  const Client client = server.Connect();
  TestPlant established(client.CreateSession("", TestConfig()).value().session_id());
  established.Run(client, 100);
  v1::SessionConfig config = TestConfig(false, 4, 2);
  config.set_mode(v1::MODE_WATCH);
  std::vector<TestPlant> fleet;
  fleet.reserve(60);
  for (int i = 0; i < 60; ++i) {
    fleet.emplace_back(client.CreateSession("", config).value().session_id(), i, 4);
  }
  const auto step = [&](TestPlant& plant) {
    v1::StepRequest request = plant.request();
    request.mutable_applied_action()->Resize(2, 0);
    const absl::StatusOr<v1::StepResponse> reply = client.Step(request);
    if (reply.ok()) plant.Apply(request.applied_action());
    return reply.status();
  };
  absl::Status status;
  std::size_t next = 0;
  for (; next < 50 * fleet.size() && status.ok(); ++next) status = step(fleet[next % fleet.size()]);
  EXPECT_THAT(status, Fails(Code::kResourceExhausted, "--max_memory_mb"));
  EXPECT_NO_THROW(established.Run(client, 10));
  // Once the others have stopped.
  EXPECT_TRUE(Eventually([&] { return step(fleet[(next - 1) % fleet.size()]).ok(); }));
}

// Watching makes each take 2 MB, which would come to over 160 MB.
TEST_F(Memory, EstablishedSessionsStopGrowingAndAreStillAnswered) {
  ServerProcess server({"--max_memory_mb=64", "--metrics_listen=127.0.0.1:0"});
  ASSERT_THAT(server.Start(), IsOk());
  const Client client = server.Connect();
  const auto stream = client.OpenStream();
  std::vector<TestPlant> fleet;
  fleet.reserve(70);
  for (int i = 0; i < 70; ++i) {
    fleet.emplace_back(client.CreateSession("", TestConfig(false, 4, 2)).value().session_id(), i, 4)
        .Run(*stream, 120);
  }
  for (TestPlant& plant : fleet) {
    v1::UpdateSessionRequest update;
    update.set_session_id(plant.request().session_id());
    update.set_mode(v1::MODE_WATCH);
    ASSERT_THAT(client.UpdateSession(update), IsOk());
    plant.request().mutable_applied_action()->Resize(2, 0);
  }
  for (int round = 0; round < 20; ++round) {
    for (TestPlant& plant : fleet) plant.Run(*stream, 1);
  }
  EXPECT_THAT(server.Log(), HasSubstr("event=growth_paused"));
  const std::string page = Scrape(server);
  const std::string name = "\nwary_heap_bytes ";
  EXPECT_LT(std::stod(page.substr(page.find(name) + name.size())), 128 << 20);
}

TEST_F(Memory, EvaluationsStayWithinIt) {
  ServerProcess server({"--max_memory_mb=64"});
  ASSERT_THAT(server.Start(), IsOk());
  ASSERT_THAT(server.Connect().CreateSession("a", TestConfig(false, 16, 4)), IsOk());
  const auto evaluate = [&](int points) {
    v1::EvaluateRequest request = Points("a", points, 16);
    request.set_full_covariances(true);  // 5 kB of results for each point.
    return server.Connect().Evaluate(request).status();
  };
  const double before = server.Kibibytes("VmHWM:");
  EXPECT_THAT(evaluate(12'000), Fails(Code::kResourceExhausted, "--max_memory_mb"));
  std::atomic<int> answered = 0;
  {
    std::vector<std::jthread> callers(12);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        const absl::Status status = evaluate(2'000);
        EXPECT_TRUE(status.ok() || absl::IsResourceExhausted(status)) << status;
        answered += status.ok() ? 1 : 0;
      });
    }
  }
  EXPECT_GT(answered, 0);
  EXPECT_LT(server.Kibibytes("VmHWM:") - before, 1.25 * 64 * 1024);
}

TEST(Limits, AnEvaluationOfTooMuchWorkIsRefusedEarly) {
  ServerProcess server;
  ASSERT_THAT(server.Start(), IsOk());
  const Client client = server.Connect();
  v1::SessionConfig config = TestConfig(false, kMaxStates, kMaxActions);
  config.set_delay_steps(100);
  ASSERT_THAT(client.CreateSession("a", config), IsOk());
  TestPlant("a", 1, kMaxStates).Run(client, 3);
  const double before = server.CpuSeconds();
  EXPECT_THAT(client.Evaluate(Points("a", 7500, kMaxStates)),
              Fails(Code::kInvalidArgument, "s of CPU"));
  EXPECT_LT(server.CpuSeconds() - before, 10);
  EXPECT_EQ(client.Evaluate(Points("a", 20, kMaxStates)).value().results_size(), 20);
}

TEST(Limits, IdleStreamsLockOutNoCall) {
  ServerProcess server;
  ASSERT_THAT(server.Start(), IsOk());
  const std::string reflection = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";
  const std::string list_services = "\x3A\x01*";
  const std::vector<std::pair<std::string, std::string>> kinds = {
      {"/grpc.health.v1.Health/Watch", ""},
      {reflection, list_services},
      {"/wary.v1.ControllerService/ImportSession", ""}};
  for (const auto& [method, message] : kinds) {
    grpc::GenericStub stub(Channel(server));
    std::deque<RawCall> idle;
    for (int i = 0; i < 4200; ++i) {
      RawCall& call = idle.emplace_back(stub, method);
      call.Write(message);
      if (message == list_services || absl::EndsWith(method, "Watch")) call.Read();
    }
    EXPECT_THAT(server.Connect().CreateSession("", TestConfig()), IsOk()) << method;
    EXPECT_THAT(server.Connect().CheckHealth(), IsOk()) << method;
    EXPECT_THAT(CallRaw(server, reflection, {list_services}), IsOk()) << method;
  }
}

TEST(Limits, AClientThatNeverReadsStallsOnlyItself) {
  ServerProcess server;
  ASSERT_THAT(server.Start(), IsOk());
  const Client client = server.Connect();
  ASSERT_THAT(client.CreateSession("deaf", TestConfig(false, 32, 16)), IsOk());
  ASSERT_THAT(client.CreateSession("other", TestConfig()), IsOk());
  // 40 MB of replies, far beyond what flow control and the sockets hold.
  v1::StepRequest request = TestPlant("deaf", 1, 32).request();
  request.set_full_covariances(true);
  const auto deaf = server.Connect().OpenStream();
  for (int i = 0; i < 2000; ++i)
    ASSERT_THAT(deaf->Send(request, absl::Now() + absl::Seconds(60)), IsOk());
  TestPlant("other").Run(*client.OpenStream(), 500);
  EXPECT_THAT(client.GetSession("deaf"), IsOk());
  EXPECT_EQ(server.Stop(), 0);
}

TEST(Operations, GarbageOnAStreamIsRefusedAndTheStreamLivesOn) {
  ServerProcess server;
  ASSERT_THAT(server.Start(), IsOk());
  ASSERT_THAT(server.Connect().CreateSession("a", TestConfig()), IsOk());
  const auto replies = CallRaw(server, "/wary.v1.ControllerService/Control",
                               {"\xFF\xFF", TestPlant("a").request().SerializeAsString()})
                           .value();
  ASSERT_EQ(replies.size(), 2);
  v1::StepResponse reply;
  ASSERT_TRUE(reply.ParseFromString(replies[0]));
  EXPECT_EQ(reply.error().code(), grpc::INVALID_ARGUMENT);
  ASSERT_TRUE(reply.ParseFromString(replies[1]));
  EXPECT_EQ(reply.action_size(), 1);
}

TEST(Operations, ReflectionListsTheServices) {
  ServerProcess server;
  ASSERT_THAT(server.Start(), IsOk());
  const std::string list_services = "\x3A\x01*";  // Field 7 of ServerReflectionRequest.
  const auto replies = CallRaw(
      server, "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", {list_services});
  EXPECT_THAT(replies.value().at(0), HasSubstr("wary.v1.ControllerService"));
  EXPECT_THAT(replies.value().at(0), HasSubstr("grpc.health.v1.Health"));
}

TEST(Operations, MetricsCountStepsRefusalsAndSessions) {
  ServerProcess server({"--metrics_listen=127.0.0.1:0", "--idle_seconds=0"});
  ASSERT_THAT(server.Start(), IsOk());
  const Client client = server.Connect();
  ASSERT_THAT(client.CreateSession("a", TestConfig()), IsOk());
  const auto stream = client.OpenStream();
  TestPlant("a").Run(*stream, 7);
  EXPECT_THAT(client.GetSession("b"), Not(IsOk()));
  EXPECT_TRUE(
      Eventually([&] { return absl::StrContains(Scrape(server), "status=\"on_disk\"} 1\n"); }));
  const std::string page = Scrape(server);
  for (const char* line :
       {"wary_steps_total 7\n", "wary_step_seconds_count 7\n", "wary_streams 1\n",
        "wary_refusals_total{code=\"NOT_FOUND\",method=\"GetSession\"} 1\n", "wary_storage_up 1\n",
        "\nwary_checkpoint_age_seconds "}) {
    EXPECT_THAT(page, HasSubstr(line));
  }
}

TEST(Operations, HealthFollowsDrainingWhileStepsAreStillAnswered) {
  namespace health = grpc::health::v1;
  ServerProcess server({"--drain_seconds=600"});
  ASSERT_THAT(server.Start(), IsOk());
  const Client client = server.Connect();
  ASSERT_THAT(client.CreateSession("a", TestConfig()), IsOk());
  health::Health::Stub stub(Channel(server));
  grpc::ClientContext context;
  const auto watch = stub.Watch(&context, {});
  health::HealthCheckResponse seen;
  ASSERT_TRUE(watch->Read(&seen));
  EXPECT_EQ(seen.status(), health::HealthCheckResponse::SERVING);

  kill(server.pid(), SIGTERM);
  ASSERT_TRUE(watch->Read(&seen));
  EXPECT_EQ(seen.status(), health::HealthCheckResponse::NOT_SERVING);
  EXPECT_THAT(client.CheckHealth(), Fails(Code::kUnavailable, "draining"));
  EXPECT_THAT(client.Step(TestPlant("a").request()), IsOk());
}

}  // namespace
}  // namespace wary
