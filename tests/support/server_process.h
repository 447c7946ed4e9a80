// Runs the real wary-server as a child process, for tests and benchmarks.

#ifndef WARY_TESTS_SUPPORT_SERVER_PROCESS_H_
#define WARY_TESTS_SUPPORT_SERVER_PROCESS_H_

#include <sys/types.h>

#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

#include "client/client.h"

namespace wary {

// A fresh directory, removed with its contents on destruction.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// A server on a free loopback port with a data directory of its own. It dies with the thread that
// started it.
class ServerProcess {
 public:
  // `flags` follow, and so override, --listen and --data_dir. Nothing runs until Start().
  // `program` is the name of a binary in the build's bin directory.
  explicit ServerProcess(std::vector<std::string> flags = {}, std::string program = "wary-server")
      : flags_(std::move(flags)), program_(std::move(program)) {}
  ServerProcess(const ServerProcess&) = delete;
  ServerProcess& operator=(const ServerProcess&) = delete;
  ~ServerProcess() { Stop(SIGKILL); }

  // Returns once the server is serving, or with its exit code and log. After Stop(), starts it
  // again on the same port and data.
  absl::Status Start();
  // Signals the server and waits. Returns its exit code, or 128 plus the signal that ended it.
  int Stop(int signal = SIGTERM);

  // A client with a connection of its own.
  Client Connect(ClientOptions options = {}) const;

  const std::string& address() const { return address_; }
  std::string data_dir() const { return directory_ / "data"; }
  pid_t pid() const { return pid_; }
  // A line of its /proc status, such as "VmRSS:".
  double Kibibytes(const std::string& label) const;
  // Everything written to stderr so far.
  std::string Log() const;

 private:
  std::vector<std::string> flags_;
  std::string program_;
  TempDir directory_;
  std::string address_ = "127.0.0.1:0";
  pid_t pid_ = 0;
};

}  // namespace wary

#endif  // WARY_TESTS_SUPPORT_SERVER_PROCESS_H_
