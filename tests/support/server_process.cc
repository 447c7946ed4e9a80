#include "tests/support/server_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "proto/files.h"

namespace wary {
namespace {

std::string ReadLine(int descriptor) {
  std::string line;
  for (char letter = 0; read(descriptor, &letter, 1) == 1 && letter != '\n';) line += letter;
  return line;
}

}  // namespace

TempDir::TempDir() {
  std::string name = std::filesystem::temp_directory_path() / "wary-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), name);
  path_ = name;
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

absl::Status ServerProcess::Start() {
  std::vector<std::string> words = {WARY_BIN_DIR "/" + program_, "--listen=" + address_,
                                    "--data_dir=" + data_dir()};
  words.insert(words.end(), flags_.begin(), flags_.end());
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();

  std::array<int, 2> output{};
  if (pipe2(output.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "pipe");
  const int log =
      open((directory_ / "log").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  // NOLINTNEXTLINE(bugprone-unsafe-functions): fork() would run gRPC's fork handlers.
  const pid_t child = vfork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(output[1], STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    execv(arguments[0], arguments.data());
    _exit(127);
  }
  pid_ = child;
  close(log);
  close(output[1]);
  const std::string line = ReadLine(output[0]);
  close(output[0]);

  absl::string_view address = line;
  if (!absl::ConsumePrefix(&address, "listening on ")) {
    return absl::UnavailableError(absl::StrCat("wary-server exited with ", Stop(0), ": ", Log()));
  }
  address_ = std::string(address);
  return absl::OkStatus();
}

int ServerProcess::Stop(int signal) {
  if (pid_ <= 0) return -1;
  kill(pid_, signal);
  int status = 0;
  waitpid(pid_, &status, 0);
  pid_ = 0;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

Client ServerProcess::Connect(ClientOptions options) const {
  options.server = address_;
  return Client::Connect(options).value();
}

double ServerProcess::Kibibytes(const std::string& label) const {
  std::ifstream status(absl::StrCat("/proc/", pid_, "/status"));
  double size = NAN;
  for (std::string word; status >> word;) {
    if (word == label) status >> size;
  }
  return size;
}

std::string ServerProcess::Log() const {
  return ReadFile(directory_ / "log", kMaxSnapshotBytes).value_or("");
}

}  // namespace wary
