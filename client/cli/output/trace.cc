#include "client/cli/output/trace.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <set>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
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

// The signals keep their names, so that the trace is a log of the plant. Any other column that
// could be taken for one of them, or for an earlier column, gets a prefix.
Row ColumnsOf(const Config& config) {
  Row signals = Names(config.states);
  for (const Signal& action : config.actions) signals.push_back(action.name);
  std::set<std::string> keys;
  for (const std::string& name : signals) keys.insert(Fold(name));
  Row columns;
  const auto add = [&](std::string name) {
    while (keys.contains(Fold(name)) || std::ranges::count(columns, name) > 0) {
      name.insert(0, "trace_");
    }
    columns.push_back(name);
  };
  add("step");
  add("episode");
  columns.insert(columns.end(), signals.begin(), signals.end());
  for (const char* suffix :
       {"_setpoint", "_predicted", "_lower", "_upper", "_noise_stddev", "_model_stddev"}) {
    for (const Signal& state : config.states) add(state.name + suffix);
  }
  for (const Signal& action : config.actions) add(action.name + "_stddev");
  add("cost");
  add("status");
  return columns;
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
  const auto write = [](std::string* line, const std::string& name) { *line += Cell(name); };
  file_ << absl::StrJoin(ColumnsOf(config), ",", write) << '\n';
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
