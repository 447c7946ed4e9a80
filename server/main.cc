// wary-server: flags, signals and the exit code.

#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdlib>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "proto/transport.h"
#include "server/ops/log.h"
#include "server/rpc/server.h"
#include "server/storage/postgres_connection.h"

namespace wary {
namespace {

constexpr int kUsageError = 2;

std::string DefaultDataDir() {
  const char* state = std::getenv("XDG_STATE_HOME");
  if (state != nullptr && *state == '/') return std::string(state) + "/wary";
  const char* home = std::getenv("HOME");
  return home != nullptr && *home != '\0' ? std::string(home) + "/.local/state/wary" : "";
}

// CLI::Range lets NaN through.
CLI::Validator Seconds(double least, double most) {
  return {[=](const std::string& text) {
            const double seconds = std::strtod(text.c_str(), nullptr);
            if (seconds >= least && seconds <= most) return std::string();
            return absl::StrCat(text, " is not from ", least, " to ", most, " seconds");
          },
          "SECONDS"};
}

const CLI::Validator kPostgresUrl(
    [](const std::string& url) { return std::string(postgres::CheckUrl(url).message()); }, "URL");

void AddFlags(CLI::App& app, ServerOptions& options) {
  app.set_version_flag("--version", "wary-server " WARY_VERSION);
  app.option_defaults()->always_capture_default()->take_last();
  AccessOptions& access = options.access;
  app.add_option("--listen", access.listen, "HOST:PORT or unix:PATH; port 0 picks a free one");
  app.add_option("--data_dir", options.data_dir, "Where sessions are stored, without --store");
  CLI::Option* const store =
      app.add_option("--store", options.store,
                     "Share sessions with other replicas, in postgresql://USER@HOST/DATABASE")
          ->check(kPostgresUrl);
  app.add_option("--lease_seconds", options.lease_seconds,
                 "How long a replica keeps its sessions without reaching that database")
      ->check(Seconds(0.2, 3600))
      ->needs(store);
  app.add_option("--drain_seconds", options.drain_seconds,
                 "After SIGTERM, go on answering for this long while reporting unhealthy")
      ->check(Seconds(0, 1e9));

  app.option_defaults()->group("Access");
  app.add_option("--tls_cert", access.tls_cert, "PEM file with the server's certificate chain");
  app.add_option("--tls_key", access.tls_key, "PEM file with its private key");
  app.add_option("--tls_client_ca", access.tls_client_ca,
                 "PEM file: require client certificates from this CA");
  app.add_option("--token_file", access.token_file,
                 "Require the bearer token in this file; default: $WARY_TOKEN");
  app.add_flag("--insecure", access.insecure, "Listen beyond loopback without those safeguards");
  app.add_option("--metrics_listen", access.metrics_listen, "Serve http://HOST:PORT/metrics");
  app.add_flag("--public_metrics", access.public_metrics, "Allow that beyond loopback");

  app.option_defaults()->group("Limits");
  Limits& limits = options.limits;
  const CLI::Range positive(1, 1'000'000'000);
  app.add_option("--max_sessions", limits.max_sessions, "Stored sessions")->check(positive);
  app.add_option("--max_memory_mb", limits.max_memory_mb,
                 "Bring no session into memory beyond this")
      ->check(positive);
  app.add_option("--max_streams", limits.max_streams, "Open streams, batches and long calls")
      ->check(positive);
  app.add_option("--idle_seconds", limits.idle_seconds,
                 "A session unused for this long leaves memory")
      ->check(Seconds(0, 1e9));
}

// Each client holds a socket, and the usual soft limit is 1,024.
void RaiseFileLimit() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

int Run(const ServerOptions& options) {
  // Blocked before any thread starts, so that only sigwait() sees them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGTERM);
  sigaddset(&stop_signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);
  // A closed log or a file size limit must fail one write, not stop control.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  RaiseFileLimit();
  TurnOffDeadlockDetection();
  CaptureLibraryLogs();

  const absl::Status status = RunServer(options, [&](const std::string& address) {
    std::cout << "listening on " << address << '\n' << std::flush;
    int signal = 0;
    sigwait(&stop_signals, &signal);
  });
  if (status.ok()) {
    Log(Level::kInfo, "stopped");
    return EXIT_SUCCESS;
  }
  Log(Level::kError, "failed", {{"error", std::string(status.message())}});
  return absl::IsInvalidArgument(status) ? kUsageError : EXIT_FAILURE;
}

}  // namespace
}  // namespace wary

int main(int argc, char** argv) {
  wary::ServerOptions options;
  options.data_dir = wary::DefaultDataDir();
  CLI::App app("Learns to control unknown, noisy plants while they run.", "wary-server");
  wary::AddFlags(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : wary::kUsageError;
  }
  return wary::Run(options);
}
