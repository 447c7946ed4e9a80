#include "client/cli/output/c_header.h"

#include <cmath>
#include <filesystem>
#include <span>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cli/output/assets.h"
#include "proto/convert.h"

namespace wary::cli {
namespace {

using Signals = google::protobuf::RepeatedPtrField<v1::Signal>;

// Users' text goes nowhere but into these. A question mark could start a trigraph.
std::string StringLiteral(const std::string& text) {
  return absl::StrCat("\"", absl::StrReplaceAll(absl::CEscape(text), {{"?", "\\?"}}), "\"");
}

std::string NameLiterals(const Signals& signals) {
  std::vector<std::string> names;
  for (const v1::Signal& signal : signals) names.push_back(StringLiteral(signal.name()));
  return absl::StrCat("{", absl::StrJoin(names, ", "), "}");
}

std::string NumberLiteral(double value) {
  if (std::isinf(value)) return value > 0 ? "DBL_MAX" : "-DBL_MAX";
  // With a point, so that C takes no value for an integer.
  const std::string digits = absl::StrFormat("%.17g", value);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

double Least(const v1::Signal& signal) { return signal.has_min() ? signal.min() : -HUGE_VAL; }
double Most(const v1::Signal& signal) { return signal.has_max() ? signal.max() : HUGE_VAL; }
double Range(const v1::Signal& signal) { return Most(signal) - Least(signal); }

// The members of the header's one struct of constants, and their values.
struct Constants {
  void Add(const char* name, std::span<const double> numbers) {
    constexpr std::size_t kPerLine = 4;
    if (numbers.empty()) return;
    absl::StrAppend(&members, "  double ", name, "[", numbers.size(), "];\n");
    absl::StrAppend(&values, "  /* ", name, " */ {");
    for (std::size_t k = 0; k < numbers.size(); ++k) {
      const bool wraps = numbers.size() > kPerLine && k % kPerLine == 0;
      const char* const gap = k > 0 ? " " : "";
      absl::StrAppend(&values, k > 0 ? "," : "", wraps ? "\n    " : gap, NumberLiteral(numbers[k]));
    }
    values += "},\n";
  }

  void Add(const char* name, const Signals& signals, double (*number)(const v1::Signal&)) {
    std::vector<double> numbers;
    for (const v1::Signal& signal : signals) numbers.push_back(number(signal));
    Add(name, numbers);
  }

  template <typename Rule>
  void AddShared(const Rule& rule) {
    Add("base_action", View(rule.base_action()));
    Add("gain", View(rule.gain()));
    Add("curvature", View(rule.curvature()));
  }

  std::string members, values;
};

Constants ConstantsOf(const v1::Policy& policy) {
  Constants law;
  law.Add("steady_state", View(policy.steady_state()));
  law.Add("turn", policy.states(), [](const v1::Signal& s) { return s.periodic() ? Range(s) : 0; });
  law.Add("least", policy.actions(), Least);
  law.Add("most", policy.actions(), Most);
  law.Add("max_rate", policy.actions(),
          [](const v1::Signal& s) { return s.has_max_rate() ? s.max_rate() : HUGE_VAL; });
  law.Add("scale", policy.actions(), [](const v1::Signal& s) { return s.scale(); });
  if (policy.has_linear()) {
    law.AddShared(policy.linear());
    law.Add("pending_gain", View(policy.linear().pending_gain()));
    return law;
  }
  const v1::Policy::WithMemory& rule = policy.memory();
  law.Add("setpoint", policy.states(), [](const v1::Signal& s) { return s.target(); });
  law.AddShared(rule);
  law.Add("memory_gain", View(rule.memory_gain()));
  law.Add("last_action_gain", View(rule.last_action_gain()));
  law.Add("transition", View(rule.filter().transition()));
  law.Add("from_reading", View(rule.filter().from_reading()));
  law.Add("from_action", View(rule.filter().from_action()));
  return law;
}

absl::Status NoHeader(const char* why) {
  return absl::FailedPreconditionError(absl::StrCat("a C header cannot act as this session does: ",
                                                    why, ". Export it as JSON, or embed the core"));
}

}  // namespace

std::string HeaderPrefix(const std::string& path) {
  std::string prefix = std::filesystem::path(path).stem();
  for (char& c : prefix) c = absl::ascii_isalnum(c) ? absl::ascii_tolower(c) : '_';
  return absl::ascii_isalpha(prefix[0]) ? prefix : "policy_" + prefix;
}

absl::StatusOr<std::string> MakeCHeader(const v1::Session& session, const v1::Policy& policy,
                                        const std::string& prefix) {
  if (!policy.has_linear() && !policy.has_memory()) {
    return NoHeader("its RBF networks are not a linear rule");
  }
  if (policy.only_within_ranges()) {
    return NoHeader("its fallback_gain drives outside the states' ranges, and is not exported");
  }
  const Constants law = ConstantsOf(policy);
  return absl::StrReplaceAll(
      kPolicyHeader, {{"{{name}}", prefix},
                      {"{{NAME}}", absl::AsciiStrToUpper(prefix)},
                      {"{{session}}", StringLiteral(session.session_id())},
                      {"{{states}}", absl::StrCat(policy.states_size())},
                      {"{{state_names}}", NameLiterals(policy.states())},
                      {"{{actions}}", absl::StrCat(policy.actions_size())},
                      {"{{action_names}}", NameLiterals(policy.actions())},
                      {"{{period}}", NumberLiteral(session.config().period_seconds())},
                      {"{{memory}}", absl::StrCat(policy.memory().filter().size())},
                      {"{{delay}}", absl::StrCat(policy.has_linear() ? policy.delay_steps() : 0)},
                      {"{{members}}", law.members},
                      {"{{values}}", law.values}});
}

}  // namespace wary::cli
