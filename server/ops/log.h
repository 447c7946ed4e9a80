// Structured logs on stderr, one logfmt line per event. Thread-safe.

#ifndef WARY_SERVER_OPS_LOG_H_
#define WARY_SERVER_OPS_LOG_H_

#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>

namespace wary {

enum class Level : std::uint8_t { kInfo, kWarning, kError };

// Values are quoted and escaped, so a user's text cannot forge a field or a line.
void Log(Level level, const char* event,
         std::initializer_list<std::pair<const char*, std::string>> fields = {});

// Sends the messages of gRPC and Protobuf through Log().
void CaptureLibraryLogs();

}  // namespace wary

#endif  // WARY_SERVER_OPS_LOG_H_
