#include "client/cli/commands/exit_code.h"

#include <csignal>

#include "absl/strings/cord.h"

namespace wary::cli {
namespace {

// The server has its own uses for every status code, so a payload marks these.
constexpr const char* kUnstablePayload = "wary/unstable";
constexpr const char* kInterruptedPayload = "wary/interrupted";

volatile std::sig_atomic_t interrupted = 0;

// A second Ctrl-C ends the program at once.
void Interrupt(int signal) {
  interrupted = 1;
  if (signal == SIGINT) std::signal(signal, SIG_DFL);
}

absl::Status Marked(absl::Status status, const char* payload) {
  status.SetPayload(payload, absl::Cord());
  return status;
}

}  // namespace

absl::Status UnstableError(const std::string& message) {
  return Marked(absl::FailedPreconditionError(message), kUnstablePayload);
}

absl::Status InterruptedError() {
  return Marked(absl::CancelledError("interrupted"), kInterruptedPayload);
}

void CatchInterrupts() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    // One that is ignored, as under nohup, stays so.
    if (std::signal(signal, Interrupt) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

bool Interrupted() { return interrupted != 0; }

int ExitCode(const absl::Status& status) {
  if (status.GetPayload(kUnstablePayload)) return 6;
  if (status.GetPayload(kInterruptedPayload)) return 130;
  switch (status.code()) {
    case absl::StatusCode::kOk:
      return 0;
    case absl::StatusCode::kInvalidArgument:
      return 2;
    case absl::StatusCode::kUnavailable:
    case absl::StatusCode::kDeadlineExceeded:
      return 3;
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kAlreadyExists:
      return 4;
    case absl::StatusCode::kUnauthenticated:
    case absl::StatusCode::kPermissionDenied:
      return 5;
    default:
      return 1;
  }
}

}  // namespace wary::cli
