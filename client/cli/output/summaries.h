// Matrices, gains and messages as a command prints them.

#ifndef WARY_CLIENT_CLI_OUTPUT_SUMMARIES_H_
#define WARY_CLIENT_CLI_OUTPUT_SUMMARIES_H_

#include <string>
#include <vector>

#include "client/cli/text/text.h"
#include "client/plants/scores.h"
#include "core/algebra.h"
#include "core/config.h"
#include "wary/v1/session.pb.h"

namespace wary::cli {

// A title, then the matrix with a name for each row and column.
std::string FormatMatrix(const std::string& title, const Matrix& matrix, const Row& row_names,
                         const Row& column_names);

std::string FormatGain(const Config& config, const v1::Report& report);

// In seconds if the config has a period.
std::string FormatSteps(const Config& config, int steps);

// "memory", or "step test": the networks that answer.
std::string ModelWords(const v1::Report& report);
std::string PolicyWords(const v1::Report& report);

// The responses and the advice, each after an empty line, where the report has them.
std::string FormatFindings(const Config& config, const v1::Report& report);

struct NamedScore {
  std::string name;
  GainScore score;
};

// The cost and growth of each gain beside the optimum's and noise-blind LQR's.
std::string FormatComparison(const LinearPlant& plant, const QuadraticCost& cost,
                             const GainScore& optimum, std::vector<NamedScore> others);

// With the fields' own names, and with those at their defaults too.
absl::StatusOr<std::string> ToJson(const google::protobuf::Message& message, bool indent);

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_OUTPUT_SUMMARIES_H_
