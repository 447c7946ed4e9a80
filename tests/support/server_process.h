// Runs the real wary-server as a child process, for tests and benchmarks.

#ifndef WARY_TESTS_SUPPORT_SERVER_PROCESS_H_
#define WARY_TESTS_SUPPORT_SERVER_PROCESS_H_

#include <string>
#include <vector>

#include "client/client.h"
#include "tests/support/process.h"

namespace wary {

// A server on a free loopback port with a data directory of its own.
class ServerProcess : public Process {
 public:
  // `flags` follow, and so override, --listen and --data_dir. Nothing runs until Start().
  // `program` is the name of a binary in the build's bin directory, or an absolute path.
  explicit ServerProcess(std::vector<std::string> flags = {}, std::string program = "wary-server")
      : flags_(std::move(flags)), program_(std::move(program)) {}

  // Returns once the server is serving, or with its exit code and log. After Stop(), starts it
  // again on the same port and data.
  absl::Status Start();

  // For the next Start().
  void set_program(std::string program) { program_ = std::move(program); }

  // A client with a connection of its own.
  Client Connect(ClientOptions options = {}) const;

  const std::string& address() const { return address_; }
  std::string data_dir() const { return directory() / "data"; }

 private:
  std::vector<std::string> flags_;
  std::string program_;
  std::string address_ = "127.0.0.1:0";
};

}  // namespace wary

#endif  // WARY_TESTS_SUPPORT_SERVER_PROCESS_H_
