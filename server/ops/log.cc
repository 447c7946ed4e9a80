#include "server/ops/log.h"

#include <google/protobuf/stubs/common.h>
#include <grpc/support/log.h>
#include <grpcpp/version_info.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

// Protobuf logs through Abseil from version 22, and gRPC from 1.65.
#if GOOGLE_PROTOBUF_VERSION >= 4022000
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink_registry.h"
#else
#include <google/protobuf/stubs/logging.h>
#endif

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
    std::string escaped = absl::StrReplaceAll(absl::Utf8SafeCHexEscape(value), {{"\\'", "'"}});
    // U+0080 to U+009F are control characters too, which a terminal would obey.
    for (std::size_t at = 0; (at = escaped.find('\xC2', at)) != std::string::npos; ++at) {
      const auto next = static_cast<unsigned char>(escaped[at + 1]);
      if (next >= 0x80 && next < 0xA0)
        escaped.replace(at, 2, absl::CHexEscape(escaped.substr(at, 2)));
    }
    absl::StrAppend(&line, " ", name, "=\"", escaped, "\"");
  }
  Logger().log(kLevels[static_cast<int>(level)], line);
}

void CaptureLibraryLogs() {
#if GRPC_CPP_VERSION_MAJOR == 1 && GRPC_CPP_VERSION_MINOR < 65
  gpr_set_log_function([](gpr_log_func_args* entry) {
    Log(Level::kWarning, "grpc", {{"message", entry->message}});
  });
#endif
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  struct Sink : absl::LogSink {
    void Send(const absl::LogEntry& entry) override {
      if (entry.log_severity() < absl::LogSeverity::kWarning) return;
      const bool protobuf = absl::StrContains(entry.source_filename(), "google/protobuf");
      Log(Level::kWarning, protobuf ? "protobuf" : "grpc",
          {{"message", std::string(entry.text_message())}});
    }
  };
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  absl::AddLogSink(new Sink);
#else
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel, const char*, int, const std::string& message) {
        Log(Level::kWarning, "protobuf", {{"message", message}});
      });
#endif
}

}  // namespace wary
