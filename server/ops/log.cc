#include "server/ops/log.h"

#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace wary {
namespace {

spdlog::logger& Logger() {
  // Never destroyed: gRPC's threads may log while the process exits.
  static spdlog::logger* const logger = [] {
    auto* made = new spdlog::logger("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("time=%Y-%m-%dT%H:%M:%S.%eZ level=%l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return *logger;
}

}  // namespace

void Log(Level level, const char* event,
         std::initializer_list<std::pair<const char*, std::string>> fields) {
  static constexpr std::array kLevels = {spdlog::level::info, spdlog::level::warn,
                                         spdlog::level::err};
  std::string line = absl::StrCat("event=", event);
  for (const auto& [name, value] : fields) {
    // logfmt has C's escapes, except for the apostrophe's.
    const std::string escaped =
        absl::StrReplaceAll(absl::Utf8SafeCHexEscape(value), {{"\\'", "'"}});
    absl::StrAppend(&line, " ", name, "=\"", escaped, "\"");
  }
  Logger().log(kLevels[static_cast<int>(level)], line);
}

void CaptureLibraryLogs() {
  gpr_set_log_function([](gpr_log_func_args* entry) {
    Log(Level::kWarning, "grpc", {{"message", entry->message}});
  });
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel, const char*, int, const std::string& message) {
        Log(Level::kWarning, "protobuf", {{"message", message}});
      });
}

}  // namespace wary
