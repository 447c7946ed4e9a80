// A run as a CSV file, one row a step.

#ifndef WARY_CLIENT_CLI_OUTPUT_TRACE_H_
#define WARY_CLIENT_CLI_OUTPUT_TRACE_H_

#include <cstdint>
#include <fstream>
#include <string>

#include "absl/status/status.h"
#include "core/algebra.h"
#include "core/controller.h"

namespace wary::cli {

class Trace {
 public:
  struct Step {
    std::int64_t number = 0;
    std::int64_t episode = 0;
    Vector state;
    Vector setpoint;
    double cost = 0;
  };

  // Replaces the file, and writes the header.
  absl::Status Open(const std::string& path, const Config& config);

  // These do nothing unless the trace is open.
  absl::Status Write(const Step& step, const Answer& answer);
  absl::Status Close();

 private:
  absl::Status Check() const;

  std::string path_;
  std::ofstream file_;
};

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_OUTPUT_TRACE_H_
