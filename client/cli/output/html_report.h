// A run as one self-contained web page. report.html draws it.

#ifndef WARY_CLIENT_CLI_OUTPUT_HTML_REPORT_H_
#define WARY_CLIENT_CLI_OUTPUT_HTML_REPORT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/output/history.h"
#include "client/client.h"

namespace wary::cli {

// Exact costs per step at one moment of a known linear plant.
struct ExactCosts {
  std::int64_t step = 0;
  double learned = 0;  // Infinite if the gain is unstable.
  double optimum = 0;  // Infinite if every gain is.
};

// The maps are of the session's present policy, and are left out without a client to ask for it.
absl::StatusOr<std::string> MakeHtmlReport(const std::string& title, const History& history,
                                           const std::vector<ExactCosts>& exact,
                                           const v1::Session& session, const Client* client);

// The page and the plotting library, built into the program.
extern const char* const kReportPage;
extern const char* const kChartLibrary;

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_OUTPUT_HTML_REPORT_H_
