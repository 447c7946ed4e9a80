#include "client/cli/output/trace.h"

#include <array>
#include <cerrno>
#include <charconv>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/cli/text/text.h"
#include "proto/convert.h"

namespace wary::cli {
namespace {

// A spreadsheet runs a cell that starts like a formula, even in quotes, unless an apostrophe leads.
std::string Cell(std::string text) {
  if (absl::StripLeadingAsciiWhitespace(text).find_first_of("=+-@") == 0)
    text = absl::StrCat("'", text);
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
}

// The shortest digits that read back exactly.
template <typename Values>
void WriteNumbers(std::ostream& out, const Values& values) {
  std::array<char, 32> digits{};
  for (const double value : values) {
    out << ',';
    out.write(digits.data(),
              std::to_chars(digits.begin(), digits.end(), value).ptr - digits.data());
  }
}

}  // namespace

absl::Status Trace::Open(const std::string& path, const Config& config) {
  path_ = path;
  file_.open(path, std::ios::binary);
  if (absl::Status status = Check(); !status.ok()) {
    return absl::InvalidArgumentError(status.message());
  }
  file_ << "step,episode";
  for (const auto& [suffix, signals] : {std::pair{"", &config.states},
                                        {"", &config.actions},
                                        {"_setpoint", &config.states},
                                        {"_predicted", &config.states},
                                        {"_lower", &config.states},
                                        {"_upper", &config.states},
                                        {"_noise_stddev", &config.states},
                                        {"_model_stddev", &config.states},
                                        {"_stddev", &config.actions}}) {
    for (const Signal& signal : *signals) file_ << ',' << Cell(signal.name + suffix);
  }
  file_ << ",cost,status\n";
  return Check();
}

absl::Status Trace::Write(const Step& step, const Answer& answer) {
  if (!file_.is_open()) return absl::OkStatus();
  file_ << step.number << ',' << step.episode;
  WriteNumbers(file_, step.state);
  WriteNumbers(file_, answer.action);
  WriteNumbers(file_, step.setpoint);
  for (const auto* values :
       {&answer.predicted_state, &answer.predicted_lower, &answer.predicted_upper,
        &answer.noise_stddev, &answer.model_stddev, &answer.action_stddev}) {
    WriteNumbers(file_, *values);
  }
  WriteNumbers(file_, std::array{step.cost});
  file_ << ',' << EnumWords(v1::Condition_Name(ToProto(answer.condition))) << '\n';
  return Check();
}

absl::Status Trace::Close() {
  if (file_.is_open()) file_.close();
  return Check();
}

absl::Status Trace::Check() const {
  if (file_) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrCat("cannot write ", path_, ": ", std::generic_category().message(errno)));
}

}  // namespace wary::cli
