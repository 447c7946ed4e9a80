// Runs shell lines with the real `wary`, against a real server.

#ifndef WARY_TESTS_CLI_COMMAND_FIXTURE_H_
#define WARY_TESTS_CLI_COMMAND_FIXTURE_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "absl/strings/str_cat.h"
#include "proto/files.h"
#include "tests/support/server_process.h"

namespace wary {

struct Result {
  int code = 0;
  std::string out;
  std::string err;
};

class CommandTest : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(server_.Start().ok()) << server_.Log(); }

  // Runs a shell line in a scratch directory, with `wary` on the path and aimed at our server.
  Result Shell(const std::string& line) {
    const int status =
        // NOLINTNEXTLINE(bugprone-command-processor): the tests type commands as a user does.
        std::system(absl::StrCat("cd '", directory_ / "",
                                 "' && export PATH='" WARY_BIN_DIR
                                 "':\"$PATH\" PLANTS='" WARY_PLANTS_DIR "' WARY_SERVER=",
                                 server_.address(), " && { ", line, "; } >out 2>err")
                        .c_str());
    return {WEXITSTATUS(status), Contents("out"), Contents("err")};
  }

  std::string Succeed(const std::string& line) {
    const Result result = Shell(line);
    EXPECT_EQ(result.code, 0) << line << '\n' << result.out << result.err;
    return result.out;
  }

  void ExpectFailure(const std::string& line, int code, const std::string& message) {
    const Result result = Shell(line);
    EXPECT_EQ(result.code, code) << line;
    EXPECT_THAT(result.err, ::testing::HasSubstr(message)) << line;
  }

  std::string Contents(const std::string& name) {
    return ReadFile(directory_ / name, 1 << 24).value();
  }
  void Write(const std::string& name, const std::string& text) {
    std::ofstream(directory_ / name) << text;
  }
  std::size_t SessionCount() { return server_.Connect().ListSessions().value().size(); }

  TempDir directory_;
  ServerProcess server_;
};

}  // namespace wary

#endif  // WARY_TESTS_CLI_COMMAND_FIXTURE_H_
