// A run as one self-contained web page. report.html and its scripts draw it.

#ifndef WARY_CLIENT_CLI_OUTPUT_HTML_REPORT_H_
#define WARY_CLIENT_CLI_OUTPUT_HTML_REPORT_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/output/history.h"
#include "client/cli/output/verdict.h"
#include "wary/v1/controller_service.pb.h"

namespace wary::cli {

// Exact costs per step at one moment of a known linear plant.
struct ExactCosts {
  std::int64_t step = 0;
  double learned = 0;  // Infinite if the gain is unstable.
  double optimum = 0;  // Infinite if every gain is.
};

// Readings ahead with their 95% band, and the actions that lead to them: a column for each step.
struct Course {
  Matrix action, mean, lower, upper;
};

// The changes of the readings after a lasting change of one action or disturbance. The band may be
// empty.
struct ResponseCurve {
  double change = 0;
  Course course;
};

// A forecast under the actions and disturbances that really followed, beside what happened.
struct Hindcast {
  std::vector<PlantStep> steps;  // The one that it starts from, and then one for each column.
  Course course;
};

// The policy at the middle of each cell of a square grid over two states, row by row.
struct PolicyMap {
  int cells = 0;
  std::array<std::pair<double, double>, 2> spans;
  v1::EvaluateResponse response;
};

// Everything on a page but the steps themselves.
struct Page {
  enum class Source : std::uint8_t { kWatch, kLog, kSimulation };

  std::string title;
  Source source = Source::kWatch;
  v1::Session session = {};
  Verdict verdict = kSessionGone;
  std::vector<ExactCosts> exact = {};
  std::vector<ResponseCurve> responses = {};              // One for each action, or none.
  std::vector<ResponseCurve> disturbance_responses = {};  // Likewise.
  std::vector<Hindcast> hindcasts = {};
  std::optional<Course> outlook = {};  // Under the policy, from the last step on.
  std::optional<PolicyMap> map = {};
  std::vector<std::string> notes = {};  // What is left out, and why.
};

absl::StatusOr<std::string> MakeHtmlReport(const Page& page, const History& history);

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_OUTPUT_HTML_REPORT_H_
