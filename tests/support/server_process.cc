#include "tests/support/server_process.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace wary {

absl::Status ServerProcess::Start() {
  std::vector<std::string> words = {std::filesystem::path(WARY_BIN_DIR) / program_,
                                    "--listen=" + address_, "--data_dir=" + data_dir()};
  words.insert(words.end(), flags_.begin(), flags_.end());
  const std::string line = Spawn(std::move(words), /*read_line=*/true);
  absl::string_view address = line;
  if (!absl::ConsumePrefix(&address, "listening on ")) {
    const int code = Stop(0);
    return absl::UnavailableError(absl::StrCat("wary-server exited with ", code, ": ", Log()));
  }
  address_ = std::string(address);
  return absl::OkStatus();
}

Client ServerProcess::Connect(ClientOptions options) const {
  options.server = address_;
  return Client::Connect(options).value();
}

}  // namespace wary
