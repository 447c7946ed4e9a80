#include "client/cli/formats/yaml_file.h"

#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <sstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "client/cli/text/text.h"
#include "proto/files.h"

namespace wary::cli {
namespace {

constexpr std::size_t kMaxFileBytes = std::size_t{4} << 20;

absl::Status ErrorAt(const std::string& path, int line, const std::string& message) {
  return absl::InvalidArgumentError(absl::StrCat(path, ":", std::max(line, 0) + 1, ": ", message));
}

// With escapes, so that a tab or a no-break space shows.
std::string QuoteLine(const std::string& text, int number) {
  std::istringstream stream(text);
  std::string line;
  for (int i = 0; i <= number; ++i) std::getline(stream, line);
  return absl::StrCat("\"", absl::CHexEscape(line.substr(0, 100)), "\"");
}

// JSON escapes a character beyond U+FFFF as two surrogates, and YAML as one \U.
std::string JoinSurrogates(const std::string& json) {
  const auto unit = [&](std::size_t at, std::uint32_t lowest) -> std::optional<std::uint32_t> {
    std::uint32_t value = 0;
    const bool escape = at + 6 <= json.size() && json.compare(at, 2, "\\u") == 0 &&
                        absl::SimpleHexAtoi(json.substr(at + 2, 4), &value);
    return escape && value - lowest < 0x400 ? std::optional(value - lowest) : std::nullopt;
  };
  std::string yaml;
  for (std::size_t at = 0; at < json.size();) {
    const auto high = unit(at, 0xD800);
    if (const auto low = high ? unit(at + 6, 0xDC00) : std::nullopt) {
      absl::StrAppendFormat(&yaml, "\\U%08X", 0x10000 + (*high << 10) + *low);
      at += 12;
    } else {
      const std::size_t size = json[at] == '\\' ? 2 : 1;
      yaml.append(json, at, size);
      at += size;
    }
  }
  return yaml;
}

struct IgnoreEvents : YAML::EventHandler {
  using Mark = const YAML::Mark&;
  using Text = const std::string&;
  void OnDocumentStart(Mark) override {}
  void OnDocumentEnd() override {}
  void OnNull(Mark, YAML::anchor_t) override {}
  void OnAlias(Mark, YAML::anchor_t) override {}
  void OnScalar(Mark, Text, YAML::anchor_t, Text) override {}
  void OnSequenceStart(Mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(Mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}
};

// YAML::Load() ignores whatever follows the first document, and LoadAll() can loop for ever on it.
bool HasSecondDocument(const std::string& text) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  IgnoreEvents handler;
  return parser.HandleNextDocument(handler) && parser.HandleNextDocument(handler);
}

}  // namespace

YamlValue::YamlValue(const YAML::Node& node, std::string path, std::string name, int line)
    : node_(node), path_(std::move(path)), name_(std::move(name)), line_(line) {}

absl::StatusOr<YamlValue> YamlValue::Load(const std::string& path) {
  absl::StatusOr<std::string> text = ReadFile(path, kMaxFileBytes);
  if (!text.ok()) return absl::InvalidArgumentError(text.status().message());
  // YAML counts a lone CR as a line break, and yaml-cpp does not.
  if (text->find('\n') == std::string::npos) std::ranges::replace(*text, '\r', '\n');
  if (absl::StartsWith(absl::StripLeadingAsciiWhitespace(absl::StripPrefix(*text, "\uFEFF")),
                       "{")) {
    *text = JoinSurrogates(*text);
  }
  try {
    if (HasSecondDocument(*text)) {
      return absl::InvalidArgumentError(absl::StrCat(
          path, ": more follows the first YAML or JSON document, but a file must hold only one"));
    }
    return YamlValue(YAML::Load(*text), path, "", 0);
  } catch (const YAML::Exception& error) {
    return ErrorAt(
        path, error.mark.line,
        absl::StrCat("not valid YAML or JSON: ", absl::CHexEscape(error.msg), " at column ",
                     error.mark.column + 1, " of ", QuoteLine(*text, error.mark.line)));
  }
}

bool YamlValue::is_list() const { return node_.IsSequence(); }

absl::Status YamlValue::Error(const std::string& complaint) const {
  return ErrorAt(path_, line_, absl::StrCat(name_.empty() ? "the file" : name_, " ", complaint));
}

std::string YamlValue::Describe() const {
  if (node_.IsScalar()) return Quote(node_.Scalar());
  if (node_.IsMap()) return "a set of keys";
  return is_list() ? "a list" : "empty";
}

absl::StatusOr<std::map<std::string, YamlValue>> YamlValue::Fields(
    const std::vector<std::string>& keys) const {
  const std::string choices = absl::StrJoin(keys, ", ");
  if (!node_.IsMap()) {
    return Error(absl::StrCat("is ", Describe(), ", but must hold keys with values: ", choices));
  }
  std::map<std::string, YamlValue> fields;
  for (const auto& entry : node_) {
    const int line = entry.first.Mark().line;
    const std::string key = absl::AsciiStrToLower(absl::StripAsciiWhitespace(entry.first.Scalar()));
    if (std::ranges::find(keys, key) == keys.end()) {
      return ErrorAt(path_, line,
                     absl::StrCat("unknown key ", Quote(entry.first.Scalar()),
                                  name_.empty() ? "" : " in ", name_, "; the keys are ", choices));
    }
    const YamlValue value(entry.second, path_, name_.empty() ? key : name_ + "." + key, line);
    if (!fields.emplace(key, value).second) return value.Error("is given twice");
  }
  return fields;
}

absl::StatusOr<std::vector<YamlValue>> YamlValue::Items(std::size_t max_items) const {
  if (!is_list()) return Error(absl::StrCat("is ", Describe(), ", but must be a list"));
  if (node_.size() > max_items) {
    return Error(absl::StrCat("has ", node_.size(), " entries, but the limit is ", max_items));
  }
  std::vector<YamlValue> items;
  for (const YAML::Node& item : node_) {
    items.push_back({item, path_, absl::StrCat(name_, "[", items.size(), "]"), item.Mark().line});
  }
  return items;
}

absl::StatusOr<double> YamlValue::Number() const {
  double value = 0;
  if (node_.IsScalar() && absl::SimpleAtod(node_.Scalar(), &value) && std::isfinite(value)) {
    return value;
  }
  return Error(absl::StrCat("is ", Describe(),
                            ", but must be one finite number, written like -1.5 or 2e-3"));
}

absl::StatusOr<std::string> YamlValue::Text() const {
  if (node_.IsScalar()) return std::string(absl::StripAsciiWhitespace(node_.Scalar()));
  return Error(absl::StrCat("is ", Describe(), ", but must be text"));
}

}  // namespace wary::cli
