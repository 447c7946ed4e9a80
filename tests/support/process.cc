#include "tests/support/process.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "proto/files.h"

namespace wary {
namespace {

void Check(bool done, const char* call) {
  if (!done) throw std::system_error(errno, std::generic_category(), call);
}

std::string ReadLine(int descriptor) {
  std::string line;
  for (char letter = 0; read(descriptor, &letter, 1) == 1 && letter != '\n';) line += letter;
  return line;
}

// Its own and that of the children that it has waited for: fields 14 to 17 of its /proc stat.
double CpuTicks(pid_t pid) {
  std::ifstream stat(absl::StrCat("/proc/", pid, "/stat"));
  double ticks = 0;
  std::string word;
  for (int field = 1; field <= 17 && stat >> word; ++field) {
    if (field >= 14) ticks += std::stod(word);
  }
  return ticks;
}

}  // namespace

TempDir::TempDir() {
  std::string name = std::filesystem::temp_directory_path() / "wary-XXXXXX";
  Check(mkdtemp(name.data()) != nullptr, "mkdtemp");
  path_ = name;
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string WriteFile(const std::string& path, const std::string& text) {
  std::ofstream(path) << text;
  return path;
}

std::string MakeCertificate(const std::string& path) {
  Process openssl;
  openssl.Spawn({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                 "-noenc", "-subj", "/CN=test", "-addext",
                 "subjectAltName=IP:127.0.0.1,DNS:localhost", "-keyout", path + ".pem.key", "-out",
                 path + ".pem"});
  if (openssl.Stop(0) != 0) throw std::runtime_error(openssl.Log());
  return path + ".pem";
}

std::string FreeAddress() {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  Check(probe >= 0 && bind(probe, generic, size) == 0 && getsockname(probe, generic, &size) == 0,
        "bind");
  close(probe);
  return absl::StrCat("127.0.0.1:", ntohs(address.sin_port));
}

std::string Process::Spawn(std::vector<std::string> words, bool read_line) {
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();

  std::array<int, 2> output{};
  Check(pipe2(output.data(), O_CLOEXEC) == 0, "pipe");
  const int log =
      open((directory_ / "log").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  const int standard_output = read_line ? output[1] : log;
  // NOLINTNEXTLINE(bugprone-unsafe-functions): fork() would run gRPC's fork handlers.
  const pid_t child = vfork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(standard_output, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    execvp(arguments[0], arguments.data());
    _exit(127);
  }
  pid_ = child;
  close(log);
  close(output[1]);
  std::string line = ReadLine(output[0]);
  close(output[0]);
  return line;
}

int Process::Stop(int signal) {
  if (pid_ <= 0) return -1;
  kill(pid_, signal);
  int status = 0;
  waitpid(pid_, &status, 0);
  pid_ = 0;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void Process::Pause() const {
  kill(pid_, SIGSTOP);
  waitpid(pid_, nullptr, WUNTRACED);
}

double Process::Kibibytes(const std::string& label) const {
  std::ifstream status(absl::StrCat("/proc/", pid_, "/status"));
  double size = NAN;
  for (std::string word; status >> word;) {
    if (word == label) status >> size;
  }
  return size;
}

double Process::CpuSeconds() const {
  double ticks = CpuTicks(pid_);
  for (const pid_t child : Children()) ticks += CpuTicks(child);
  return ticks / static_cast<double>(sysconf(_SC_CLK_TCK));
}

std::vector<pid_t> Process::Children() const {
  std::vector<pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    pid_t pid = 0;
    pid_t parent = 0;
    std::string skipped;
    std::ifstream stat(entry.path() / "stat");
    stat >> pid >> skipped >> skipped >> parent;
    if (stat && parent == pid_) children.push_back(pid);
  }
  return children;
}

std::string Process::Log() const {
  return ReadFile(directory_ / "log", kMaxSnapshotBytes).value_or("");
}

}  // namespace wary
